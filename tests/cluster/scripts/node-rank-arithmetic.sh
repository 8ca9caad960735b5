#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# The global rank is computed from the node's index and the local rank.
set -euo pipefail
srun bash -ec 'assert-equal SLURM_PROCID "$SLURM_PROCID" $((SLURM_NODEID * SLURM_NTASKS_PER_NODE + SLURM_LOCALID))
  assert-equal SLURM_GTIDS "$SLURM_GTIDS" $((2 * SLURM_NODEID)),$((2 * SLURM_NODEID + 1))'
