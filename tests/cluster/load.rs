//! What ordering asks of the controller, and what it tells the admin.

use test_support::cluster::{Cluster, release};
use test_support::nodes_by_rank;

use crate::ordering::{NODE_IDS, assert_ordered};
use crate::sites::with_gpus;

/// Prints how many requests the controller has had for its topology, configuration, nodes or steps.
const REQUESTS: &str = r#"#!/bin/sh
sdiag | awk '$1 ~ /^REQUEST_(TOPO|BUILD_INFO|NODE_INFO|JOB_STEP_INFO)/ { sub(/.*count:/, ""); sum += $1 } END { print sum + 0 }'"#;

/// Prints how many more requests `ordered` makes than `plain`.
fn extra_requests(plain: &str, ordered: &str) -> String {
    format!("a=$(./requests); {plain}; b=$(./requests); {ordered}; echo $(($(./requests) - 2 * b + a))")
}

#[test]
fn a_bare_step_makes_at_most_two_requests_and_one_in_an_ordered_job_none() {
    let cluster = Cluster::start();
    cluster.write("requests", REQUESTS);
    let bare = cluster.sh(&extra_requests("srun -N8 true", "srun -N8 --topo-order true")).ok();
    assert!(["1\n", "2\n"].contains(&&*bare), "{bare}");

    let steps = extra_requests("srun --no-topo-order true", &format!("srun {NODE_IDS} >ids"));
    assert_eq!(cluster.batch("-N8 --topo-order", &steps).ok(), "0\n");
    assert_ordered(&cluster.read("ids"));
    cluster.write("steps", &format!("#!/bin/bash -e\nrm ids; {steps}"));
    assert_eq!(cluster.sh("salloc -N8 --topo-order ./steps; ! ls -d /tmp/topo_order*").ok(), "0\n");
    assert_ordered(&cluster.read("ids"));
}

#[test]
fn a_training_step_with_its_jobs_gpus_makes_no_request() {
    let cluster = with_gpus("").start();
    cluster.write("requests", REQUESTS);
    let steps = extra_requests("srun --no-topo-order true", "srun true");
    let job = "-N4 --ntasks-per-node=1 --gres=gpu:2 --topo-pattern=megatron:tp=2,pp=2";
    assert_eq!(cluster.batch(job, &steps).ok_in_silence(), "0\n");
}

#[test]
fn a_resized_jobs_steps_follow_its_list_unless_they_have_their_own_pattern() {
    let cluster = Cluster::start();
    let script = "scontrol update JobId=$SLURM_JOB_ID NodeList=n0[1-2,5-6] >&2; . ./slurm_job_${SLURM_JOB_ID}_resize.sh
        scontrol show hostnames | xargs >list; srun -N4 -n4 whereami >inherited; srun -N4 -n4 --topo-pattern=ring whereami";
    assert_eq!(nodes_by_rank(&cluster.batch("-N8 --topo-order", script).ok_in_silence()), "n01 n05 n02 n06");
    assert_eq!(nodes_by_rank(&cluster.read("inherited")), cluster.read("list").trim_end());
}

#[test]
fn each_ordered_step_leaves_one_line_in_its_first_nodes_log() {
    let cluster = Cluster::start();
    cluster
        .sh("runuser -u user1 -- srun -w n0[2-5] -m cyclic --topo-pattern=grid:4 true; srun -N8 true")
        .ok_in_silence();
    let lines = cluster.sh("cd $LAB/log; grep -o 'topo-order: .*' n*.log").ok();
    let (start, end) = lines.split_once(" before=").unwrap();
    let first_node = if release() < (26, 11) { "n02" } else { "n03" };
    assert_eq!(start, format!("{first_node}.log:topo-order: step=1.0 uid=61001 ranks=4 nodes=4"));
    assert!(end.ends_with(" after=8 pattern=grid:4\n") && end.lines().count() == 1, "{lines}");
}
