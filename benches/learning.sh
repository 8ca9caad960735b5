#!/bin/bash
# Real MPI programs in batch scripts that change between jobs: the megabytes on the leaf switches'
# uplinks in Slurm's order, placed by Open MPI's monitoring, and in the second job under `auto`.
#
# Each job has 16 nodes of 2 ranks, on leaves of 3, 6, 2 and 5 nodes whose names follow the leaves.
# PROGRAMS and LAUNCHERS are optional.
set -euo pipefail
[[ -n ${LAB_INSIDE:-} ]] ||
  LEAF_SIZES='3 6 2 5' exec "$(dirname "$0")/../rig/with-plugin" "$(dirname "$(command -v topo-order)")" "$0"

# run_job ARGUMENTS OPTION...: submit the program with more ARGUMENTS, and print the megabytes.
run_job() {
  printf '#!/bin/bash\n#SBATCH -N16 -n32 -t %s\n%s %s %s\n' $((10 + RANDOM % 1000)) "$launch" "$command" "$1" >"$program.sh"
  on-uplinks sbatch --wait "${@:2}" "$program.sh" | cut -d' ' -f1
}

printf '\n## Learning from a script that changes\n\n'
echo "Targets: auto at most 3% over monitoring, and 2% over Slurm's order."
printf '\n%s\n%s\n' '| program | launcher | slurm, MB | monitoring, MB | auto, MB |' '| --- | --- | ---: | ---: | ---: |'
for program in ${PROGRAMS:-lammps gromacs openfoam scalapack espresso hpcc}; do
  mkdir "$program" && cd "$program"
  command=$(/run/stage/apps/prepare "$program")
  case $program in
    lammps) first_arguments='-var steps 20' ;;
    gromacs) first_arguments='-nsteps 20' ;;
    *) first_arguments='' ;;
  esac
  for launcher in ${LAUNCHERS:-srun mpirun}; do
    case $program.$launcher in
      scalapack.srun) launch='srun --mpi=pmi2' ;;
      scalapack.mpirun) launch=mpiexec.mpich ;;
      *.srun) launch='srun --mpi=pmix' ;;
      *.mpirun) launch='mpirun.openmpi --bind-to none' ;;
    esac
    export TOPO_ORDER_STORE=$PWD/store.$launcher
    monitoring=''
    if [[ $program != scalapack ]]; then
      [[ -e monitored.0.prof ]] ||
        OMPI_MCA_pml=ob1,monitoring OMPI_MCA_pml_monitoring_enable=2 OMPI_MCA_pml_monitoring_enable_output=3 \
          OMPI_MCA_pml_monitoring_filename=$PWD/monitored run_job '' >/dev/null
      monitoring=$(run_job '' --topo-pattern=traffic:monitored)
    fi
    run_job "$first_arguments" --topo-pattern=auto >/dev/null
    echo "| $program | $launcher | $(run_job '') | $monitoring | $(run_job '' --topo-pattern=auto) |"
  done
  cd ..
done
