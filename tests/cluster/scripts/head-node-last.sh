#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# A database has the last node, and the clients have the others in the list's order.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
assert-equal 'nodes by rank' "$(srun -N3 -n3 -x "${nodes[-1]}" whereami | nodes-by-rank)" "${nodes[*]:0:3}"
