#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# The hostfile leaves out the last node.
set -euo pipefail
scontrol show hostnames | sed 4d >hostfile
assert-equal 'nodes by rank' "$(mpirun.openmpi -np 3 --hostfile hostfile whereami | nodes-by-rank)" "$(xargs <hostfile)"
