#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# srun stages a file for each rank, and mpirun starts the solver.
set -euo pipefail
srun sh -c 'touch "/tmp/part.$SLURM_JOB_ID.$SLURM_PROCID"'
mpirun.openmpi --bind-to none sh -c 'cat "/tmp/part.$SLURM_JOB_ID.$OMPI_COMM_WORLD_RANK" && exec "$OPENMPI_SOLVER" 4'
