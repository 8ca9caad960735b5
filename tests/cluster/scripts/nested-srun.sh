#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# A workflow manager runs as a task on the second node, and starts steps of its own.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
srun -N1 -n1 -w "${nodes[1]}" sh -ec 'scontrol show hostnames >inner-list
  srun --overlap -N4 -n4 -w "$SLURM_JOB_NODELIST" whereami >ranks'
assert-equal 'list in the task' "$(xargs <inner-list)" "${nodes[*]}"
assert-equal 'nodes by rank' "$(nodes-by-rank <ranks)" "$(srun whereami | nodes-by-rank)"
