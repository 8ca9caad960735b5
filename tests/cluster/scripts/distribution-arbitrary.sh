#!/bin/bash
#SBATCH --nodes=4 --ntasks=8
# A hostfile names the node of every rank.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
printf '%s\n' "${nodes[3]}" "${nodes[1]}" "${nodes[1]}" "${nodes[0]}" "${nodes[2]}" >hostfile
assert-equal 'nodes by rank' "$(SLURM_HOSTFILE=hostfile srun -n5 -m arbitrary whereami | nodes-by-rank)" "$(xargs <hostfile)"
