# shellcheck shell=bash disable=SC2154
# Apptainer's interpreter sources this inside the container, after assignments from apptainer.rs.
# The image's variables and --env are applied later, and replace those of the task. So this redefines
# `exec`, which is the interpreter's last command.

# In a plain root file system, mounting this file has created its directory. Apptainer then skips these steps.
if [[ ! -e /.singularity.d/env/99-base.sh ]]; then
  # shellcheck disable=SC1091
  if [[ -f /environment ]]; then source /environment && PATH=$(fixpath) && export PATH; fi
  # shellcheck disable=SC1091
  source /.inject-apptainer-env.sh
fi

# topo_order_remove_entries NAME SEPARATOR PATTERN: remove the entries of list NAME that match PATTERN.
topo_order_remove_entries() {
  local remaining=${!1-}$2 kept='' entry
  while [[ $remaining ]]; do
    entry=${remaining%%"$2"*} remaining=${remaining#*"$2"}
    # shellcheck disable=SC2053
    [[ $entry == $3 ]] || kept+=$2$entry
  done
  if [[ ${kept#"$2"} ]]; then export "$1=${kept#"$2"}"; else unset "$1"; fi
}

topo_order_set_up_recorder() {
  topo_order_remove_entries LD_PRELOAD : '*/libtopo_order_record.so'
  [[ ${NCCL_PROFILER_PLUGIN-} != */libtopo_order_record.so ]] || unset NCCL_PROFILER_PLUGIN
  [[ $topo_order_recording ]] || return 0
  # The image's C library may be older than the node's, or not be glibc.
  [[ $(LD_PRELOAD=$topo_order_recorder /bin/sh -c 'echo loaded' 2>&1) == loaded ]] || return 0
  export TOPO_ORDER_RECORDING=$topo_order_recording LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$topo_order_recorder
  [[ -z $topo_order_is_profiler ]] || export NCCL_PROFILER_PLUGIN=${NCCL_PROFILER_PLUGIN-$topo_order_recorder}
}

exec() {
  unset -f exec
  topo_order_export_plan
  if [[ ! -d $TOPO_ORDER_DIR ]]; then
    [[ ${MUSCLE_RANKFILE-} != "$TOPO_ORDER_DIR"/* ]] || MUSCLE_RANKFILE=$topo_order_mount/${MUSCLE_RANKFILE##*/}
    TOPO_ORDER_DIR=$topo_order_mount
  fi
  topo_order_remove_entries PYTHONPATH : "*/$topo_order_archive"
  export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$TOPO_ORDER_DIR/$topo_order_archive
  topo_order_set_up_recorder
  # A container that is started from this one would look for these paths on its host.
  local name
  for name in APPTAINER_BIND SINGULARITY_BIND; do
    topo_order_remove_entries "$name" , "$topo_order_mount*"
    topo_order_remove_entries "$name" , "$topo_order_script"
  done
  exec "$@"
}
