#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# The first node is reserved for a coordinator, and the workers' master is the second.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
export MASTER_ADDR=${nodes[1]}
srun --kill-on-bad-exit -N3 -n3 -x "${nodes[0]}" rendezvous.py
