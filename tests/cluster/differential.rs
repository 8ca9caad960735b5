//! The same srun, plain and ordered. Only which rank is where may differ.

use std::thread;

use itertools::Itertools;
use test_support::cluster::{Cluster, Setup, release};
use test_support::{by_rank, nodes_by_rank};

use crate::sites::with_gpus;

/// Saves all that a task is given, but for what names its rank, its job, the order of nodes or our own files.
const DESCRIBE: &str = r#"#!/bin/bash
varies='^(_|TOPO_ORDER_.*|MUSCLE_.*|PMI.*|SLURM_PMI.*|OMPI_MCA_.*|SLURM_(PROCID|GTIDS|NODEID|STEP_NODELIST|STEP_TASKS_PER_NODE'
varies+='|(JOB_)?NODELIST|TASKS_PER_NODE|JOB_CPUS_PER_NODE|JOB_?ID|TASK_PID|.*PORTS?|JOB_(START|END)_TIME|JOB_SLUID|STEP_SLUID)'
varies+='|PYTHONPATH)='
{
  env -u APPTAINER_MOUNT | grep -Ev "$varies" | sort
  grep Cpus_allowed_list /proc/self/status
  ls /proc/self/fd | wc -l
  cat "/run/prolog.$SLURM_JOB_ID.$SLURMD_NODENAME"
} >"seen/$SLURMD_NODENAME.$SLURM_LOCALID"
echo "$SLURM_PROCID $SLURMD_NODENAME"
[[ $SLURMD_NODENAME != "$1" ]] || exit 7
"#;

/// With so narrow a tree, nodes forward the launch to each other.
fn configure_cluster() -> Setup {
    let prolog =
        "#!/bin/sh\necho $CUDA_VISIBLE_DEVICES $SLURM_NODELIST >/run/prolog.$SLURM_JOB_ID.$SLURMD_NODENAME";
    with_gpus("TreeWidth=2\nMessageTimeout=4\nKillWait=2").etc("prolog", prolog)
}

/// srun's options, and the node whose tasks fail.
fn random_line(random: &mut fastrand::Rng) -> (String, String) {
    let count = random.usize(4..=8);
    let nodes = random
        .choose_multiple(1..=8, count)
        .into_iter()
        .sorted()
        .map(|node| format!("n0{node}"))
        .collect_vec();
    let size = match random.u8(..4) {
        0 => format!("-n{}", random.usize(count..=2 * count)),
        1 => format!("-O -n{}", random.usize(count..=4 * count)),
        2 => "--ntasks-per-node=2".into(),
        _ => "-c2".into(),
    };
    let choices: [&[&str]; 5] = [
        &["", "", "-m block", "-m cyclic", "-m cyclic:block"],
        &["", "--gres=gpu:1", "--gpus-per-node=2"],
        &["", "--cpu-bind=cores", "--cpu-bind=none"],
        &["--mpi=none", "--mpi=pmi2"],
        // Slurm refuses or holds up an overcommitted step that is also exclusive.
        &["", if size.starts_with("-O") { "" } else { "--exclusive" }, "--export=PATH"],
    ];
    let options = choices.map(|choice| *random.choice(choice).unwrap()).join(" ");
    let failing = if random.u8(..3) == 0 { random.choice(&nodes).unwrap().clone() } else { "none".into() };
    (format!("-w {} -N{count} {size} {options}", nodes.join(",")), failing)
}

#[test]
fn seeded_steps_give_each_node_the_same_tasks_plain_and_ordered() {
    let (cluster, mut random) = (configure_cluster().keep_name_order().start(), fastrand::Rng::with_seed(1));
    cluster.write("describe", DESCRIBE);
    let mut moved = 0;
    for _ in 0..24 {
        let (line, failing) = random_line(&mut random);
        let pattern = random.choice(["ring", "ring", "grid:*"]).unwrap();
        let [plain, ordered] = [String::new(), format!("--topo-pattern='{pattern}'")].map(|option| {
            let outcome =
                cluster.sh(&format!("rm -rf seen; mkdir seen; srun -Q {line} {option} ./describe {failing}"));
            assert_eq!(outcome.notes(), [""; 0], "{line}");
            (outcome, cluster.sh("find seen -type f -exec grep -H '' {} + | sort").ok())
        });
        let status = if failing == "none" { 0 } else { 7 };
        assert_eq!((plain.0.status, ordered.0.status), (status, status), "{line}: {plain:?}");
        let differing = plain
            .1
            .lines()
            .zip_longest(ordered.1.lines())
            .find(|pair| pair.as_ref().left() != pair.as_ref().right());
        assert_eq!(differing, None, "{line}");
        moved += usize::from(nodes_by_rank(&plain.0.stdout) != nodes_by_rank(&ordered.0.stdout));
    }
    // From 26.05, Slurm itself groups ranks in blocks by leaf.
    assert!(moved >= if release() < (26, 5) { 12 } else { 4 }, "only {moved} steps moved");
}

