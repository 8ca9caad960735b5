#!/bin/bash
# Real MPI programs on a real Slurm: the bytes on the leaf switches' uplinks and the time of the
# whole srun, in Slurm's order, as `ring`, placed by Open MPI's monitoring, and in `auto`'s second run.
#
# Each job has 16 nodes of 2 ranks, out of 4 leaves of 6 nodes whose names follow the leaves.
# PROGRAMS, ALLOCATIONS (the job's nodes on each leaf), ORDERS, RUNS and RATE are optional.
set -euo pipefail
export RATE=${RATE:-25mbit}
[[ -n ${LAB_INSIDE:-} ]] ||
  LEAF_SIZES='6 6 6 6' exec "$(dirname "$0")/../rig/with-plugin" "$(dirname "$(command -v topo-order)")" "$0"

read -ra orders <<<"${ORDERS:-slurm ring monitoring auto}"

# nodes_of ALLOCATION
nodes_of() {
  awk -F+ '{ for (leaf = 1; leaf <= NF; leaf++) for (i = 1; i <= $leaf; i++) printf "n%02d\n", 6 * (leaf - 1) + i }' <<<"$1" |
    paste -sd,
}

# launch OPTION...: run the program, and print the megabytes and the seconds.
launch() {
  on-uplinks srun --quiet -N16 -n32 --nodelist="$nodes" --mpi="$pmi" "$@" "${command[@]}"
}

# The first run of each way to learn. Traffic does not depend on the allocation.
learn() {
  TOPO_ORDER_STORE=first-run launch --topo-pattern=auto >/dev/null
  [[ $pmi == pmix && ${orders[*]} == *monitoring* ]] || return 0
  OMPI_MCA_pml=ob1,monitoring OMPI_MCA_pml_monitoring_enable=2 OMPI_MCA_pml_monitoring_enable_output=3 \
    OMPI_MCA_pml_monitoring_filename=$PWD/monitored launch >/dev/null
}

# launch_in ORDER
launch_in() {
  case $1 in
    slurm) launch ;;
    ring) launch --topo-pattern=ring ;;
    monitoring) if [[ $pmi == pmix ]]; then launch --topo-pattern=traffic:monitored; fi ;;
    auto)
      rm -rf store && cp -a first-run store
      TOPO_ORDER_STORE=store launch --topo-pattern=auto --topo-report
      awk '/^traffic leaving leaf/ { print $NF; exit }' output >predicted
      ;;
  esac
}

# cells COLUMN: the median in each order.
cells() {
  for order in "${orders[@]}"; do
    if [[ -s $order.runs ]]; then printf " %.1f |" "$(median "$1" "$order.runs")"; else printf ' |'; fi
  done
}

columns=$(printf ' %s |' "${orders[@]/%/, MB}" "${orders[@]/%/, s}")
printf '\n## Real programs on uplinks of %s, medians of %s runs\n\n' "$RATE" "${RUNS:=3}"
echo 'Targets: auto at most 3% over monitoring and 2% over slurm and ring; the prediction within 5 points.'
printf '\n| program | allocation |%s predicted | counted |\n| --- | --- |%s ---: | ---: |\n' "$columns" "$(printf ' ---: | ---: |%.0s' "${orders[@]}")"
for program in ${PROGRAMS:-lammps gromacs openfoam scalapack espresso}; do
  mkdir "$program" && cd "$program"
  read -ra command < <(/run/stage/apps/prepare "$program")
  if [[ $program == scalapack ]]; then pmi=pmi2; else pmi=pmix; fi
  for allocation in ${ALLOCATIONS:-3+6+2+5 4+2+6+4 5+3+5+3 4+4+4+4}; do
    nodes=$(nodes_of "$allocation")
    [[ -e first-run ]] || learn
    rm -f ./*.runs
    for ((run = 0; run < RUNS; run++)); do
      for order in "${orders[@]}"; do launch_in "$order" >>"$order.runs"; done
    done
    counted=$(awk -v before="$(median 1 slurm.runs)" -v after="$(median 1 auto.runs)" 'BEGIN { print 100 * (after / before - 1) }')
    printf '| %s | %s |%s%s %s | %+.1f%% |\n' "$program" "$allocation" "$(cells 1)" "$(cells 2)" "$(<predicted)" "$counted"
  done
  cd ..
done
