#!/bin/bash
# salloc runs the script on the login host.
set -euo pipefail
[[ -v SLURM_JOB_ID ]] || exec salloc --quiet --nodes=4 --ntasks-per-node=1 "$0"
mapfile -t nodes < <(scontrol show hostnames)
export MASTER_ADDR=${nodes[1]}
srun --kill-on-bad-exit -N3 -n3 -x "${nodes[0]}" rendezvous.py
