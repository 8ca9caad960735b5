#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1 --export=NONE
# Neither the script nor its tasks inherit an environment.
set -euo pipefail
PATH=/usr/bin:/bin
mapfile -t nodes < <(scontrol show hostnames)
rank_nodes=$(srun --label /bin/hostname | sort -n | cut -d ' ' -f 2 | xargs)
[[ $rank_nodes == "${nodes[*]}" ]] || { echo "ranks are on $rank_nodes, expected ${nodes[*]}" >&2 && exit 1; }
