#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# The usual start of a PyTorch job. The script itself runs on that node too.
set -euo pipefail
MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export MASTER_ADDR
assert-equal 'batch host' "$(hostname)" "$MASTER_ADDR"
srun --kill-on-bad-exit rendezvous.py
