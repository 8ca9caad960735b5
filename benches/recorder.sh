#!/bin/bash
# What recording costs: in the quickest messages, in a real program, and in merging a large run.
# It needs root, and takes the release topo-order from PATH and the recorder from beside it.
set -euo pipefail
benches=$(dirname "$(realpath "$0")")
# shellcheck source=benches/measure.sh
source "$benches/measure.sh"
work=$(mktemp -d -p /var/tmp topo-order.XXXXXX)
trap '"$benches/../rig/as-root" rm -rf "$work"' EXIT
cd "$work"
cp "$(dirname "$(realpath "$(command -v topo-order)")")/libtopo_order_record.so" "$benches"/../rig/programs/{record-ping-pong.c,apps/lammps.in} .

# compare WHAT MPI ROUNDS COMMAND [FILTER]: two ranks on a core each. The three ways take turns.
compare() {
  local launch='launch 2 -bind-to core' ways=(plain recorded)
  [[ $2 != openmpi ]] || ways+=(monitored)
  rm -f ./*.runs
  "$benches/../rig/as-root" "$benches/../rig/mpis" "$2" "
    build -O2 -o ping-pong record-ping-pong.c
    plain() { $launch $4; }
    recorded() { LD_PRELOAD=$work/libtopo_order_record.so TOPO_ORDER_RECORDING=$work/runs/active/run::: plain; }
    monitored() { OMPI_MCA_pml=ob1,monitoring OMPI_MCA_pml_monitoring_enable=2 plain; }
    for round in {1..$3}; do for way in ${ways[*]}; do \$way | ${5:-cat} >>\$way.runs; done; done
    [[ -s runs/active/run/counts2.2.\$HOSTNAME ]] && rm -r runs"
  printf '| %s | %s |' "$1" "$2"
  for way in "${ways[@]}"; do "$benches/../rig/programs/median" 1 "$way.runs"; done |
    awk 'NR == 1 { plain = $1; printf " %g |", $1 } NR > 1 { printf " %g (%+.1f%%) |", $1, 100 * ($1 / plain - 1) }'
  echo
}

cost() {
  printf '\n## Recording (targets: ping-pong at most 5%% slower and half the cost of monitoring; a program 1%%)\n\n'
  printf '%s\n' '| what | MPI | plain | recorded | monitored |' '| --- | --- | ---: | ---: | ---: |'
  for mpi in openmpi mpich; do compare '8-byte ping-pong, ns' $mpi "${ROUNDS:-31}" ./ping-pong; done
  # shellcheck disable=SC2016 # awk expands it.
  compare 'LAMMPS with 4,000 atoms, s' openmpi "${ROUNDS:-31}" \
    'lmp -in lammps.in -var x 10 -var y 10 -var z 10 -var steps 400 -log none' 'awk "/^Loop time/ { print \$4 }"'
}

# A run whose launcher died: a torus of 50x50x40 ranks, in the files of 12,500 nodes.
merge() {
  fragmented_cluster 12500
  export TOPO_ORDER_STORE=$work/store
  local run=store/runs-$UID/big.100000.1.0.counts
  mkdir -p "$run"
  python3 - "$run" <<'PYTHON'
import itertools, struct, sys
for node in range(12500):
    with open(f"{sys.argv[1]}/counts1.100000.n{node}", "wb") as file:
        for rank in range(8 * node, 8 * node + 8):
            file.write(struct.pack("<IIQ", rank, 2**32 - 2, 26))
            for x, y, z in filter(any, itertools.product((-1, 0, 1), repeat=3)):
                peer = (rank // 2000 + x) % 50 * 2000 + (rank // 40 + y) % 50 * 40 + (rank + z) % 40
                file.write(struct.pack("<IIQ", rank, peer, 10 ** (9 - abs(x) - abs(y) - abs(z))))
PYTHON
  local plan=(topo-order plan --topology topology.conf --hostfile hosts --tasks-per-node 8 --pattern auto:big --format srun)
  heading '100,000 ranks of 26 peers (target: 2 s and 500 MB to merge and plan)'
  RUNS=5 measure 'merge' topo-order traffic
  RUNS=5 measure 'merge and plan' "${plan[@]}"
  touch -d '1 hour ago' "$run"/* "$run"
  topo-order traffic >/dev/null
  for started in 2 3; do cp "${run%counts}run" "${run%1.0.counts}$started.0.run"; done
  RUNS=5 measure "plan by three stored runs of $(du -m "${run%counts}run" | cut -f 1) MB" "${plan[@]}"
}

for part in ${PARTS:-cost merge}; do "$part"; done
