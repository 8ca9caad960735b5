#!/bin/dash
#SBATCH --nodes=4 --ntasks-per-node=1
set -eu
# shellcheck disable=SC2046 # One argument for each node.
set -- $(scontrol show hostnames)
assert-equal 'nodes by rank' "$(srun -N2 -n2 whereami | nodes-by-rank)" "$1 $2"
