#!/bin/sh
#SBATCH --nodes=4 --ntasks-per-node=1
# The script ends by replacing itself with srun.
MASTER_ADDR=$(scontrol show hostnames | sed -n 2p) exec srun --kill-on-bad-exit -N3 -n3 -x "$(hostname)" rendezvous.py
