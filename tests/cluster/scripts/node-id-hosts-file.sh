#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# The script writes the list, and the tasks index it.
set -euo pipefail
scontrol show hostnames >hosts
srun sh -c 'assert-equal "line $SLURM_NODEID + 1 of hosts" "$(sed -n "$((SLURM_NODEID + 1))p" hosts)" "$(hostname)"'
