#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# A job submits its successor, which inherits its variables and has other nodes.
set -euo pipefail
child=$(sbatch --parsable -N3 --ntasks-per-node=1 -x "$(hostname)" -o child.out -e stderr --open-mode=append <<'SCRIPT'
#!/bin/bash -e
assert-equal 'nodes by rank' "$(srun -n3 whereami | nodes-by-rank)" "$(scontrol show hostnames | xargs)"
touch child.passed
SCRIPT
)
wait-for-jobs "$child"
test -e child.passed
