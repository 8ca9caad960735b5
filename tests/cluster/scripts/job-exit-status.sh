#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# A retry loop reads srun's status, and the next step has all the nodes.
set -euo pipefail
status=0
srun sh -c 'exit $((SLURM_PROCID == 1 ? 7 : 0))' 2>errors || status=$?
assert-equal 'status of srun' "$status" 7
retry=$(srun whereami)
assert-equal 'node in the error message' "$(grep -o 'n0.: task 1' errors)" "$(awk '$1 == 1 { print $2 }' <<<"$retry"): task 1"
