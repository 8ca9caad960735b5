#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# As in many DeepSpeed wrappers, a task takes its index in the list as its node rank.
set -euo pipefail
node_ranks=$(srun bash -c 'echo "$(($(scontrol show hostnames | grep -nx "$(hostname)" | cut -d: -f1) - 1)) $(hostname)"')
assert-equal 'nodes by node rank' "$(nodes-by-rank <<<"$node_ranks")" "$(scontrol show hostnames | xargs)"
