#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=2
# A monitor overlaps the main step, and both number the nodes alike.
set -euo pipefail
srun --overlap -n4 --ntasks-per-node=1 sh -c 'echo "$SLURM_NODEID $(hostname)"; hold-resources monitor' >monitor &
wait-for-files monitor.started
srun sh -c 'echo "$SLURM_NODEID $(hostname)"' >main
touch release
wait $!
assert-equal 'node indexes' "$(sort -u main)" "$(sort monitor)"
