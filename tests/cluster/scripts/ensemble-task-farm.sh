#!/bin/bash
#SBATCH --nodes=4 --ntasks=8
# As with GNU parallel: single tasks, with no node named, fill every CPU of the job.
set -euo pipefail
seq 8 | xargs -P8 -n1 srun --exact -N1 -n1 hold-resources &
wait-for-files {1..8}.started
touch release
wait $!
