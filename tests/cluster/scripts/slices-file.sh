#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# -w takes a file, here with all the nodes but the first.
set -euo pipefail
scontrol show hostnames | tail -n +2 >workers
assert-equal 'nodes by rank' "$(srun -N3 -n3 -w ./workers whereami | nodes-by-rank)" "$(xargs <workers)"
