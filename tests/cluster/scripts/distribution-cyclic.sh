#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2 --distribution=cyclic
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
assert-equal 'nodes by rank' "$(srun whereami | nodes-by-rank)" "${nodes[*]} ${nodes[*]}"
