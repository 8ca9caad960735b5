#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# In a step on some of the nodes, SLURM_NODEID is an index into the step's list.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
srun -N3 -n3 -x "${nodes[0]}" bash -ec 'step_nodes=($(scontrol show hostnames "$SLURM_STEP_NODELIST"))
  assert-equal "step node $SLURM_NODEID" "${step_nodes[SLURM_NODEID]}" "$(hostname)"'
