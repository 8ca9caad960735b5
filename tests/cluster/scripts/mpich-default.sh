#!/bin/bash
#SBATCH --nodes=4 --ntasks=6
# With unequal counts too, mpirun has its ranks where srun has them.
set -euo pipefail
assert-equal 'nodes by rank' "$(mpirun.mpich whereami | nodes-by-rank)" "$(srun whereami | nodes-by-rank)"
