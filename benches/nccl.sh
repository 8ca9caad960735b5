#!/bin/bash
# The CPU time of one NCCL profiler event in the recorder, which is taken from beside the release
# topo-order on PATH. It includes the driver's time to build the event.
set -euo pipefail
programs=$(dirname "$(realpath "$0")")/../rig/programs
recorder=$(dirname "$(realpath "$(command -v topo-order)")")/libtopo_order_record.so
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
gcc -O2 -o "$work/driver" "$programs/nccl-driver.c"

export NCCL_PROFILER_PLUGIN=$recorder TOPO_ORDER_RECORDING=$work/runs/active/run::: SLURM_PROCID=1 DRIVER_REPEAT=5000000
for call in AllReduce,RING,SIMPLE,ncclBfloat16 ReduceScatter,PAT,LL128,ncclFloat32 Send,-,-,ncclBfloat16; do
  for _ in {1..5}; do "$work/driver" "1,8,$call,1000,0"; done >/dev/null 2>"$work/times"
  echo "| $call | $("$programs/median" 1 "$work/times") ns |"
done
