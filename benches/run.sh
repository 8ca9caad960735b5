#!/bin/bash
# Times `topo-order run` on the 8-node cluster. Then it times `run` and `racks` on many nodes, for which
# Slurm and ssh are stand-ins that answer at once.
# Targets: a run adds less than 0.2 s to its launcher on the cluster, and ten times the nodes cost at
# most twelve times the time and memory.
set -euo pipefail
benches=$(dirname "$(realpath "$0")")
# shellcheck source=benches/measure.sh
source "$benches/measure.sh"

in_a_job() {
  heading 'run, on the cluster: 8 nodes of 2 ranks'
  for launcher in srun:srun openmpi:mpirun.openmpi mpich:mpiexec.mpich; do
    RUNS=11 measure "${launcher#*:} alone" "${launcher#*:}" true
    RUNS=11 measure "run --launcher ${launcher%:*}" topo-order run --launcher "${launcher%:*}" true
  done
}
STAGE=$(command -v topo-order) "$benches/../rig/as-root" "$benches/../rig/cluster" \
  salloc --quiet --nodes=8 --ntasks-per-node=2 bash -ec "$(declare -f heading measure in_a_job); in_a_job"

enter_scratch_folder
mkdir bin
unset "${!SLURM@}"
export PATH=$work/bin:$PATH SLURM_CONF=/dev/null SLURM_MPI_TYPE=none

# The probe gets this machine's report for every node. Any other step is rank 0 alone.
cat >bin/srun <<'SRUN'
#!/bin/bash
[[ ${*: -1} != --as-probe=* ]] || exec cat reports
SLURM_PROCID=0 exec "${@: -3}"
SRUN
cat >bin/ssh <<'SSH'
#!/bin/sh
sleep 0.1
printf 'topo-order-host=h\n{"rackId": "r%s"}' $(($$ % 9))
SSH
chmod +x bin/*

# cluster NODES: a job over nodes that hang on their leaves in the worst order.
cluster() {
  seq -f n%06g "$1" >hosts
  awk -v leaves=$(($1 / 20)) '{ on[NR % leaves] = on[NR % leaves] "," $1 }
    END { for (i = 0; i < leaves; i++) print "SwitchName=s" i " Nodes=" substr(on[i], 2)
          print "SwitchName=top Switches=s[0-" leaves - 1 "]" }' hosts >topology.conf
  SLURMD_NODENAME=n topo-order run --as-probe= >report
  awk 'NR == FNR { lines[++count] = $0; next }
    { node = $1; for (i = 1; i <= count; i++) { $0 = lines[i]; $2 = node; print } }' report hosts >reports
  job=(env "SLURM_JOB_NODELIST=$(topo-order hostlist fold <hosts)" SLURM_TASKS_PER_NODE=2)
}

heading 'run and racks, on many nodes'
for nodes in 100 1000 10000; do
  cluster "$nodes"
  for launcher in srun openmpi; do
    measure "run --script, $launcher, $nodes nodes" \
      "${job[@]}" topo-order run --launcher "$launcher" --topology topology.conf --script true
  done
  measure "run, srun, $nodes nodes, up to the program of rank 0" \
    "${job[@]}" topo-order run --launcher srun --topology topology.conf true
  measure "racks, $nodes hosts" topo-order racks --input_file hosts --topology topology.conf
done
for nodes in 100 1000; do
  seq -f n%06g "$nodes" >hosts
  RUNS=3 measure "racks --topology oci, $nodes hosts that answer in 100 ms" topo-order racks --input_file hosts --topology oci
done
