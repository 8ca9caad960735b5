//! Where the ranks land.

use test_support::cluster::{Cluster, PLUGIN, release};
use test_support::nodes_by_rank;

pub const BY_SWITCH: &str = "n01 n03 n05 n07 n02 n04 n06 n08";
const BY_NAME: &str = "n01 n02 n03 n04 n05 n06 n07 n08";

/// Nodes of 2, 1, 1, 2, 2, 1, 2 and 1 CPUs.
pub const UNEQUAL_NODES: &str = "NodeName=n[01,04,05,07] CPUs=2\nNodeName=n[02,03,06,08] CPUs=1\n\
                                 PartitionName=all Nodes=ALL Default=YES";

/// Slurm groups ranks by leaf on its own from 26.05, but keeps its node list in name order.
pub fn slurms_order() -> &'static str {
    if release() < (26, 5) { BY_NAME } else { BY_SWITCH }
}

/// Prints each task's `SLURM_NODEID` and node, which shows on any release whether a step was ordered.
pub const NODE_IDS: &str = "sh -c 'echo $SLURM_NODEID $SLURMD_NODENAME'";

#[track_caller]
pub fn assert_untouched(output: &str) {
    assert_eq!(nodes_by_rank(output), BY_NAME);
}

#[track_caller]
pub fn assert_ordered(output: &str) {
    assert_eq!(nodes_by_rank(output), BY_SWITCH);
}

#[test]
fn help_shows_the_options() {
    let cluster = Cluster::start();
    for command in ["srun", "sbatch", "salloc"] {
        let help = cluster.sh(&format!("{command} --help")).ok();
        for option in [
            "--topo-order",
            "--no-topo-order",
            "--topo-pattern=",
            "--topo-topology=",
            "--topo-dir=",
            "--topo-report",
        ] {
            assert!(help.contains(option), "{command} lacks {option}");
        }
        assert!(!help.contains("--topo-order="), "{help}");
    }
}

#[test]
fn ranks_follow_the_switches_with_any_of_sruns_options() {
    let cluster = Cluster::start();
    cluster.write("programs", "0-3 whereami\n* /run/stage/whereami\n");
    assert_eq!(nodes_by_rank(&cluster.sh("srun -N8 whereami").ok()), slurms_order());
    for (options, expected) in [
        ("-N8 whereami", BY_SWITCH),
        ("-N8 -c2 whereami", BY_SWITCH),
        ("-N8 --export=NONE /run/stage/whereami", BY_SWITCH),
        ("-N8 -n8 --multi-prog programs", BY_SWITCH),
        (
            "-w n04,n03,n02,n05 whereami",
            if release() < (26, 11) { "n02 n04 n03 n05" } else { "n03 n05 n02 n04" },
        ),
        ("-w n0[1-4] --ntasks-per-node=2 whereami", "n01 n01 n03 n03 n02 n02 n04 n04"),
        ("-w n0[1-4] -n8 -m cyclic whereami", "n01 n03 n02 n04 n01 n03 n02 n04"),
        ("-N1 -n2 -w n06 whereami", "n06 n06"),
    ] {
        let output = cluster.sh(&format!("srun --topo-order {options}")).ok_in_silence();
        assert_eq!(nodes_by_rank(&output), expected, "{options}");
    }
}

#[test]
fn a_plane_keeps_its_size() {
    let nodes = "NodeName=n[01-08] CPUs=4\nPartitionName=all Nodes=ALL Default=YES";
    let cluster = Cluster::setup().etc("nodes.conf", nodes).etc("extra.conf", "TaskPlugin=task/none").start();
    let output = cluster.sh("srun --topo-order -w n0[1-4] -n16 -m plane=2 whereami").ok();
    assert_eq!(nodes_by_rank(&output), ["n01 n01 n03 n03 n02 n02 n04 n04"; 2].join(" "));
}

#[test]
fn unequal_nodes_keep_their_task_counts() {
    let cluster = Cluster::setup().etc("nodes.conf", UNEQUAL_NODES).etc("extra.conf", "TreeWidth=2").start();
    let placed = |options| nodes_by_rank(&cluster.sh(&format!("srun --topo-order {options} whereami")).ok());
    assert_eq!(placed("-N8 -n12"), "n01 n01 n03 n05 n05 n07 n07 n02 n04 n04 n06 n08");
    assert_eq!(placed("-N8 -n12 -m cyclic"), format!("{BY_SWITCH} n01 n05 n07 n04"));
}

#[test]
fn each_node_keeps_its_cpus_for_a_task() {
    let cluster = Cluster::setup().etc("nodes.conf", UNEQUAL_NODES).start();
    let show = "sh -c 'echo $SLURMD_NODENAME $SLURM_CPUS_ON_NODE $(nproc)' | sort";
    let [plain, ordered] =
        ["", "--topo-order"].map(|option| cluster.sh(&format!("srun -N8 --exclusive {option} {show}")).ok());
    assert_eq!(plain, ordered);
    assert!(plain.starts_with("n01 2 2\nn02 1 1\n"), "{plain}");
}

