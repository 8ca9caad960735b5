//! What real MPI programs and launchers see.

use itertools::Itertools;
use test_support::cluster::Cluster;
use test_support::{by_rank, nodes_by_rank};

use crate::ordering::UNEQUAL_NODES;

const IN_BLOCKS: &str = "n01 n01 n03 n05 n05 n07 n07 n02 n04 n04 n06 n08";
const CYCLIC: &str = "n01 n03 n05 n07 n02 n04 n06 n08 n01 n05 n07 n04";

#[test]
fn srun_gives_mpi_the_new_ranks_and_the_true_shared_memory_groups() {
    let cluster = Cluster::setup().etc("nodes.conf", UNEQUAL_NODES).start();
    let mpi = cluster.compile_for_srun("mpi-check");
    for (distribution, expected) in [("block", IN_BLOCKS), ("cyclic", CYCLIC)] {
        let output =
            cluster.sh(&format!("srun -N8 -n12 -m {distribution} {mpi} --topo-order ./mpi-check")).ok();
        assert_eq!(nodes_by_rank(&output), expected);
        for (rank, words) in by_rank(&output).iter().enumerate() {
            let neighbours = expected.split(' ').positions(|node| node == words[0]).join(",");
            // Under srun, MPICH 5 shares no memory, with or without the plugin.
            let shared = if mpi.ends_with("pmix") { neighbours } else { rank.to_string() };
            assert_eq!(words[1..], ["sum=66", &format!("shared={shared}")]);
        }
    }
}

#[test]
fn pmi2_gives_a_true_process_mapping() {
    let cluster = Cluster::setup().etc("nodes.conf", UNEQUAL_NODES).start();
    cluster.sh("cc -o pmi2-map /run/stage/pmi2-map.c -lpmi2").ok();
    for options in ["-n12", "-n12 -m cyclic", "-n8", "-n27 -O -m plane=2", "-n12 --topo-pattern=grid:2x6"] {
        let output = cluster.sh(&format!("srun -N8 {options} --mpi=pmi2 --topo-order ./pmi2-map")).ok();
        let ranks = by_rank(&output);
        let nodes = ranks.iter().map(|words| words[0]).unique().collect_vec();
        let numbers = ranks[0][1]
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|number| number.parse::<usize>().ok());
        let mapped = numbers.tuples().flat_map(|(first, count, each)| {
            nodes[first..first + count].iter().flat_map(move |node| std::iter::repeat_n(*node, each))
        });
        assert_eq!(mapped.collect_vec().join(" "), nodes_by_rank(&output), "{options}: {}", ranks[0][1]);
    }
}

#[test]
fn a_plain_mpirun_follows_the_plan_and_has_no_stale_variables() {
    let cluster = Cluster::setup().etc("nodes.conf", UNEQUAL_NODES).start();
    cluster.write("wrapper", "#!/bin/sh\nexec $(command -v prted || command -v orted) \"$@\"");
    cluster.write("rank", "#!/bin/sh\necho $(whereami) $MUSCLE_BIND_LIST $MUSCLE_BIND_MASK $TOPO_ORDER_NODE_RANK $TOPO_ORDER_SWITCH");
    let wrapped =
        "OMPI_MCA_orte_launch_agent=$PWD/wrapper PRTE_MCA_prte_launch_agent=$PWD/wrapper mpirun.openmpi";
    let nested = "srun sh -c '[ $SLURM_PROCID != 0 ] || SLURM_OVERLAP=1 exec env -u MUSCLE_BIND_LIST -u MUSCLE_BIND_MASK \
                  -u TOPO_ORDER_NODE_RANK -u TOPO_ORDER_SWITCH \"$@\"' - mpirun.openmpi";
    // A launcher returns before its step has ended, and the next one's srun would say that it waits.
    let await_no_steps = "while [[ $(squeue -hs -o %i | grep '[.][0-9]') ]]; do sleep 0.1; done";
    let launchers = ["mpirun.openmpi", wrapped, "mpiexec.mpich", nested];
    let script = launchers
        .iter()
        .enumerate()
        .map(|(index, launcher)| format!("{launcher} -n 12 ./rank >{index}.out\n{await_no_steps}"))
        .join("\n");
    cluster.batch("-N8 -n12 --topo-order", &script).ok_in_silence();
    for (index, launcher) in launchers.into_iter().enumerate() {
        let output = cluster.read(&format!("{index}.out"));
        assert_eq!(nodes_by_rank(&output), IN_BLOCKS, "{launcher}");
        assert!(by_rank(&output).iter().all(|words| words.len() == 2), "{launcher}: {output}");
    }
}
