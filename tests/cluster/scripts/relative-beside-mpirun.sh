#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# mpirun's ranks and -r count in the same list.
set -euo pipefail
read -ra rank_nodes < <(mpirun.mpich whereami | nodes-by-rank)
assert-equal 'node of -r 2' "$(srun -N1 -n1 -r 2 hostname)" "${rank_nodes[2]}"
