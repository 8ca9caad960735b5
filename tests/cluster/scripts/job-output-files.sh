#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# The file name and the label carry the task's rank, and the input reaches the rank that --input names.
set -euo pipefail
srun --output='log.%t.%N' sh -c 'echo "log.$SLURM_PROCID.$(hostname)"'
for file in log.*; do assert-equal 'content of the log' "$(cat "$file")" "$file"; done
assert-equal 'labelled output' "$(echo input | srun --label --input=1 sed 's/$/ read/')" '1: input read'
