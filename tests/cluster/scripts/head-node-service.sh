#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# As for Ray or Dask: one background step on each node, and all of them run at once.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
for node in "${nodes[@]}"; do
  srun -N1 -n1 -w "$node" sh -c 'hold-resources "$(hostname)"' &
done
wait-for-files "${nodes[@]/%/.started}"
touch release
wait
