#!/bin/zsh -f
#SBATCH --nodes=4 --ntasks-per-node=1
set -eu
nodes=(${(f)"$(scontrol show hostnames)"})
assert-equal 'nodes by rank' "$(srun -N3 -n3 -w ${(j:,:)nodes[2,4]} whereami | nodes-by-rank)" "${nodes[2,4]}"
