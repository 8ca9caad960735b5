#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
assert-equal 'nodes by rank' "$(mpirun.openmpi -np 6 --map-by node whereami | nodes-by-rank)" "${nodes[*]} ${nodes[*]:0:2}"
