#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
assert-equal 'node of the helper' "$(run-on-second-node hostname)" "${nodes[1]}"
