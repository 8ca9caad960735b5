#!/bin/bash
# An enroot hook that brings a step's files, torchrun's module and the recorder into pyxis's containers.
# Install it as /etc/enroot/hooks.d/50-topo-order.sh, with mode 755. It never fails a container.
readonly recorder=/usr/local/lib/slurm/libtopo_order_record.so
# These three are also in crates/core/src/{container,torchrun}.
readonly container_recorder=/var/run/topo-order/libtopo_order_record.so
readonly preload_file=${TOPO_ORDER_DIR-}/.container/enroot_preload
readonly archive=${TOPO_ORDER_DIR-}/.topo_order_torchrun.zip

# bind_mount SOURCE DESTINATION [FLAG]
bind_mount() {
  enroot-mount --root "$ENROOT_ROOTFS" - \
    <<<"${1// /\\040} ${2// /\\040} none x-create=auto,bind,nosuid,nodev,private,nofail,silent${3:+,$3}"
}

# Prints the value that the image, the site or an earlier hook gives a variable, which replaces the job's.
get_container_variable() {
  grep "^$1=" "$ENROOT_ENVIRON" | tail -n 1 | cut -d = -f 2- | grep ''
}

mount_store() {
  local run_directory=${TOPO_ORDER_RECORDING%%:*} user_directory
  printf -v user_directory %b "${run_directory//%/\\x}"
  user_directory=${user_directory%/*/*}
  # The recorder creates the store when it is loaded into a container runtime.
  LD_PRELOAD=$recorder timeout --signal KILL 10 bash -c 'exec -a enroot true' &&
    bind_mount "$user_directory" "$user_directory"
}

preload_recorder() {
  local output preload
  # The image's C library may be older than the node's, or not be glibc.
  output=$(PATH=$PATH:/usr/sbin chroot "$ENROOT_ROOTFS" /bin/sh -c "LD_PRELOAD=$container_recorder /bin/sh -c 'echo loaded'" 2>&1)
  [[ $output == loaded ]] || return
  preload=$(get_container_variable LD_PRELOAD) || preload=$(<"$preload_file")
  echo "LD_PRELOAD=${preload:+$preload:}$container_recorder"
  if [[ ${NCCL_PROFILER_PLUGIN-} == */libtopo_order_record.so ]] && ! get_container_variable NCCL_PROFILER_PLUGIN >/dev/null; then
    echo "NCCL_PROFILER_PLUGIN=$container_recorder"
  fi
}

[[ ${SLURM_JOB_ID-} ]] || exit 0
# Also in a step that is not recorded, since a later one may attach to its container.
bind_mount "$recorder" "$container_recorder" ro
[[ -z ${TOPO_ORDER_RECORDING-} ]] || mount_store
# If pyxis precedes the plugin in plugstack.conf, the plugin does the rest inside the container.
if [[ -d ${TOPO_ORDER_DIR-} ]]; then
  bind_mount "$TOPO_ORDER_DIR" "$TOPO_ORDER_DIR"
  if [[ -e $archive ]] && python_path=$(get_container_variable PYTHONPATH); then
    echo "PYTHONPATH=${python_path:+$python_path:}$archive" >>"$ENROOT_ENVIRON"
  fi
  [[ ! -e $preload_file ]] || preload_recorder >>"$ENROOT_ENVIRON"
fi
exit 0
