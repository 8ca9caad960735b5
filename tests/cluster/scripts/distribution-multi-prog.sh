#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# The ranks of the I/O server fill the second node.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
printf '%s\n' '0-1,4-7 true' '2-3 hostname' >programs.conf
assert-equal 'nodes of the server' "$(srun --multi-prog programs.conf | xargs)" "${nodes[1]} ${nodes[1]}"
