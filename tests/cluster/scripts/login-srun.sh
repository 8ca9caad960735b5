#!/bin/bash
# srun allocates the job itself, so only the tasks have a list.
set -euo pipefail
srun --quiet --nodes=4 --ntasks-per-node=2 bash -ec 'nodes=($(scontrol show hostnames))
  assert-equal "node $SLURM_NODEID" "${nodes[SLURM_NODEID]}" "$(hostname)"
  MASTER_ADDR=${nodes[0]} exec rendezvous.py'
