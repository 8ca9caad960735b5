#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# A task takes line SLURM_NODEID + 1 of the job's list as its own address.
set -euo pipefail
srun bash -ec 'address=$(scontrol show hostnames | sed -n "$((SLURM_NODEID + 1))p")
  python3 -IS -c "import socket; socket.socket().bind((\"$address\", 0))"'
