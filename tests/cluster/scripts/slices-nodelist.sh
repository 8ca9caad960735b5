#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# Overlapping slices of the list, each folded into a hostlist.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
for start in 0 1 2; do
  slice=$(scontrol show hostlist "${nodes[start]},${nodes[start + 1]}")
  assert-equal "slice $slice" "$(srun -N2 -n2 -w "$slice" whereami | nodes-by-rank)" "${nodes[*]:start:2}"
done
