#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# Rank i is on node i of the list.
set -euo pipefail
rank_nodes=$(srun whereami | nodes-by-rank)
echo "$rank_nodes"
assert-equal 'nodes by rank' "$rank_nodes" "$(scontrol show hostnames | xargs)"
