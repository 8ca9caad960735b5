#!/bin/bash
# What recording costs a real MPI program when it has nothing to gain: the time of the whole srun, plain
# and with --topo-record, which keeps Slurm's order here. The links are not shaped.
#
# Each job has 16 nodes of 2 ranks on one leaf. PROGRAMS and RUNS are optional.
set -euo pipefail
[[ -n ${LAB_INSIDE:-} ]] ||
  LEAF_SIZES=16 exec "$(dirname "$0")/../rig/with-plugin" "$(dirname "$(command -v topo-order)")" "$0"

# time_launch OPTION...: print the seconds.
time_launch() {
  /usr/bin/time --format %e --output seconds srun --quiet -N16 -n32 --mpi="$pmi" "$@" "${command[@]}" >output 2>&1
  cat seconds
}

printf '\n## Recording, medians of %s runs in turn (target: 1%% over plain)\n\n' "${RUNS:=11}"
printf '%s\n' '| program | plain, s | plain again, s | recorded, s |' '| --- | ---: | ---: | ---: |'
for program in ${PROGRAMS:-lammps gromacs openfoam scalapack espresso}; do
  mkdir "$program" && cd "$program"
  read -ra command < <(/run/stage/apps/prepare "$program")
  if [[ $program == scalapack ]]; then pmi=pmi2; else pmi=pmix; fi
  for ((run = 0; run < RUNS; run++)); do
    time_launch >>plain.runs
    time_launch --topo-record=traffic.mtx >>recorded.runs
    time_launch >>again.runs
  done
  [[ -s traffic.mtx ]]
  echo "| $program | $(median 1 plain.runs) | $(median 1 again.runs) | $(median 1 recorded.runs) |"
  cd ..
done
