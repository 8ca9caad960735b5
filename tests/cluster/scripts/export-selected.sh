#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# The tasks inherit two variables only, and the list in them agrees with the script's.
set -euo pipefail
SCRIPT_NODES=$(scontrol show hostnames | xargs) srun --export=PATH,SCRIPT_NODES bash -ec 'nodes=($(scontrol show hostnames))
  assert-equal "list in the task" "${nodes[*]}" "$SCRIPT_NODES"
  assert-equal "node $SLURM_NODEID" "${nodes[SLURM_NODEID]}" "$(hostname)"'
