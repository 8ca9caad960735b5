#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# The example of srun's manual: two concurrent steps on disjoint halves.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
srun -N2 -n2 -r2 whereami >second &
srun -N2 -n2 -r0 whereami >first
wait $!
assert-equal 'first half' "$(nodes-by-rank <first)" "${nodes[*]:0:2}"
assert-equal 'second half' "$(nodes-by-rank <second)" "${nodes[*]:2:2}"
