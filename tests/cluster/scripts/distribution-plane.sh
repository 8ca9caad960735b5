#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
set -euo pipefail
pairs=$(scontrol show hostnames | sed p | xargs)
srun --overcommit -n16 --ntasks-per-node=4 -m plane=2 whereami >ranks
assert-equal 'nodes by rank' "$(nodes-by-rank <ranks)" "$pairs $pairs"
