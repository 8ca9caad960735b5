#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
rank_nodes=$(mpirun.mpich -hosts "${nodes[1]},${nodes[2]},${nodes[3]}" -n 3 whereami | nodes-by-rank)
assert-equal 'nodes by rank' "$rank_nodes" "${nodes[*]:1}"
