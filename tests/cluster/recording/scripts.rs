//! `auto` in batch scripts whose text, arguments or directory change from job to job.

use test_support::cluster::{Cluster, PLUGIN, release};
use test_support::{by_rank, nodes_by_rank};
use topo_order_formats::traffic::read_traffic;

use super::{RING, assert_pairs_share_nodes, count_stored_runs, pairs, start, start_for_mpirun};
use crate::sites::with_gpus;

const AUTO: &str = "-N4 -n8 --topo-pattern=auto";

/// Odd nodes are on one leaf, and even nodes on the other.
#[track_caller]
fn assert_pairs_share_leaves(output: &str, stride: usize) {
    let leaves: Vec<_> =
        by_rank(output).iter().map(|words| words[0][1..].parse::<u32>().unwrap() % 2).collect();
    assert!((0..leaves.len()).all(|rank| leaves[rank] == leaves[rank ^ stride]), "{output}");
}

#[test]
fn a_job_is_placed_by_the_last_although_its_command_and_directory_change() {
    let (cluster, srun) = start();
    let script = |input: &str| {
        format!(
            "{srun} -Q mkdir -p run.$SLURM_JOB_ID; cd run.$SLURM_JOB_ID
            {srun} -Q -o out.$SLURM_JOB_ID ../record-pairs 4 0 {input}; cat out.*"
        )
    };
    let first = cluster.batch(&format!("{AUTO} --topo-report"), &script("a.in"));
    let order =
        if release() < (26, 11) { "the nodes are ordered by switch" } else { "Slurm's order is kept" };
    assert!(first.stderr.contains(&format!("No recording matched, so {order}")), "{first:#?}");
    assert!(!first.stderr.contains("Better") && !first.stderr.contains(">99%"), "{first:#?}");
    assert_eq!(nodes_by_rank(&first.ok_in_silence()), RING);

    let second = cluster.batch(&format!("{AUTO} --topo-report"), &script("b.in"));
    assert!(second.stderr.contains("record-pairs 4 0 a.in\" matched by job name."), "{second:#?}");
    assert_pairs_share_nodes(&second.ok(), 4);

    let array_script = format!("{srun} -Q ./record-pairs 4 0 case$SLURM_ARRAY_TASK_ID.in");
    let by_executable = cluster.batch(&format!("{AUTO} -J other --array=1"), &array_script);
    assert_pairs_share_nodes(&by_executable.ok_in_silence(), 4);

    let without_mpi = cluster.batch(AUTO, "srun true; srun true");
    without_mpi.ok_saying("this job's traffic is not learned: no rank left counts");
}

#[test]
fn the_steps_of_a_job_share_one_placement_by_their_sum() {
    let (cluster, srun) = start();
    // Ring suits neither step. Only a node for each heavy pair, and a leaf for each light one, suits both.
    let script = format!(
        r#"srun -Q sh -c 'touch /tmp/part.$SLURM_JOB_ID.$SLURM_PROCID'
        solve() {{ {srun} -Q sh -c 'test -e /tmp/part.$SLURM_JOB_ID.$SLURM_PROCID && exec ./record-pairs 0'; }}
        STRIDE=4 solve >/dev/null; STRIDE=4 solve >/dev/null; STRIDE=2 solve"#
    );
    let run = || cluster.batch("-N4 -n8 --topo-pattern=auto:both", &script).ok_in_silence();
    assert_eq!(nodes_by_rank(&run()), RING);
    let output = run();
    assert_pairs_share_nodes(&output, 4);
    assert_pairs_share_leaves(&output, 2);
}

#[test]
fn steps_keep_nodes_whole_in_a_script_with_mpirun() {
    let (cluster, srun) = start();
    let run = |solver: &str| {
        let stage = "srun -Q sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME' >staged";
        let output = cluster.batch(&format!("{AUTO} -J solver"), &format!("{stage}\n{solver}")).ok();
        assert_eq!(nodes_by_rank(&output), nodes_by_rank(&cluster.read("staged")), "{solver}");
        output
    };
    let with_srun = format!("{srun} -Q ./record-pairs 4");
    run(&with_srun);
    assert_pairs_share_nodes(&run(&with_srun), 4);
    let mpirun = "mpirun.openmpi --oversubscribe --bind-to none whereami";
    run(mpirun);
    // This mpirun is never recorded.
    for _ in 0..2 {
        run(&format!("{with_srun} >/dev/null\n{mpirun}"));
    }
}

#[test]
fn a_job_is_ordered_by_a_step_with_one_rank_on_each_node() {
    let (cluster, srun) = start();
    let run = || {
        cluster.batch(AUTO, &format!("{srun} -Q -n4 --ntasks-per-node=1 ./record-pairs 2")).ok_in_silence()
    };
    assert_eq!(nodes_by_rank(&run()), "n01 n03 n02 n04");
    assert_pairs_share_leaves(&run(), 2);
}

