#!/bin/bash
#SBATCH --nodes=4 --ntasks=6
# A task reads its node's task and CPU counts at index SLURM_NODEID.
set -euo pipefail
srun bash -ec 'tasks=($(expand-counts "$SLURM_STEP_TASKS_PER_NODE")) cpus=($(expand-counts "$SLURM_JOB_CPUS_PER_NODE"))
  local_ranks=(${SLURM_GTIDS//,/ })
  assert-equal "tasks of node $SLURM_NODEID" "${tasks[SLURM_NODEID]}" "${#local_ranks[@]}"
  assert-equal "CPUs of node $SLURM_NODEID" "${cpus[SLURM_NODEID]}" "$SLURM_CPUS_ON_NODE"'
