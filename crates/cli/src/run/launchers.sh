# shellcheck shell=bash
# How each launcher is started. The lines after these functions set the variables, and call one.
# The names start with _, so that they hide none of the user's variables from the program.
_topo_order='' _ranks='' _verbose='' _records='' _rankfile='' _hostfile='' _configfile='' _hydra_srun=''
_placed='' _step_options=()

# keep VARIABLE: sets it to the path of an executable file that holds stdin until this process ends.
keep() {
  local folder file descriptor=''
  for folder in "${TMPDIR:-/tmp}" . ~; do
    file=$(mktemp -p "$folder" .topo-order.XXXXXX) || continue
    chmod u+x "$file" && [[ -x $file ]] && exec {descriptor}<"$file"
    rm -f "$file"
    [[ $descriptor ]] || continue
    printf -v "$1" /proc/%s/fd/%s $$ "$descriptor"
    cat >"${!1}" && return
  done
  echo 'topo-order: error: cannot write a temporary file; set TMPDIR' >&2
  exit 1
}

# find_launcher KIND PATTERN NAME...: sets $_launcher to the first NAME whose version matches.
find_launcher() {
  for _launcher in "${@:3}"; do
    _version=$("$_launcher" --version 2>&1 </dev/null) && [[ $_version =~ $2 ]] && return
  done
  echo "topo-order: error: $1 is not on PATH as any of: ${*:3}" >&2
  exit 127
}

# become COMMAND...: runs it in place of this shell. A recording must be merged after it, so then the
# shell stays, and passes on the signals and the status.
become() {
  [[ $_records ]] || exec "$@"
  local _signal _status
  for _signal in HUP INT QUIT TERM USR1 USR2; do
    # shellcheck disable=SC2064 # Each trap has its own signal.
    trap "kill -$_signal \$! 2>/dev/null" "$_signal"
  done
  # A terminal sends these to the launcher too, which takes a second one as more urgent.
  [[ ! -t 0 && ! -t 2 ]] || trap : INT QUIT
  (trap - INT QUIT && exec "$@") <&0 &
  while kill -0 $! 2>/dev/null; do wait $!; done
  wait $!
  _status=$?
  TOPO_ORDER_PLACED=$_placed "$_topo_order" run --as-merger
  exit "$_status"
}

# start [LAUNCHER OPTION...]: each rank checks its place, and then becomes the program.
start() {
  become "$@" "$_topo_order" run --as-rank
}

# start_srun BINDING OPTION...
start_srun() {
  export SLURM_HOSTFILE=$_rankfile
  start srun --ntasks="$_ranks" -m arbitrary "${_step_options[@]}" --cpu-bind="${_verbose:+verbose,}$1" "${@:2}"
}

# With a hostfile in place of the rankfile, each rank binds itself.
start_open_mpi() {
  find_launcher 'Open MPI' '\((Open MPI|OpenRTE)\) ([0-9]+)' mpirun mpirun.openmpi
  local _command=("$_launcher" -n "$_ranks" ${_verbose:+--report-bindings}) _step="${_step_options[*]} --cpu-bind=none"
  [[ $_rankfile ]] || start "${_command[@]}" --oversubscribe --bind-to none
  # mpirun lists the nodes of an ordered job in the job's order, so the plugin must renumber its daemons.
  [[ -z ${TOPO_ORDER_JOB:-} ]] || unset TOPO_ORDER_STEP
  local _version_4=(--rankfile "$_rankfile") _later=rankfile:file=$_rankfile _binding=hwthread
  [[ -z $_hostfile ]] || _version_4=(--mca rmaps seq --hostfile "$_hostfile") _later=seq:file=$_hostfile _binding=none
  if ((BASH_REMATCH[2] < 5)); then
    _command+=("${_version_4[@]}" --use-hwthread-cpus --oversubscribe)
    _command+=(--mca plm_slurm_args "${OMPI_MCA_plm_slurm_args:-} $_step")
  else
    _command+=(--map-by "$_later:hwtcpus:oversubscribe" --prtemca plm_slurm_args "${PRTE_MCA_plm_slurm_args:-} $_step")
  fi
  start "${_command[@]}" --bind-to "$_binding"
}

# start_intel_mpi [DOMAINS]: with neither these nor a configfile, each rank binds itself.
start_intel_mpi() {
  # Its mpirun is a script that passes no signals on.
  find_launcher 'Intel MPI' 'Intel\(R\) MPI' mpiexec.hydra mpiexec mpirun
  # Else it may die writing to a failed proxy, and lose the ranks' status.
  trap '' PIPE
  [[ -z $_verbose ]] || export I_MPI_DEBUG=4
  export I_MPI_PIN=off
  [[ $_rankfile ]] || start "$_launcher" -n "$_ranks"
  unset I_MPI_PIN_DOMAIN I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCESSOR_EXCLUDE_LIST I_MPI_PERHOST
  export I_MPI_JOB_RESPECT_PROCESS_PLACEMENT=off
  local _command=("$_launcher" -bootstrap slurm -bootstrap-exec "$_hydra_srun")
  [[ -z $_configfile ]] || I_MPI_PIN=on become "${_command[@]}" -configfile "$_configfile"
  (($# == 0)) || export I_MPI_PIN=on I_MPI_PIN_DOMAIN=$1
  start "${_command[@]}" -machinefile "$_rankfile" -n "$_ranks"
}

start_mpich() {
  find_launcher MPICH 'HYDRA build' mpiexec mpiexec.mpich mpiexec.hydra mpirun
  [[ $_rankfile ]] || start "$_launcher" -n "$_ranks" -bind-to none
  [[ -z $_verbose ]] || export HYDRA_TOPO_DEBUG=1
  start "$_launcher" -launcher slurm -launcher-exec "$_hydra_srun" -f "$_rankfile" -n "$_ranks"
}
