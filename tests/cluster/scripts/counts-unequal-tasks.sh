#!/bin/bash
#SBATCH --nodes=4 --ntasks=6
# A machinefile is built from the list and the counts, and must describe where srun's ranks are.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
mapfile -t counts < <(expand-counts "$SLURM_TASKS_PER_NODE")
for index in "${!nodes[@]}"; do
  for _ in $(seq "${counts[index]}"); do echo "${nodes[index]}"; done
done >machinefile
assert-equal 'nodes by rank' "$(srun whereami | nodes-by-rank)" "$(xargs <machinefile)"
