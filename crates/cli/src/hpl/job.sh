#!/bin/bash
# `topo-order hpl plan` and `submit` write this file anew.
#SBATCH __SBATCH_OPTIONS__

sweep=__SWEEP__
xhpl=__XHPL__
srun_options=(__SRUN_OPTIONS__ --kill-on-bad-exit=1)
compare_order=__COMPARE_ORDER__
cases=(
  __CASES__
)
read -r name pattern <<<"${cases[$SLURM_ARRAY_TASK_ID]}"

# Each attempt gets a new folder, so that no result is ever replaced.
attempt=1
while [[ -e $sweep/output/$name.$attempt ]]; do attempt=$((attempt + 1)); done
mkdir "$sweep/output/$name.$attempt" && cd "$sweep/output/$name.$attempt" || exit
cp "$sweep/$name/HPL.dat" HPL.dat && cp HPL.dat hpccinf.txt || exit
echo "The logs are in output/$name.$attempt"

# record ORDER STATUS UNORDERED: what `topo-order hpl report` must know of a run besides its log.
record() {
  printf '{"job": "%s", "nodes": "%s", "status": %s, "unordered": %s}\n' \
    "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" "$SLURM_JOB_NODELIST" "$2" "$3" >"$1.json.new" &&
    mv "$1.json.new" "$1.json" || exit
}

# run ORDER SRUN_OPTION...: run HPL once, and end the job if that fails.
run() {
  local order=$1 options=("${srun_options[@]}" "${@:2}") unordered=false status
  # Slurm 22.05 does not hand sbatch's --cpus-per-task on to srun.
  options+=(${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
  # The plugin keeps a plan there only if it orders the ranks.
  [[ $order == slurm ]] || options+=("--topo-dir=$order.plan")
  record "$order" null false
  srun "${options[@]}" "$xhpl" >"$order.log" 2>&1
  status=$?
  # hpcc reads hpccinf.txt, and appends its results to this file.
  if [[ -e hpccoutf.txt ]]; then cat hpccoutf.txt >>"$order.log" && rm hpccoutf.txt; fi
  [[ $order == slurm ]] || compgen -G "$order.plan/*/plan.json" >/dev/null || unordered=true
  record "$order" "$status" "$unordered"
  ((status == 0)) || exit "$status"
}

if $compare_order; then
  run slurm --no-topo-order
  run ring --topo-order --topo-pattern=ring
  run grid --topo-order "--topo-pattern=$pattern"
elif [[ $(srun --help) == *--topo-order* ]]; then
  run ring --topo-order
else
  run slurm
fi
