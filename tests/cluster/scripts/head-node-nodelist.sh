#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# The workers are named with -w, and their master is the first of them.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
workers=$(IFS=, && echo "${nodes[*]:1}")
export MASTER_ADDR=${nodes[1]}
srun --kill-on-bad-exit -N3 -n6 -w "$workers" rendezvous.py
