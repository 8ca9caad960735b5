#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# A coupled model: neither component ends before the other has started.
set -euo pipefail
srun -N2 -n4 hold-resources ocean &
srun -N2 -n4 hold-resources atmosphere &
wait-for-files {ocean,atmosphere}.started
touch release
wait
