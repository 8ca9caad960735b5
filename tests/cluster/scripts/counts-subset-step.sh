#!/bin/bash
#SBATCH --nodes=4 --ntasks=6
# The step needs two CPUs on each of two nodes, and only some of the job's nodes have two.
set -euo pipefail
assert-equal 'node count' "$(srun --immediate=60 -N2 -n2 -c2 hostname | sort -u | wc -l)" 2
