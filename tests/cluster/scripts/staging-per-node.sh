#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# A step with one task on each node stages a shard, and a step with two reads it.
set -euo pipefail
srun -n4 --ntasks-per-node=1 sh -c 'touch "/tmp/shard.$SLURM_JOB_ID.$SLURM_NODEID"'
srun --kill-on-bad-exit --mpi="$SOLVER_MPI_TYPE" sh -c 'cat "/tmp/shard.$SLURM_JOB_ID.$SLURM_NODEID" && exec "$SOLVER" 4'
