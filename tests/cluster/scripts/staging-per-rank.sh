#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# One step stages a file for each rank on its node, and the solver's ranks read them.
set -euo pipefail
srun sh -c 'touch "/tmp/part.$SLURM_JOB_ID.$SLURM_PROCID"'
srun --kill-on-bad-exit --mpi="$SOLVER_MPI_TYPE" sh -c 'cat "/tmp/part.$SLURM_JOB_ID.$SLURM_PROCID" && exec "$SOLVER" 4' |
  nodes-by-rank
