#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1 --array=1-2
# Each element has its master on another node of its list.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
export MASTER_ADDR=${nodes[SLURM_ARRAY_TASK_ID]}
srun --kill-on-bad-exit -N2 -n2 -w "$MASTER_ADDR,${nodes[3]}" rendezvous.py
