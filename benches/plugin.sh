#!/bin/bash
# Times srun and sbatch on the 8-node cluster: without the plugin, with it loaded, and with it at work.
# PARTS='bare shared step subset node batch' and STEP_NODES='2 8' choose less, and ROUNDS=151 how often.
set -euo pipefail
benches=$(dirname "$(realpath "$0")")
# shellcheck source=benches/measure.sh
source "$benches/measure.sh"
readonly ROUNDS=${ROUNDS:-151} STEP_NODES=${STEP_NODES:-2 8} listed='required /run/stage/libtopo_order.so'

# compare TITLE ROUNDS LABEL COMMAND...: time the commands in turn, so that noise falls on all alike.
compare() {
  local rounds=$2 cases=("${@:3}") round i start
  printf '\n## %s\n\n| %-68s | %10s | %8s |\n| --- | ---: | ---: |\n' "$1" what 'median ms' ratio
  for ((round = 0; round < rounds; round++)); do
    for ((i = 0; i < ${#cases[@]}; i += 2)); do
      case ${cases[i]} in
        'no plugin') line='' ;;
        pattern=auto) line="$listed default=on pattern=auto" ;;
        *) line=$listed ;;
      esac
      echo "$line" >/etc/slurm/plugstack.conf
      # The last step's daemons are still ending.
      sleep 0.04
      start=${EPOCHREALTIME/./}
      eval "${cases[i + 1]}" >/dev/null
      echo $((${EPOCHREALTIME/./} - start)) >>"times.$i"
    done
  done
  for ((i = 0; i < ${#cases[@]}; i += 2)); do
    echo "${cases[i]}|$(sort -n "times.$i" | sed -n "$((rounds / 2 + 1))p")"
  done | awk -F '|' 'NR == 1 { first = $2 } { printf "| %-68s | %10.1f | %8.3f |\n", $1, $2 / 1000, $2 / first }'
  rm times.*
}

# Two nodes have a CPU each and work side by side, as real ones do. The work of eight adds up.
# compare_srun TITLE TARGET_RATIO NODE_COUNT [OPTION]
compare_srun() {
  local srun="srun -Q -N$3 -n$3 ${4:-}" cases option
  # A job's order alone would make the plugin order the step.
  cases=('no plugin' "$srun true" loaded "TOPO_ORDER_JOB= $srun true")
  for option in --topo-order --topo-bind; do cases+=("$option" "$srun $option true 2>/dev/null"); done
  cases+=(pattern=auto "$srun true")
  compare "$1, $3 nodes (target: 1.01 when loaded, $2 with --topo-order)" "$ROUNDS" "${cases[@]}"
}

# compare_steps JOB_NODE_COUNT STEP_NODE_COUNT: only the steps of a job under `auto` inherit that pattern.
compare_steps() {
  echo "$listed default=on pattern=auto" >/etc/slurm/plugstack.conf
  salloc -Q -N"$1" "$0" step "$2"
}

# batch OPTION...: count from when the node stores the script, since the scheduler's delay varies far more.
batch() {
  # shellcheck disable=SC2016 # The script expands it.
  sbatch -N8 -o /dev/null "$@" --wrap 'stat --format %.6Y "$0" >ran'
  start=$(tr -d . <ran)
}

# Hands one real node the plan of 10,000, as srun would.
compare_node_work() {
  fragmented_cluster 10000
  sed -i 's/gpu-0000000/n01/' hosts topology.conf
  topo-order plan --topology topology.conf --hostfile hosts --tasks-per-node 8 --format json >plan.json
  mapfile -t sealed < <(seal plan.json)
  with_plan 1 printenv TOPO_ORDER_DIR >/dev/null
  compare "A node's work at 10,000 nodes of 8 ranks (target: 8 ms once, and 0.5 ms a task)" "$ROUNDS" \
    '1 task, no plan' 'without_plan 1 true' '1 task, unread plan' 'with_unread_plan 1 true' '1 task' 'with_plan 1 true' \
    '8 tasks, no plan' 'without_plan 8 true' '8 tasks' 'with_plan 8 true'
}

without_plan() {
  srun -O -n "$@"
}

with_plan() {
  local -x "${sealed[@]}"
  without_plan "$@"
}

# What Slurm itself takes to carry the variables.
with_unread_plan() {
  local -x "${sealed[@]/#/SLURM_UNREAD_}"
  without_plan "$@"
}

case ${1:-} in
  step)
    # Only the recorded steps are to load the recorder.
    unset LD_PRELOAD
    compare_srun "srun inside an ordered job of $SLURM_JOB_NUM_NODES nodes" 1.03 "$2"
    ;;
  node) compare_node_work ;;
  cluster)
    for part in ${PARTS:-bare shared step subset node batch}; do
      echo "$listed" >/etc/slurm/plugstack.conf
      case $part in
        bare) for nodes in $STEP_NODES; do compare_srun 'srun, allocating whole nodes' 1.05 "$nodes" --exclusive; done ;;
        shared) compare_srun 'srun, allocating parts of nodes' 1.05 2 ;;
        step) for nodes in $STEP_NODES; do compare_steps "$nodes" "$nodes"; done ;;
        subset) compare_steps 8 2 ;;
        node) salloc -Q -w n01 "$0" node ;;
        batch)
          mkfifo ran
          compare 'sbatch, from the arrival of the script on the node until it has run' 21 'no plugin' batch loaded batch \
            --topo-order 'batch --topo-order' --topo-bind 'batch --topo-bind' pattern=auto batch
          ;;
      esac
    done
    ;;
  *)
    command=$(command -v topo-order)
    stage=$(printf '%s\n' "$command" "${command%/*}"/{libtopo_order{,_record}.so,examples/seal} "$benches"/{plugin,measure}.sh)
    "$benches/../rig/as-root" env STAGE="$stage" ROUNDS="$ROUNDS" STEP_NODES="$STEP_NODES" PARTS="${PARTS:-}" "$benches/../rig/cluster" /run/stage/plugin.sh cluster
    ;;
esac