#[test]
fn a_requeued_job_does_not_learn_from_its_own_attempt() {
    let (cluster, srun) = start();
    let script = format!(
        "{srun} -Q ./record-pairs 4 >attempt.${{SLURM_RESTART_COUNT:-0}}
        ((SLURM_RESTART_COUNT > 0)) || {{ scontrol requeue $SLURM_JOB_ID; sleep 100; }}"
    );
    cluster.write("job", &format!("#!/bin/bash\n{script}"));
    // slurmd refuses a restart in the second of the requeue.
    cluster
        .sh(&format!(
            "sbatch -Q --requeue {AUTO} job
            until [[ -s attempt.0 && $(squeue -h -o %t) == PD || -e attempt.1 ]]; do sleep 0.1; done
            sleep 3; scontrol update job 1 StartTime=now || true
            while [[ $(squeue -h) ]]; do sleep 0.1; done"
        ))
        .ok();
    assert_eq!(["attempt.0", "attempt.1"].map(|file| nodes_by_rank(&cluster.read(file))), [RING; 2]);
}

#[test]
fn a_site_wide_auto_keeps_nodes_whole_for_a_distribution_or_gpus() {
    let plugstack = format!("required {PLUGIN} default=on pattern=auto");
    let cluster = with_gpus("").etc("plugstack.conf", &plugstack).start();
    let srun = format!("srun {} -Q", cluster.compile_for_srun("record-pairs"));
    for (job_option, step_option) in [("--gres=gpu:2", ""), ("-m block", ""), ("", "-m block")] {
        let job = format!("-w n0[1-4] -N4 -n8 {job_option}");
        let run = || cluster.batch(&job, &format!("{srun} {step_option} ./record-pairs 4")).ok_in_silence();
        let run_bare = || cluster.sh(&format!("{srun} {job} {step_option} ./record-pairs 4")).ok_in_silence();
        let run_in_salloc = || {
            cluster
                .sh(&format!("salloc -Q -J solver {job} {srun} {step_option} ./record-pairs 4"))
                .ok_in_silence()
        };
        for launch in [&run as &dyn Fn() -> String, &run_bare, &run_in_salloc] {
            cluster.sh("rm -rf store").ok();
            launch();
            let output = launch();
            assert_pairs_share_nodes(&output, 1);
            assert_pairs_share_leaves(&output, 4);
        }
    }
    let script = format!("{srun} -m block ./record-pairs 4");
    assert_pairs_share_nodes(&cluster.batch(&format!("-w n0[1-4] {AUTO}"), &script).ok_in_silence(), 4);
}

#[test]
fn an_edited_script_learns_from_an_mpirun_with_fewer_ranks_than_tasks() {
    let cluster = start_for_mpirun();
    cluster.sh("mpicc.openmpi -o pairs /run/stage/record-pairs.c").ok();
    let run = |minutes: u32| {
        let script =
            format!("#SBATCH -t {minutes}\nmpirun.openmpi --bind-to none -np 4 --map-by node ./pairs 2");
        cluster.batch(AUTO, &script).ok_in_silence()
    };
    assert_eq!(nodes_by_rank(&run(10)), "n01 n03 n02 n04");
    assert_pairs_share_leaves(&run(20), 2);
}

#[test]
fn users_share_a_store_and_record_in_a_directory_that_is_not_utf8() {
    let (cluster, srun) = start();
    let run = |user: &str| {
        let script = format!(
            r"directory=$'caf\xe9'-{user}; install -d -o {user} $directory; cd $directory
            runuser -u {user} -- {srun} -Q {AUTO} --topo-record=kept.mtx ../record-pairs 4; mv kept.mtx .."
        );
        cluster.sh(&script).ok_in_silence()
    };
    assert_eq!(nodes_by_rank(&run("user1")), RING);
    assert_eq!(read_traffic(&cluster.path("kept.mtx")).unwrap(), pairs(4, 100_000));
    assert_eq!(nodes_by_rank(&run("user2")), RING);
    assert_pairs_share_nodes(&run("user2"), 4);
    assert_eq!(cluster.sh("stat -c '%U %a' store/*").ok(), "user1 700\nuser2 700\n");
}

#[test]
fn a_site_wide_auto_is_silent_and_records_only_mpi() {
    let plugstack = format!("required {PLUGIN} default=on pattern=auto");
    let cluster = Cluster::setup().rig("LEAF_SIZES", "2 2").etc("plugstack.conf", &plugstack).start();
    let srun = format!("srun {} -Q", cluster.compile_for_srun("record-pairs"));
    let run = |script: &str| {
        let outcome = cluster.batch("-N4 -n8", script);
        assert_eq!(outcome.stderr, "");
        outcome.ok()
    };
    run("srun -Q true");
    assert_eq!(cluster.sh("srun -Q -N4 true").stderr, "");
    assert!(!cluster.path("store").exists());

    assert_eq!(nodes_by_rank(&run(&format!("{srun} ./record-pairs 4"))), "n01 n01 n02 n02 n03 n03 n04 n04");
    assert_pairs_share_nodes(&run(&format!("{srun} ./record-pairs 4 0")), 4);
    assert_eq!(count_stored_runs(&cluster), 2);
}
