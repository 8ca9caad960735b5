#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# Two concurrent steps have one CPU each on every node, and equal ranks share a node.
set -euo pipefail
for member in simulation analysis; do
  srun --exact -n4 --ntasks-per-node=1 sh -c 'whereami; hold-resources "$0"' "$member" >"$member.out" &
done
wait-for-files {simulation,analysis}.started
touch release
wait
assert-equal 'nodes of the analysis' "$(nodes-by-rank <analysis.out)" "$(nodes-by-rank <simulation.out)"
