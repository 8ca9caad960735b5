#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# Neither the command nor the option is spelled out where it runs.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
SRUN=$(command -v srun)
option=r
assert-equal 'node at offset 1' "$($SRUN -N1 -n1 "-$option" 1 hostname)" "${nodes[1]}"
