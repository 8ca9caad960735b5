#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# Each rank leaves its result on its node, and the script fetches result i from node i.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
srun sh -c 'echo "$SLURM_PROCID" >"/tmp/result.$SLURM_JOB_ID"'
for index in 1 2; do
  assert-equal "result on node $index" "$(srun -N1 -n1 -w "${nodes[index]}" cat "/tmp/result.$SLURM_JOB_ID")" "$index"
done
