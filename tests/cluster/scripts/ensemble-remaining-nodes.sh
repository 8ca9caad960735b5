#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# A step starts at once on whichever nodes an earlier one has left idle.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
srun -N1 -n2 -w "${nodes[1]}" hold-resources server &
wait-for-files server.started
clients=$(srun --immediate=60 -N3 -n6 hostname | sort -u | xargs)
touch release
wait $!
assert-equal 'client nodes' "$clients" "$(printf '%s\n' "${nodes[0]}" "${nodes[@]:2}" | sort | xargs)"
