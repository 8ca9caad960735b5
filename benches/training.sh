#!/bin/bash
# Real torchrun with gloo on a real Slurm: the megabytes on the leaf switches' shaped uplinks, as medians.
#
# Each job has some of the nodes of 4 leaves of 6, whose names follow the leaves, or 4 nodes whose
# names alternate between two leaves. PARTS, ALLOCATIONS (the job's nodes on each leaf), RUNS and RATE are optional.
set -euo pipefail
export RATE=${RATE:-200mbit}
if [[ -z ${LAB_INSIDE:-} ]]; then
  rig=$(dirname "$0")/../rig build=$(dirname "$(command -v topo-order)")
  tree=$("$rig/as-root" "$rig/training-root")
  for part in ${PARTS:-launchers pipeline}; do
    if [[ $part == launchers ]]; then layout=NODES=4; else layout='LEAF_SIZES=6 6 6 6'; fi
    env "$layout" "$rig/with-plugin" "$build" "$0" "$part" "$tree"
  done
  exit
fi
unset LD_PRELOAD
readonly tree=$2 model=/run/stage/pipeline.py

# measure SRUN_ARGUMENT...: print the median megabytes.
measure() {
  for ((run = 0; run < ${RUNS:-3}; run++)); do
    HOME=$PWD on-uplinks setpriv --reuid=user1 --regid=user1 --clear-groups srun --quiet "$@"
  done >samples
  printf '%.1f' "$(median 1 samples)"
}

compare_launchers() {
  local c10d=(torchrun --nnodes=4 --rdzv-backend=c10d --rdzv-endpoint=n01 "$model" 1)
  local static="torchrun --nnodes=4 --node-rank=\$SLURM_NODEID --master-addr=n01 $model 1"
  printf '\n## All-reduce on 4 interleaved nodes: MB on the uplinks\n\n| launcher | MB |\n| --- | ---: |\n'
  echo "| c10d, in Slurm's order | $(measure -N4 in-tree "$tree" "${c10d[@]}") |"
  echo "| static, ordered | $(measure -N4 --topo-order in-tree "$tree" sh -c "$static") |"
  echo "| c10d, ordered | $(measure -N4 --topo-order in-tree "$tree" "${c10d[@]}") |"
  echo "| c10d in Apptainer, ordered | $(measure -N4 --topo-order in-tree "$tree" apptainer exec --bind /run/stage /mnt "${c10d[@]}") |"
}

compare_orders() {
  local allocation nodes command
  printf "\n## 4 stages of 4 replicas: MB on the uplinks\n\n| nodes on each leaf | Slurm's order | megatron:tp=1,pp=4 |\n| --- | ---: | ---: |\n"
  for allocation in ${ALLOCATIONS:-3+6+2+5}; do
    nodes=$(awk -F+ '{ for (leaf = 1; leaf <= NF; leaf++) for (i = 1; i <= $leaf; i++) printf "n%02d\n", 6 * (leaf - 1) + i }' <<<"$allocation" | paste -sd,)
    # A forked worker need not import PyTorch again.
    command=(-N16 --nodelist="$nodes" in-tree "$tree" torchrun --nnodes=16 --rdzv-backend=c10d --rdzv-endpoint=n01
      --run-path --start-method=fork "$model" 4)
    echo "| $allocation | $(measure "${command[@]}") | $(measure --topo-pattern=megatron:tp=1,pp=4,dp=4 "${command[@]}") |"
  done
}

if [[ $1 == launchers ]]; then compare_launchers; else compare_orders; fi
