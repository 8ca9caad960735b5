#!/bin/bash
# Times `topo-order plan` with the default pattern, on nodes of 8 ranks whose names do not follow the tree.
set -euo pipefail
# shellcheck source=benches/measure.sh
source "$(dirname "$0")/measure.sh"
enter_scratch_folder

heading 'plan (target: 25 ms and 30 MB for --format srun at 10,000 nodes, and 12 times that at 100,000)'
for nodes in 100 10000 100000 1000000; do
  fragmented_cluster $nodes
  ((nodes < 1000000)) || RUNS=3
  for format in srun openmpi json report; do
    measure "$nodes nodes, --format $format" \
      topo-order plan --topology topology.conf --hostfile hosts --tasks-per-node 8 --format $format
  done
done

fragmented_cluster 10000
plan=(topo-order plan --topology topology.conf --hostfile hosts --tasks-per-node 70 --pattern grid:100x100x70 --format srun)
RUNS=5 measure 'a grid of 700,000 ranks, --format srun' "${plan[@]}"
RUNS=5 measure 'a grid of 700,000 ranks, --dir' "${plan[@]}" --dir plan
