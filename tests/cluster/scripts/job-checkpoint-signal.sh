#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# srun forwards a signal to every task.
set -euo pipefail
srun bash -c 'trap "touch checkpoint.$SLURM_PROCID; exit" USR1
  touch "ready.$SLURM_PROCID"; while ((SECONDS < 90)); do sleep 0.1 || true; done' &
wait-for-files ready.{0..3}
kill -USR1 $!
wait $!
ls checkpoint.{0..3}