#[test]
fn a_launch_that_fails_on_one_node_ends_its_step_as_a_plain_one_does() {
    // n03 is the third node in Slurm's list and the second in the plan's. n02 forwards the launch to it.
    let script = r#"slurmd=$(cat /run/slurmd-n03.pid)
        kill $slurmd; while kill -0 $slurmd 2>/dev/null; do sleep 0.1; done
        ! timeout 100 srun -m cyclic $1 sleep 1 2>launch
        for try in {1..1500}; do [[ $(squeue -hs -o %i | grep '[.][0-9]') ]] || break; sleep 0.1; done
        squeue -hs -o %i | grep -c '[.][0-9]' || true
        grep -o 'failed on node n0.' launch | sort -u
        timeout 30 srun -x n03 -N7 -n7 $1 whereami | wc -l"#;
    let try_with = |option| {
        let cluster = configure_cluster().start();
        cluster.write("job", &format!("#!/bin/bash\n{script}"));
        let output = cluster.sh(&format!("salloc -N8 --no-kill ./job {option}")).ok();
        assert_eq!(output, "0\nfailed on node n03\n7\n", "{option}");
    };
    // Side by side, since the other nodes wait a minute for the one that is away.
    thread::scope(|scope| {
        scope.spawn(|| try_with(""));
        try_with("--topo-order");
    });
}

#[test]
fn input_reaches_the_rank_that_it_is_meant_for() {
    let cluster = configure_cluster().start();
    cluster.write(
        "reader",
        "#!/bin/sh
        touch up.$SLURM_PROCID; [ $SLURM_PROCID != $1 ] || head -n 1 | sed s/^/$SLURMD_NODENAME:/ >got
        until [ -s got ]; do sleep 0.1; done",
    );
    cluster.sh("echo direct | srun -N8 -m cyclic --topo-order --input=3 ./reader 3").ok();
    assert_eq!(cluster.read("got"), "n07:direct\n");
    // sattach's filter finds the node in the controller's layout, in which rank 0 is always right.
    for (job, filter, rank, node) in [(2, "", 3, "n07"), (3, "--input-filter=0", 0, "n01")] {
        let attach = format!(
            "rm got up.*; sleep 60 | srun -N8 -m cyclic --topo-order ./reader {rank} &
            until [[ $(ls up.* | wc -l) == 8 ]]; do sleep 0.1; done
            echo attached | timeout 30 sattach {filter} {job}.0"
        );
        cluster.sh(&attach).ok();
        assert_eq!(cluster.read("got"), format!("{node}:attached\n"));
    }
}

#[test]
fn mpi_finds_its_peers_on_demand() {
    let cluster = configure_cluster().start();
    let mpi = cluster.compile_for_srun("mpi-check");
    // Open MPI's own direct modex has a race that fails plain steps too, so a PMIx client replaces it.
    if mpi.ends_with("pmix") {
        cluster.sh("cc -o mpi-check /run/stage/pmix-modex.c $(pkg-config --cflags --libs pmix)").ok();
    }
    for (options, sum) in [("-N6 --topo-order", 15), ("-N4 -n16 -O --topo-pattern=grid:2x8", 120)] {
        let output = cluster.sh(&format!("timeout 100 srun {options} {mpi} ./mpi-check")).ok();
        assert_eq!(by_rank(&output).iter().map(|words| words[1]).unique().join(" "), format!("sum={sum}"));
    }
}

#[test]
fn accounting_names_the_node_that_used_most() {
    let cluster = Cluster::setup()
        .keep_name_order()
        .etc("extra.conf", "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=1")
        .start();
    let task = "import os, time\nheld = b'x' * (200 << 20) if os.environ['SLURMD_NODENAME'] == 'n03' else None\ntime.sleep(60)";
    cluster.write("task.py", task);
    let script = "srun -N8 -m cyclic --topo-order python3 task.py &
        until [[ $(sstat -nP -o MaxRSS 1.0 2>/dev/null) =~ ^2[0-9]{2}([0-9]{3}K|[.0-9]*M) ]]; do sleep 0.2; done
        sstat -nP -o MaxRSSNode,MaxRSSTask 1.0; scancel 1";
    assert_eq!(cluster.sh(script).ok(), "n03|1\n");
}