#[test]
fn the_option_works_inside_and_is_inherited_from_salloc_and_sbatch() {
    let cluster = Cluster::start();
    assert_ordered(&cluster.sh(&format!("salloc -N8 srun --topo-order {NODE_IDS}")).ok());
    assert_ordered(&cluster.sh(&format!("salloc -N8 --topo-order srun {NODE_IDS}")).ok());
    assert_ordered(&cluster.batch("-N8", &format!("srun --topo-order {NODE_IDS}")).ok());
    assert_ordered(&cluster.batch("-N8", &format!("#SBATCH --topo-order\nsrun {NODE_IDS}")).ok());
    assert_ordered(
        &cluster.batch("-N8 --export=NONE --topo-order", &format!("/usr/bin/srun /bin/{NODE_IDS}")).ok(),
    );
}

#[test]
fn on_a_tie_no_rank_moves() {
    let cluster = Cluster::setup().rig("LEAF_SIZES", "2 1 3 2").start();
    let outcome = cluster.sh("srun -N8 -n16 --topo-report whereami");
    assert!(outcome.stderr.contains("already the best"), "{outcome:#?}");
    assert_eq!(nodes_by_rank(&outcome.ok()), nodes_by_rank(&cluster.sh("srun -N8 -n16 whereami").ok()));
}

#[test]
fn subsets_concurrent_and_nested_steps_follow_the_jobs_order() {
    let cluster = Cluster::start();
    let script = "srun -N4 -n4 -w n0[1-4] whereami >first &
        srun -N4 -n4 -w n0[5-8] whereami >second &
        wait
        srun -N1 -n1 srun --overlap -N5 -n5 -w n0[2-6] whereami >nested";
    cluster.batch("-N8 --topo-order", script).ok();
    assert_eq!(nodes_by_rank(&cluster.read("first")), "n01 n03 n02 n04");
    assert_eq!(nodes_by_rank(&cluster.read("second")), "n05 n07 n06 n08");
    assert_eq!(nodes_by_rank(&cluster.read("nested")), "n03 n05 n02 n04 n06");
}

#[test]
fn packed_steps_node_ranges_and_steps_after_a_node_failure_follow_the_jobs_order() {
    let cluster = Cluster::setup().keep_name_order().rig("NODES", 4).start();
    let script = "show() { srun -Q \"$@\" printenv SLURMD_NODENAME | sort -u | xargs; while [[ $(squeue -hs -o %i) =~ \\.[0-9] ]]; do sleep 0.1; done; }
        show -r1 -n2 -m block,pack; show -n4 -m block,pack; show -N1-2 -n2
        scontrol update nodename=n03 state=down reason=test
        for index in 1 2; do show -r$index -N1 -n1; done";
    let output = cluster.batch("-N4 -n8 --no-kill --topo-order", script).ok();
    assert_eq!(output, "n03\nn01 n03\nn01 n03\nn02\nn04\n");
}

#[test]
fn slurm_chooses_the_nodes_of_a_step_that_needs_what_some_lack() {
    let nodes = "NodeName=n0[1-2] CPUs=2 RealMemory=1000\nNodeName=n0[3-4] CPUs=2 RealMemory=500\nPartitionName=all Nodes=ALL Default=YES";
    let setup = Cluster::setup().keep_name_order().rig("NODES", 4).etc("nodes.conf", nodes);
    let cluster = setup.etc("extra.conf", "SelectTypeParameters=CR_Core_Memory").start();
    let step = "srun -N2 -n2 -c2 --mem-per-cpu=400 --immediate=30 whereami";
    assert_eq!(nodes_by_rank(&cluster.batch("-N4 --exclusive --mem=0 --topo-order", step).ok()), "n01 n02");
}

#[test]
fn it_works_for_a_user_who_is_not_root() {
    let cluster = Cluster::start();
    assert_ordered(&cluster.sh(&format!("runuser -u user1 -- srun -N8 --topo-order {NODE_IDS}")).ok());
}

#[test]
fn an_admin_can_make_it_the_default() {
    let cluster = Cluster::setup()
        .keep_name_order()
        .etc("plugstack.conf", &format!("required {PLUGIN} default=on"))
        .start();
    assert_ordered(&cluster.sh(&format!("srun -N8 {NODE_IDS}")).ok());
    assert_untouched(&cluster.sh(&format!("srun -N8 --no-topo-order {NODE_IDS}")).ok());
    let script = format!("test -z \"$TOPO_ORDER_DIR\"; srun {NODE_IDS}");
    assert_untouched(&cluster.batch("-N8 --no-topo-order", &script).ok());
    cluster.sh("srun -m arbitrary -w n02,n01 -n2 whereami").ok_in_silence();
}

