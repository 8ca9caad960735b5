//! Which of several options holds, and for which job.

use test_support::cluster::Cluster;
use test_support::nodes_by_rank;

use crate::ordering::{NODE_IDS, assert_ordered, assert_untouched};

const AWAIT_JOBS: &str = "while [[ $(squeue -h) ]]; do sleep 0.1; done";

/// Four ranks, of which the first talks to `peer` alone.
fn first_talks_to(peer: usize) -> String {
    format!("%%MatrixMarket matrix coordinate integer general\n4 4 1\n1 {} 9\n", peer + 1)
}

/// The rank that shares rank 0's node.
fn beside_the_first(output: &str) -> usize {
    nodes_by_rank(output).split(' ').skip(1).position(|node| node == "n01").unwrap() + 1
}

#[test]
fn the_nearest_choice_wins() {
    let cluster = Cluster::setup().keep_name_order().start();
    assert_untouched(&cluster.sh(&format!("salloc -N8 --topo-order srun --no-topo-order {NODE_IDS}")).ok());
    assert_ordered(&cluster.sh(&format!("salloc -N8 --no-topo-order srun --topo-order {NODE_IDS}")).ok());
    let script =
        |directive| format!("#SBATCH {directive}\nsrun {NODE_IDS}; echo ${{TOPO_ORDER_DIR:+files}} >&2");
    let outcome = cluster.batch("-N8 --topo-order", &script("--no-topo-order"));
    assert_eq!(outcome.stderr, "files\n");
    assert_ordered(&outcome.ok());
    let outcome = cluster.batch("-N8 --no-topo-order", &script("--topo-report"));
    assert_eq!(outcome.stderr, "\n");
    assert_untouched(&outcome.ok());
}

#[test]
fn a_relative_path_starts_where_its_option_was_given() {
    let cluster = Cluster::start();
    cluster.write("m.mtx", &first_talks_to(2)).write("sub/m.mtx", &first_talks_to(3));
    let job = "-w n0[1-2] -n4 --topo-pattern=traffic:m.mtx";
    let peer =
        |options: &str, script: &str| beside_the_first(&cluster.batch(options, script).ok_in_silence());
    assert_eq!(peer(job, "cd sub; srun whereami"), 2);
    assert_eq!(peer(job, "cd sub; srun --topo-pattern=traffic:m.mtx whereami"), 3);
    assert_eq!(peer(job, "#SBATCH --topo-pattern=traffic:sub/m.mtx\nsrun whereami"), 2);
    assert_eq!(
        peer(&format!("{job} --export=NONE"), "cd sub; /usr/bin/srun --export=PATH=/bin /run/stage/whereami"),
        2
    );
    // The job's own pattern would only be passed over.
    cluster.batch("-N2 --topo-pattern=grid:3x3", "srun --topo-pattern=grid:3x3 true").fails_with("9 ranks");
}

#[test]
fn a_job_inherits_nothing_from_the_one_that_submits_it() {
    let cluster = Cluster::setup().keep_name_order().start();
    cluster.write("m.mtx", &first_talks_to(2));
    cluster
        .write("sub/inner", &format!("#!/bin/sh\nenv -u TOPO_ORDER_STORE | cut -d = -f 1 | grep -i '_topo_order\\|^topo_order\\|muscle' >&2; srun {NODE_IDS}"));
    let submit = |option| {
        format!("cd sub; unset ${{!SLURM_NTASKS*}} SLURM_NPROCS; sbatch -N8 -o out -e err {option} inner")
    };
    cluster.batch("-w n0[1-2] -n4 --topo-pattern=traffic:m.mtx --topo-dir=kept", &submit("")).ok();
    cluster.sh(AWAIT_JOBS).ok();
    assert_eq!(cluster.read("sub/err"), "");
    assert_untouched(&cluster.read("sub/out"));
    cluster.batch("--no-topo-order", &submit("--topo-order")).ok();
    cluster.sh(AWAIT_JOBS).ok();
    assert_ordered(&cluster.read("sub/out"));
}

#[test]
fn a_job_that_a_step_submits_has_its_own_ranks() {
    let cluster = Cluster::start();
    let count = "wc -l <$TOPO_ORDER_DIR/rankfile; topo-order plan --format srun | wc -l
        topo-order run --launcher srun whereami | wc -l";
    cluster.write("inner", &format!("#!/bin/bash\n{count}"));
    for outer in ["-n1", "-N4 -n4 --topo-order", "-N8 -n8"] {
        let submit = "[ $SLURM_PROCID != 0 ] || sbatch -N4 -n8 --topo-order -o out inner";
        cluster.sh(&format!("srun {outer} sh -c '{submit}'; {AWAIT_JOBS}")).ok();
        assert_eq!(cluster.read("out"), "8\n8\n8\n", "{outer}");
    }
}

#[test]
fn a_user_can_give_their_own_topology() {
    let cluster = Cluster::setup().keep_name_order().start();
    cluster.write("racks.csv", "host,rack\nn01,a\nn04,a\nn02,b\nn03,b\n").write("sub/file", "");
    let job = "-w n0[1-4] --topo-topology=racks.csv";
    let show = "sh -c 'echo $SLURM_PROCID $TOPO_ORDER_SWITCH$SLURMD_NODENAME'";
    // Slurm's order is as good a ring, so a line shows whose topology counts.
    let expected = "an01 an04 bn02 bn03";
    assert_eq!(
        nodes_by_rank(&cluster.sh(&format!("srun {job} --topo-pattern=grid:4 {show}")).ok_in_silence()),
        expected
    );
    let script = format!("cd sub; srun --topo-pattern=grid:4 {show}");
    assert_eq!(nodes_by_rank(&cluster.batch(job, &script).ok_in_silence()), expected);
    cluster.sh("chmod 600 racks.csv").ok();
    for command in ["srun", "sbatch", "salloc"] {
        cluster
            .sh(&format!("runuser -u user1 -- {command} {job} /run/stage/whereami"))
            .fails_with("Permission denied");
    }
}

#[test]
fn a_scripts_files_follow_the_jobs_distribution() {
    let cluster = Cluster::setup().keep_name_order().etc("extra.conf", "TaskPlugin=task/none").start();
    let script = "srun whereami; xargs <$TOPO_ORDER_DIR/hostfile.srun >script; topo-order plan --format srun | xargs >plan";
    for distribution in ["block", "cyclic", "plane=2", "cyclic:block"] {
        let output =
            cluster.batch(&format!("-w n0[1-4] -n8 -m {distribution} --topo-order"), script).ok_in_silence();
        for file in ["script", "plan"] {
            assert_eq!(cluster.read(file).trim(), nodes_by_rank(&output), "{distribution}: {file}");
        }
    }
    let heterogeneous =
        "#SBATCH -w n0[1-4] --topo-order\n#SBATCH hetjob\n#SBATCH -w n08\nxargs <$TOPO_ORDER_DIR/hosts";
    cluster.write("mixed", &format!("#!/bin/sh\n{heterogeneous}"));
    let output = cluster.sh(&format!("sbatch -Q mixed; {AWAIT_JOBS}; cat $(grep -l n04 slurm-*.out)")).ok();
    assert!(
        output.ends_with("heterogeneous jobs and steps cannot be ordered\nn01 n02 n03 n04\n"),
        "{output}"
    );
}

#[test]
fn a_binding_mode_after_a_space_gets_a_hint() {
    Cluster::setup()
        .rig("NODES", 2)
        .start()
        .sh("srun --topo-bind own true")
        .fails_with("write --topo-bind=own");
}
