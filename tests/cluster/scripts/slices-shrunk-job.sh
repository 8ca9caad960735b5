#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# The job releases a node, and continues with the variables that scontrol writes.
set -euo pipefail
mapfile -t nodes < <(scontrol show hostnames)
scontrol update "JobId=$SLURM_JOB_ID" "NodeList=${nodes[0]},${nodes[1]},${nodes[2]}"
# shellcheck source=/dev/null
. "./slurm_job_${SLURM_JOB_ID}_resize.sh"
assert-equal 'nodes by rank' "$(srun -N3 -n3 whereami | nodes-by-rank)" "$(scontrol show hostnames | xargs)"
