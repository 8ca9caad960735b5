#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# mpirun fills the nodes in the list's order.
set -euo pipefail
rank_nodes=$(mpirun.openmpi --bind-to none "$OPENMPI_SOLVER" 4 | nodes-by-rank)
assert-equal 'nodes by rank' "$rank_nodes" "$(scontrol show hostnames | sed p | xargs)"
