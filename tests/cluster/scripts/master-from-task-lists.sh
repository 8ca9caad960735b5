#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# As in JAX and Lightning, each task finds the master in its own variables.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
master='MASTER_ADDR=$(scontrol show hostnames "${!1}" | head -n 1) exec rendezvous.py'
srun --kill-on-bad-exit bash -c "$master" - SLURM_NODELIST
srun --kill-on-bad-exit -N3 -n3 -x "${nodes[0]}" bash -c "$master" - SLURM_STEP_NODELIST
