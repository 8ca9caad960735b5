#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
for index in "${!nodes[@]}"; do
  assert-equal "node of -r $index" "$(srun -N1 -n1 -r "$index" hostname)" "${nodes[index]}"
done
