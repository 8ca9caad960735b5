//! Which steps `--topo-bind` reaches, on every release. tests/vm.rs checks the CPUs and devices.

use itertools::Itertools;
use test_support::by_rank;
use test_support::cluster::{Cluster, PLUGIN, release};

use crate::sites::wrap_for_configless_login;

/// Only a task that topo-order has bound has this variable.
const SHOW: &str = "bound OMP_NUM_THREADS";

fn which_are_bound(output: &str) -> Vec<bool> {
    by_rank(output).iter().map(|words| words[1] != "-").collect()
}

#[test]
fn a_nodes_tasks_get_cpus_of_their_own_and_are_told_which() {
    let cluster = Cluster::start();
    for options in ["--topo-bind", "--no-topo-order --topo-bind=own --export=NONE"] {
        let line = format!("srun -N1 -n2 {options} /run/stage/bound MUSCLE_BIND_LIST OMP_NUM_THREADS");
        let output = cluster.sh(&line).ok_in_silence();
        let tasks = by_rank(&output);
        assert!(tasks.iter().map(|words| words[0]).all_unique(), "{output}");
        assert!(
            tasks.iter().all(|words| words[0].replace('-', ",") == words[1] && words[2] == "1"),
            "{output}"
        );
    }
    cluster.sh("srun --topo-bind=far true").fails_with("use near or own");
    let crowded =
        cluster.sh(&format!("srun -N2 -n40 -O --topo-bind {SHOW}")).ok_saying("20 tasks need 20 CPUs");
    assert_eq!(which_are_bound(&crowded), [false; 40]);
}

#[test]
fn a_step_without_a_plan_is_bound_too() {
    // An asynchronous step needs a step manager.
    let has_async = release() >= (26, 5);
    let conf = if has_async { "PrologFlags=Contain\nSlurmctldParameters=enable_stepmgr" } else { "" };
    let cluster = Cluster::setup().etc("extra.conf", conf).start();
    for line in [
        format!("srun --topo-bind -m arbitrary -w n03,n02 -n2 {SHOW}"),
        format!("srun --topo-bind -w n01 {SHOW} : -w n02 {SHOW}"),
    ] {
        let output = cluster.sh(&line).ok_saying("ranks stay in Slurm's order");
        assert_eq!(which_are_bound(&output), [true; 2], "{line}");
    }
    if has_async {
        let script = format!(
            "srun --async -o late -e errors {SHOW} >/dev/null; until grep -qs '^0 ' late; do sleep 0.1; done; grep '^0 ' late"
        );
        let output = cluster.batch("-N1 -n1 --stepmgr --topo-bind", &script).ok();
        assert!(which_are_bound(&output) == [true], "{output}");
    }
}

#[test]
fn a_jobs_option_binds_its_steps_but_not_its_script_or_mpiruns_daemons() {
    let cluster = Cluster::start();
    for (script, expected) in [
        (format!("srun {SHOW}"), &[true; 2][..]),
        (format!("srun --no-topo-order {SHOW}"), &[false; 2]),
        (format!("srun -N1 -n1 srun --overlap -N1 -n1 --no-topo-order {SHOW}"), &[false]),
        (format!("mpirun.openmpi {SHOW}"), &[false; 2]),
        (SHOW.into(), &[false]),
    ] {
        let output = cluster.batch("-N2 --ntasks-per-node=1 --topo-bind", &script).ok();
        assert_eq!(which_are_bound(&output), expected, "{script}");
    }
}

#[test]
fn the_admins_default_binds_ordered_steps_over_slurms_own_default() {
    let cluster = Cluster::setup()
        .etc("plugstack.conf", &format!("required {PLUGIN} bind=near"))
        .etc("extra.conf", "TaskPluginParam=sockets")
        .start();
    for (options, is_bound) in [("--topo-order", true), ("", false), ("--topo-order --cpu-bind=none", false)]
    {
        let output = cluster.sh(&format!("srun -N1 -n2 {options} {SHOW}")).ok_in_silence();
        assert_eq!(which_are_bound(&output), [is_bound; 2], "{options}");
    }
}

