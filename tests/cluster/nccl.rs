//! `auto` learns a training job from NCCL's events, which `rig/programs/nccl-driver.c` raises.

use itertools::Itertools;
use test_support::cluster::Cluster;
use test_support::manual;

/// 12 workers: tensor groups of 2, data groups of 2 and a pipeline of 3 stages.
const CALLS: &str = "1,2,AllReduce,RING,SIMPLE,ncclBfloat16,50000000,0 \
                     2,2,AllReduce,RING,SIMPLE,ncclFloat32,2500000,0 \
                     4,3,Send,-,-,ncclBfloat16,250000,0";

/// Returns the leaf switch of each tensor group, given a line with the rank and the host of each worker.
fn list_leaves(output: &str) -> Vec<usize> {
    let parse_line = |line: &str| {
        let (rank, host) = line.split(' ').next_tuple().unwrap();
        (rank.parse::<usize>().unwrap(), host[1..].parse::<usize>().unwrap())
    };
    let nodes = output.lines().map(parse_line).sorted().map(|(_, node)| node).collect_vec();
    assert!(nodes.len() == 12 && nodes.chunks(2).all(|pair| pair[0] == pair[1]), "{output}");
    nodes.iter().step_by(2).map(|node| usize::from(*node > 3) + usize::from(*node > 5)).collect()
}

fn count_split_data_groups(output: &str) -> usize {
    list_leaves(output).chunks(2).filter(|pair| pair[0] != pair[1]).count()
}

#[test]
fn the_second_job_is_placed_by_the_first_as_well_as_by_the_preset() {
    let cluster = Cluster::setup().rig("LEAF_SIZES", "3 2 1").start();
    cluster.sh("gcc -o driver /run/stage/nccl-driver.c").ok();
    let launcher = r#"#!/bin/bash
        for i in 0 1; do LOCAL_RANK=$i RANK=$((2 * SLURM_PROCID + i)) ./driver "$@" & done; wait"#;
    cluster.write("start-workers", launcher);
    let run = |pattern: &str, tasks: &str| {
        cluster.sh(&format!("srun -Q -O -N6 --topo-pattern={pattern} {tasks} {CALLS}")).ok_in_silence()
    };
    assert_eq!(count_split_data_groups(&run("megatron:tp=2,dp=2,pp=3", "-n12 ./driver")), 1);
    for (name, tasks) in [("per-node", "-n6 ./start-workers"), ("per-gpu", "-n12 ./driver")] {
        assert_eq!(count_split_data_groups(&run(&format!("auto:{name}"), tasks)), 2, "{name}");
        assert_eq!(count_split_data_groups(&run(&format!("auto:{name}"), tasks)), 1, "{name}");

        let summary = cluster.sh(&format!("topo-order traffic auto:{name}")).ok();
        assert!(summary.contains(&manual::blocks("docs/nccl.md", "Looking at the groups")[0]), "{summary}");
    }
    assert_eq!(count_split_data_groups(&run("groups:g1=2@1000,g2=2@100,pp=3@10", "-n6 ./start-workers")), 1);
}
