#!/bin/bash
# The list of salloc's shell agrees with the ranks and with -r.
set -euo pipefail
[[ -v SLURM_JOB_ID ]] || exec salloc --quiet --nodes=4 --ntasks-per-node=1 "$0"
mapfile -t nodes < <(scontrol show hostnames)
assert-equal 'nodes by rank' "$(srun whereami | nodes-by-rank)" "${nodes[*]}"
assert-equal 'node of -r 1' "$(srun -N1 -n1 -r1 hostname)" "${nodes[1]}"
