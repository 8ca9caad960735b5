#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# The job's first step takes the first nodes of the list.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
srun -N2 -n2 touch "/tmp/input.$SLURM_JOB_ID"
srun -N1 -n1 -w "${nodes[1]}" cat "/tmp/input.$SLURM_JOB_ID"