#[test]
fn where_finds_the_ranks_of_each_launcher_without_the_plugin() {
    let cluster = Cluster::setup().etc("plugstack.conf", "").start();
    for launcher in ["srun --cpu-bind=none", "mpirun.openmpi --bind-to none", "mpiexec.mpich"] {
        let output = cluster.batch("-w n01,n02 -n4", &format!("{launcher} topo-order where")).ok_in_silence();
        assert_eq!(output.lines().count(), 4, "{output}");
        for (rank, line) in output.lines().sorted().enumerate() {
            assert!(line.starts_with(&format!("rank {rank}  node n0{}", rank / 2 + 1)), "{output}");
            assert!(line.ends_with(&format!("! shares a core with rank {}", rank ^ 1)), "{output}");
            assert!(!launcher.starts_with("srun") || line.contains(&format!("switch leaf{}", rank / 2)));
        }
    }
}

#[test]
fn child_processes_of_an_openmp_program_inherit_all_of_the_tasks_cpus() {
    let cluster = Cluster::setup().rig("NODES", 2).start();
    cluster.write("parent.py", "import ctypes, os\nctypes.CDLL('libgomp.so.1')\nos.system('bound')");
    assert_eq!(cluster.sh("srun -n1 -c2 --topo-bind python3 parent.py").ok_in_silence(), "0 0-1\n");
}

#[test]
fn options_that_imply_a_cpu_binding_do_not_turn_binding_off() {
    let cluster = Cluster::setup().rig("NODES", 2).start();
    let output =
        cluster.sh(&format!("srun -N1 -n2 --ntasks-per-socket=1 --topo-bind {SHOW}")).ok_in_silence();
    assert_eq!(which_are_bound(&output), [true; 2]);
}

#[test]
fn rankfile_has_the_jobs_own_cores_on_shared_and_unlike_nodes() {
    let nodes = "NodeName=n0[1-2] CPUs=2\nNodeName=n03 Sockets=1 CoresPerSocket=3 ThreadsPerCore=2
PartitionName=all Nodes=ALL Default=YES";
    let setup = Cluster::setup().rig("NODES", 3).etc("nodes.conf", nodes);
    let cluster = setup.rig("CONFIGLESS", 1).etc("extra.conf", "TaskPlugin=task/none").start();
    cluster.sh("salloc -Q --no-shell -w n0[2-3] -N2 -n2").ok();
    let script = "cat $TOPO_ORDER_DIR/rankfile{,.hwthreads}; srun sh -c '[ $SLURM_PROCID != 0 ] || cat $TOPO_ORDER_DIR/rankfile'";
    let output = cluster.batch("-N3 --ntasks-per-node=1 --topo-order", script).ok();
    let slots = output.lines().map(|line| line.split_once('=').unwrap().1).collect_vec();
    // The order of the nodes depends on Slurm's release.
    let slots = slots.chunks(3).flat_map(|file| file.iter().sorted()).join(", ");
    let cores = "n01 slot=0, n02 slot=1, n03 slot=1";
    assert_eq!(slots, format!("{cores}, n01 slot=0, n02 slot=1, n03 slot=2-3, {cores}"));

    for command in [
        "salloc -Q -N3 --ntasks-per-node=1 topo-order plan --format openmpi",
        "srun -Q -N3 --ntasks-per-node=1 --topo-dir=kept true; cat kept/*/rankfile",
        "srun -Q -N3 --ntasks-per-node=1 --topo-order sh -c '[ $SLURM_PROCID != 0 ] || cat $TOPO_ORDER_DIR/rankfile'",
    ] {
        for script in [command, &wrap_for_configless_login(&format!("rm -rf kept; {command}"))] {
            let output = cluster.sh(script).ok_in_silence();
            let slots = output.lines().map(|line| line.split_once('=').unwrap().1);
            assert_eq!(slots.sorted().join(", "), cores, "{script}");
        }
    }
    let narrowed = "SLURM_JOB_NODELIST=n02 SLURM_JOB_CPUS_PER_NODE=1 SLURM_TASKS_PER_NODE=1";
    let command =
        format!("salloc -Q -N3 --ntasks-per-node=1 env {narrowed} topo-order plan --format openmpi");
    assert_eq!(cluster.sh(&command).ok_in_silence(), "rank 0=n02 slot=1\n");
}