#[test]
fn steps_that_cannot_be_ordered_run_with_one_line() {
    let cluster = Cluster::start();
    let cases = [
        ("srun --topo-order -m arbitrary -w n03,n02,n01 -n3 whereami", "arbitrary", "n03 n02 n01"),
        ("srun --topo-order -w n0[1-2] whereami : -w n0[3-4] whereami", "heterogeneous", "n01 n02 n03 n04"),
        (
            "salloc -w n0[1-4] --topo-pattern=grid:4 srun -x n04 -N3 whereami",
            "placing as ring",
            "n01 n03 n02",
        ),
    ];
    for (command, cause, expected) in cases {
        assert_eq!(nodes_by_rank(&cluster.sh(command).ok_saying(cause)), expected, "{command}");
    }
}

#[test]
fn plan_defaults_from_the_allocation() {
    let cluster = Cluster::setup().etc("plugstack.conf", "").start();
    assert_eq!(cluster.batch("-w n0[1-4]", "topo-order plan --format hosts").ok(), "n01\nn03\nn02\nn04\n");
    let in_salloc = r#"salloc -w n0[1-4] -n4 bash -c 'eval "$(topo-order plan --dir "my plan" --format env)"
        echo $TOPO_ORDER_NODELIST; srun -N1 -n1 sh -c "cat \"\$TOPO_ORDER_DIR\"/hosts"'"#;
    assert_eq!(cluster.sh(in_salloc).ok(), "n[01,03,02,04]\nn01\nn03\nn02\nn04\n");
}

#[test]
fn sallocs_command_has_the_jobs_order_and_files() {
    let cluster = Cluster::start();
    let show = "sh -c 'scontrol show hostnames | xargs; xargs <$TOPO_ORDER_DIR/hosts'";
    let output = cluster.sh(&format!("salloc -N8 --topo-order {show}; ls /tmp")).ok_in_silence();
    assert_eq!(output, format!("{BY_SWITCH}\n{BY_SWITCH}\n"));
}

#[test]
fn a_rollout_logs_first_and_then_orders_some_partitions() {
    let nodes =
        "NodeName=n[01-08] CPUs=2\nPartitionName=all Nodes=ALL Default=YES\nPartitionName=test Nodes=ALL";
    let cluster = Cluster::setup().keep_name_order().etc("nodes.conf", nodes).start();
    let configure = |arguments| {
        cluster.sh(&format!("echo required {PLUGIN} {arguments} >/etc/slurm/plugstack.conf")).ok()
    };
    let script = format!("srun {NODE_IDS}; ! srun env | grep -e ^MUSCLE -e TOPO_ORDER_[^S]");

    configure("default=log bind=near");
    assert_untouched(&cluster.batch("-N8", &script).ok_in_silence());
    let log = cluster.sh("grep -o 'topo-order: step=1.0 .*' $LAB/log/n01.log").ok();
    let score = if release() < (26, 11) { 20 } else { 36 };
    assert!(log.ends_with(&format!(" after={score} pattern=ring default=log\n")), "{log}");

    configure("default=on bind=near partitions=test");
    assert_untouched(&cluster.batch("-N8", &script).ok_in_silence());
    assert_untouched(&cluster.sh(&format!("srun -N8 {NODE_IDS}")).ok_in_silence());
    assert_ordered(&cluster.batch("-N8 -p test", &format!("srun {NODE_IDS}")).ok_in_silence());
    let show = "sh -c 'echo $TOPO_ORDER_NODE_RANK ${OMP_NUM_THREADS:+bound}'";
    let output = cluster.sh(&format!("srun -p test {show}; srun -p test --topo-bind=off {show}"));
    assert_eq!(output.ok_in_silence(), "0 bound\n0\n");

    // A job that has started keeps its order.
    let undo = format!("echo required {PLUGIN} >/etc/slurm/plugstack.conf; srun {NODE_IDS}");
    assert_ordered(&cluster.batch("-N8 -p test", &undo).ok_in_silence());
}

#[test]
fn the_library_alone_orders_a_step_and_writes_its_files() {
    let alone = format!("mkdir -p /run/a/b/c/d; cp {PLUGIN} /run/a/b/c/d");
    let cluster = Cluster::setup()
        .etc("prepare.sh", &alone)
        .etc("plugstack.conf", "required /run/a/b/c/d/libtopo_order.so")
        .start();
    let outcome = cluster.batch(
        "-N8 --topo-order",
        &format!("srun --topo-report {NODE_IDS}; test -s $TOPO_ORDER_DIR/rankfile"),
    );
    assert_ordered(&outcome.ok_saying("no full report"));
    let check = cluster.sh("topo-order check");
    assert!(check.status == 1 && check.stdout.matches("is not installed with").count() == 2, "{check:#?}");
}
