#!/bin/bash
# The recorder's bytes beside those that the MPI library really sent, on one machine and without Slurm.
# It needs root, and takes the recorder from RECORDER or from beside topo-order on PATH.
# PARTS, MPIS, SHAPES (RANKSxRANKS_PER_NODE) and PROGRAMS are optional.
set -euo pipefail
rig=$(dirname "$(realpath "$0")")/../rig
work=$(mktemp -d -p /var/tmp topo-order.XXXXXX)
trap '"$rig/as-root" rm -rf "$work"' EXIT
cp "${RECORDER:-$(dirname "$(realpath "$(command -v topo-order)")")/libtopo_order_record.so}" "$work/libtopo_order_record.so"
cp -r "$rig/programs/." "$work"
cd "$work"

# print_row LABEL MPI SHAPE COMMAND
print_row() {
  "$rig/as-root" "$rig/mpis" "$2" "./record-compare ${3/x/ } $4" | awk -v label="$1 | $2 | $3" '{
    printf "| %s | %.2f | %.2f | %+.1f%% | %.1f%% |\n", label, $1 / 1e6, $2 / 1e6, 100 * ($1 / $2 - 1), 100 * $3
  }'
}

compare_collectives() {
  for mpi in ${MPIS:-openmpi openmpi5 mpich mpich5}; do
    "$rig/as-root" "$rig/mpis" "$mpi" 'build -O2 -o collective record-collective.c'
    for shape in ${SHAPES:-16x1 12x2}; do
      for name in Allgather Allgatherv Allreduce Alltoall Bcast Gather Reduce Reduce_scatter Reduce_scatter_block Scan Scatter; do
        print_row "$name, 2 KiB" "$mpi" "$shape" "./collective $name 2048 50"
        print_row "$name, 256 KiB" "$mpi" "$shape" "./collective $name 262144 2"
      done
    done
  done
}

compare_programs() {
  for program in ${PROGRAMS:-lammps gromacs openfoam scalapack-openmpi scalapack espresso hpcc}; do
    print_row "$program" "$([[ $program == scalapack ]] && echo mpich || echo openmpi)" 32x2 "$(apps/prepare "$program")"
  done
}

printf '\n## Recorded bytes between switches (target: within 10%% of the monitored)\n\n'
printf '%s\n' '| what | MPI | shape | recorded, MB | monitored, MB | difference | error over node pairs |' \
  '| --- | --- | --- | ---: | ---: | ---: | ---: |'
for part in ${PARTS:-collectives programs}; do "compare_$part"; done
