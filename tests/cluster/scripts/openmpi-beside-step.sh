#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# A background step fills the batch host, on which mpirun needs no step.
set -euo pipefail
srun -N1 -n2 -w "$(hostname)" hold-resources server &
wait-for-files server.started
mpirun.openmpi whereami >ranks 2>errors
touch release
wait $!
assert-equal 'stderr of mpirun' "$(cat errors)" ''
assert-equal 'nodes by rank' "$(nodes-by-rank <ranks)" "$(scontrol show hostnames | sed p | xargs)"
