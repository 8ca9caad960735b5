#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
assert-equal 'nodes by rank' "$(mpirun.mpich -n 4 whereami | nodes-by-rank)" "${nodes[0]} ${nodes[0]} ${nodes[1]} ${nodes[1]}"
