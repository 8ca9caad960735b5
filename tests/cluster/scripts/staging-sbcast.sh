#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
set -euo pipefail
echo parameters >input
sbcast input "/tmp/input.$SLURM_JOB_ID"
assert-equal 'copies of the input' "$(srun cat "/tmp/input.$SLURM_JOB_ID" | grep -c parameters)" 4
srun --bcast="/tmp/program.$SLURM_JOB_ID" /bin/true
