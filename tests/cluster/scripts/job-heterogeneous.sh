#!/bin/bash
#SBATCH --nodes=3 --ntasks-per-node=1 --nodelist=n[02-04]
#SBATCH hetjob
#SBATCH --nodes=1 --ntasks=1 --nodelist=n01
# The ranks follow the components' lists.
set -euo pipefail
expected=$(scontrol show hostnames "$SLURM_JOB_NODELIST_HET_GROUP_0,$SLURM_JOB_NODELIST_HET_GROUP_1" | xargs)
assert-equal 'nodes by rank' "$(srun --het-group=0,1 whereami | nodes-by-rank)" "$expected"
assert-equal 'nodes of component 0' "$(srun --het-group=0 whereami | nodes-by-rank)" "${expected% *}"
