#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# A background step fills one node, and mpirun starts without delay or message.
set -euo pipefail
srun -N1 -n2 hold-resources server &
wait-for-files server.started
timeout 60 mpirun.mpich -n 4 whereami >ranks 2>errors
touch release
wait $!
assert-equal 'stderr of mpirun' "$(cat errors)" ''
assert-equal 'rank count' "$(wc -l <ranks)" 4
