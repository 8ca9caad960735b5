//! The files and variables that tasks and scripts get.

use std::collections::BTreeMap;

use test_support::cluster::{Cluster, PLUGIN};
use topo_order_core::hostlist::{Hosts, counts};
use topo_order_core::launch::plan_json;
use topo_order_core::machine::CpuSet;

use crate::ordering::UNEQUAL_NODES;

/// Saves a task's environment, CPUs and files under its name.
const SAVE: &str = r#"#!/bin/bash -e
name=${1:-$SLURM_PROCID}
env >"$name.env"
echo "CPUS=$(whereami | cut -d ' ' -f 3)" >>"$name.env"
[[ -z $TOPO_ORDER_DIR ]] || cp -a "$TOPO_ORDER_DIR" "$name.files""#;

/// Waits until no node has a step's folder.
pub const AWAIT_NO_FOLDERS: &str = "for try in {1..50}; do
    [[ $(srun -N8 --no-topo-order sh -c 'ls /tmp | grep topo_order; true') ]] || exit 0; sleep 0.2; done; exit 1";

fn saved(cluster: &Cluster, name: impl ToString) -> BTreeMap<String, String> {
    let text = cluster.read(&format!("{}.env", name.to_string()));
    text.lines()
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn our_names(variables: &BTreeMap<String, String>) -> Vec<&str> {
    let ours = |name: &&str| {
        ["TOPO_ORDER", "MUSCLE", "SLURM_TOPO_ORDER"].iter().any(|start| name.starts_with(start))
            && *name != "TOPO_ORDER_STORE"
    };
    variables.keys().map(String::as_str).filter(ours).collect()
}

/// For n01 to n04 of `UNEQUAL_NODES`, with a task on each CPU.
#[track_caller]
fn assert_files(cluster: &Cluster, folder: &str) {
    let file = |name| cluster.read(&format!("{folder}/{name}"));
    assert_eq!(file("hosts"), "n01\nn03\nn02\nn04\n");
    assert_eq!(file("hostfile.srun"), "n01\nn01\nn03\nn02\nn04\nn04\n");
    let slots =
        ["0=n01 slot=0", "1=n01 slot=1", "2=n03 slot=0", "3=n02 slot=0", "4=n04 slot=0", "5=n04 slot=1"];
    assert_eq!(file("rankfile"), slots.map(|slot| format!("rank {slot}\n")).concat());
    assert_eq!(file("machinefile.intel"), "n01:2\nn03:1\nn02:1\nn04:2\n");
    assert_eq!(file("machinefile.mpich"), file("machinefile.intel"));
    assert_eq!(file("hostfile.deepspeed"), "n01 slots=2\nn03 slots=1\nn02 slots=1\nn04 slots=2\n");
    let switches = [(1, 1), (3, 1), (2, 2), (4, 2)]
        .map(|(node, switch)| format!("Node n0{node} from switch number {switch}\n"));
    assert_eq!(file("node_switch_list"), switches.concat());
    assert_eq!(plan_json::read(file("plan.json").as_bytes()).unwrap().0.node_of_rank(), [0, 0, 1, 2, 3, 3]);
}

#[track_caller]
fn assert_variables(variables: &BTreeMap<String, String>, node_rank: usize) {
    let cpus: CpuSet = variables["CPUS"].parse().unwrap();
    let mask: u128 = cpus.iter().map(|cpu| 1 << cpu).sum();
    assert_eq!(variables["MUSCLE_BIND_LIST"], cpus.list());
    assert_eq!(variables["MUSCLE_BIND_MASK"], format!("{mask:X}"));
    assert_eq!(variables["TOPO_ORDER_NODE_RANK"], node_rank.to_string());
    assert_eq!(variables["TOPO_ORDER_SWITCH"], format!("leaf{}", node_rank / 2));
    assert_job_variables(variables);
}

#[track_caller]
fn assert_job_variables(variables: &BTreeMap<String, String>) {
    assert_eq!(variables["MUSCLE_THREADS"], "1");
    assert_eq!(variables["MUSCLE_MPI_PROCESSES"], "6");
    assert_eq!(variables["MUSCLE_RANKFILE"], format!("{}/rankfile.hwthreads", variables["TOPO_ORDER_DIR"]));
    assert_eq!(variables["TOPO_ORDER_NODELIST"], "n[01,03,02,04]");
    assert_eq!(variables["TOPO_ORDER_MASTER_ADDR"], "n01");
    assert!(!variables.keys().any(|name| name.starts_with("SLURM_TOPO_ORDER")));
}

#[test]
fn every_task_and_the_script_get_every_file_and_variable() {
    let cluster = Cluster::setup().etc("nodes.conf", UNEQUAL_NODES).start();
    cluster.write("save", SAVE);
    let job = "-w n0[1-4] -n6 --topo-order";
    for command in [
        format!("runuser -u user1 -- srun {job} --cpu-bind=cores ./save"),
        format!("srun {job} --export=PATH --cpu-bind=none ./save"),
        format!("salloc {job} srun ./save"),
    ] {
        cluster.sh(&format!("rm -rf ?.*; {command}")).ok();
        for (rank, node_rank) in [0, 0, 1, 2, 3, 3].into_iter().enumerate() {
            assert_files(&cluster, &format!("{rank}.files"));
            assert_variables(&saved(&cluster, rank), node_rank);
        }
    }
    cluster.batch(job, "./save script").ok();
    assert_files(&cluster, "script.files");
    assert_job_variables(&saved(&cluster, "script"));
    cluster.sh(AWAIT_NO_FOLDERS).ok();
}

#[test]
fn a_script_gets_only_what_is_true_of_the_whole_job() {
    let cluster = Cluster::start();
    let show = "echo $TOPO_ORDER_NODE_RANK$TOPO_ORDER_SWITCH$MUSCLE_BIND_LIST$MUSCLE_BIND_MASK$BASH_ENV $MUSCLE_THREADS";
    assert_eq!(cluster.batch("-N2 -c2 --topo-order", show).ok(), "2\n");
}

#[test]
fn a_users_own_variables_stay() {
    let cluster = Cluster::setup().etc("plugstack.conf", &format!("required {PLUGIN} default=on")).start();
    let show = "sh -c 'echo $MUSCLE_MPI_PROCESSES $MUSCLE_RANKFILE ${TOPO_ORDER_NODE_RANK:-none}'";
    let own = "MUSCLE_MPI_PROCESSES=6 MUSCLE_RANKFILE=mine";
    let steps = format!(
        "{own} srun -N1 -n1 {show}; {own} srun -N1 -n1 --no-topo-order {show}
        {own} srun -N1 -n1 srun --overlap --no-topo-order {show}"
    );
    let expected = "6 mine 0\n6 mine none\n6 mine none\n";
    assert_eq!(cluster.sh(&steps).ok(), expected);
    assert_eq!(cluster.batch("-N2", &steps).ok(), expected);
    assert_eq!(
        cluster.batch("--export=ALL,MUSCLE_MPI_PROCESSES=6,MUSCLE_RANKFILE=mine", show).ok(),
        "6 mine none\n"
    );
}

#[test]
fn what_plan_exported_gives_way_to_an_ordered_step_alone() {
    let cluster = Cluster::start();
    let script = r#"eval "$(topo-order plan --format env)"
        srun -N1 -n1 -w n02 printenv TOPO_ORDER_NODELIST; srun -N1 -n1 -w n02 --topo-order printenv TOPO_ORDER_NODELIST"#;
    assert_eq!(cluster.batch("-w n0[1-4]", script).ok(), "n[01,03,02,04]\nn02\n");
}

#[test]
fn the_users_next_step_removes_the_folder_of_a_killed_slurmstepd() {
    let cluster = Cluster::start();
    cluster.write("wait", "#!/bin/sh\necho $PPID $$ $TOPO_ORDER_DIR >$1; exec sleep 100");
    let script = r#"as() { runuser -u $1 -- srun -w n01 --topo-order "${@:2}"; }
        as user1 ./wait killed & until [[ -s killed ]]; do sleep 0.1; done
        as user1 ./wait alive & until [[ -s alive ]]; do sleep 0.1; done
        read -r stepd task killed <killed; read -r _ _ alive <alive
        kill -9 $stepd $task; scancel 1
        in_n01() { nsenter --mount --target $(cat /run/slurmd-n01.pid) "$@"; }
        as user2 true; in_n01 test -e $killed/hosts
        as user1 true; in_n01 test ! -e $killed -a -e $alive/hosts; scancel 2"#;
    cluster.sh(script).ok();
}

#[test]
fn slurms_own_variables_stay_true() {
    let cluster = Cluster::setup().etc("nodes.conf", UNEQUAL_NODES).start();
    cluster.write("save", SAVE);
    for command in ["srun -N8 -n12 --topo-order", "salloc -N8 -n12 --topo-order srun"] {
        cluster.sh(&format!("rm -rf *.files; {command} ./save")).ok();
        for variables in (0..12).map(|rank| saved(&cluster, rank)) {
            let count_here = |list: &str, per_node: &str| {
                let hosts: Hosts = variables[list].parse().unwrap();
                let here = hosts.iter().position(|host| host == variables["SLURMD_NODENAME"]).unwrap();
                (here, counts::expand(&variables[per_node], 8).unwrap()[here] as usize)
            };
            let tasks = variables["SLURM_GTIDS"].split(',').count();
            let node_id = variables["SLURM_NODEID"].parse().unwrap();
            assert_eq!(variables["SLURM_NODEID"], variables["TOPO_ORDER_NODE_RANK"]);
            assert_eq!(variables["SLURM_STEP_NODELIST"], variables["TOPO_ORDER_NODELIST"]);
            assert_eq!(count_here("SLURM_STEP_NODELIST", "SLURM_STEP_TASKS_PER_NODE"), (node_id, tasks));
            for list in ["SLURM_NODELIST", "SLURM_JOB_NODELIST"] {
                assert_eq!(count_here(list, "SLURM_TASKS_PER_NODE").1, tasks, "{command}: {list}");
                assert_eq!(count_here(list, "SLURM_JOB_CPUS_PER_NODE").1, tasks, "{command}: {list}");
            }
        }
    }
}

#[test]
fn the_rankfile_counts_cores_where_slurm_counts_threads() {
    let nodes = "NodeName=n[01-08] CPUs=8 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2\nPartitionName=all Nodes=ALL Default=YES";
    let cluster = Cluster::setup().etc("nodes.conf", nodes).etc("extra.conf", "TaskPlugin=task/none").start();
    let expected = "rank 0=n01 slot=0-1\nrank 1=n01 slot=2-3\n";
    let job = "-w n01 -n2 --exclusive --topo-dir=kept";
    assert_eq!(
        cluster.sh(&format!("srun {job} sh -c 'cat $TOPO_ORDER_DIR/rankfile'")).ok(),
        expected.repeat(2)
    );
    assert_eq!(cluster.read("kept/1.0/rankfile"), expected);
    assert_eq!(cluster.batch(job, "cat $TOPO_ORDER_DIR/rankfile").ok(), expected);
}

#[test]
fn topo_dir_keeps_each_steps_files() {
    let cluster = Cluster::setup().etc("nodes.conf", UNEQUAL_NODES).start();
    cluster.sh("srun -w n0[1-4] -n6 --topo-dir='kept files' true").ok();
    cluster.batch("-w n0[1-4] -n6 --topo-dir='kept files'", "cd /; srun true").ok();
    for step in ["1.0", "2.batch", "2.0"] {
        assert_files(&cluster, &format!("kept files/{step}"));
    }
}

#[test]
fn the_folder_is_private_and_where_the_admin_wants_it() {
    let cluster =
        Cluster::setup().etc("plugstack.conf", &format!("required {PLUGIN} tmpdir=/dev/shm")).start();
    let shown =
        cluster.sh("runuser -u user1 -- srun --topo-order sh -c 'stat -c \"%U %a %n\" $TOPO_ORDER_DIR'").ok();
    assert!(
        shown.starts_with("user1 700 /dev/shm/topo_order.61001.") && shown.contains("/topo_order.1.0."),
        "{shown}"
    );
    let cluster =
        Cluster::setup().etc("extra.conf", "TmpFS=/run/%n").etc("prepare.sh", "mkdir /run/n0{1..8}").start();
    assert!(
        cluster
            .sh("srun -w n02 --topo-order printenv TOPO_ORDER_DIR")
            .ok()
            .starts_with("/run/n02/topo_order.")
    );
}

#[test]
fn steps_that_are_left_alone_inherit_nothing() {
    let cluster = Cluster::start();
    cluster.write("save", SAVE);
    cluster
        .batch(
            "-N2 --topo-order",
            "srun --no-topo-order ./save; TOPO_ORDER_STEP=leave srun -n1 -N1 ./save own",
        )
        .ok();
    cluster.sh("srun --topo-order srun --overlap --no-topo-order ./save nested").ok();
    for name in ["0", "1", "own", "nested"] {
        assert_eq!(our_names(&saved(&cluster, name)), [""; 0], "{name}");
    }
}

#[test]
fn without_the_option_nothing_changes() {
    let cluster = Cluster::start();
    cluster.write("save", SAVE);
    let requests = || cluster.sh("sdiag | grep -E REQUEST_TOPO || true").ok();
    let before = requests();
    assert_eq!(
        cluster.batch("-N8", "./save script; MUSCLE_BIND_LIST=mine srun ./save; srun ls /tmp").ok(),
        ""
    );
    assert_eq!(our_names(&saved(&cluster, "script")), [""; 0]);
    assert_eq!(our_names(&saved(&cluster, 3)), ["MUSCLE_BIND_LIST"]);
    assert_eq!(requests(), before);
    cluster.sh("srun --topo-order true").ok();
    assert_ne!(requests(), before);
}
