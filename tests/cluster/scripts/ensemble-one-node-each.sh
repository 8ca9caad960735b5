#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# Slurm finds an idle node for each member, so all four run at once.
set -euo pipefail
for member in 1 2 3 4; do
  srun -N1 -n2 hold-resources "$member" &
done
wait-for-files {1..4}.started
touch release
wait
