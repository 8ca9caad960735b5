#!/bin/tcsh -ef
#SBATCH --nodes=4 --ntasks-per-node=1
set nodes = (`scontrol show hostnames`)
set rank_nodes = (`srun whereami | nodes-by-rank`)
assert-equal 'nodes by rank' "$rank_nodes" "$nodes"
