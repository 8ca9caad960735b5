//! `topo-order plan`

use std::process::Command;

use test_support::{Outcome, Scratch};

const PLAN: &str = "plan --topology topology.conf";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "topology.conf",
        "SwitchName=a Nodes=n1,n3\nSwitchName=b Nodes=n2,n4\nSwitchName=top Switches=a,b\n",
    );
    scratch
}

#[test]
fn each_format_prints_what_its_file_holds() {
    let scratch = scratch();
    let job = "--nodelist n[1-4] --tasks-per-node 2,1,1,1 --cpus-per-node '9(x2),4,1'";
    for (format, file, expected) in [
        ("hosts", "hosts", "n1\nn3\nn2\nn4\n"),
        ("srun", "hostfile.srun", "n1\nn1\nn3\nn2\nn4\n"),
        (
            "openmpi",
            "rankfile",
            "rank 0=n1 slot=0-3\nrank 1=n1 slot=4-7\nrank 2=n3 slot=0-3\nrank 3=n2 slot=0-8\nrank 4=n4 slot=0\n",
        ),
        ("intelmpi", "machinefile.intel", "n1:2\nn3:1\nn2:1\nn4:1\n"),
        ("mpich", "machinefile.mpich", "n1:2\nn3:1\nn2:1\nn4:1\n"),
        ("deepspeed", "hostfile.deepspeed", "n1 slots=2\nn3 slots=1\nn2 slots=1\nn4 slots=1\n"),
        (
            "switches",
            "node_switch_list",
            "Node n1 from switch number 1\nNode n3 from switch number 1\n\
            Node n2 from switch number 2\nNode n4 from switch number 2\n",
        ),
    ] {
        assert_eq!(
            scratch.run(&format!("{PLAN} {job} --format {format} --dir {format}")).ok_in_silence(),
            expected
        );
        assert_eq!(scratch.read(&format!("{format}/{file}")), expected);
    }
    assert_eq!(scratch.run(&format!("{PLAN} {job} --format json")).ok(), scratch.read("hosts/plan.json"));
}

#[test]
fn srun_options_choose_the_nodes_and_their_task_counts() {
    let scratch = scratch();
    let plan = |options: &str| scratch.run(&format!("{PLAN} --format mpich {options}"));
    assert_eq!(plan("-N3 --ntasks-per-node 2").ok_in_silence(), "n1:2\nn2:2\nn3:2\n");
    assert_eq!(plan("-N2 -w n[2-4]").ok_in_silence(), "n2:1\nn3:1\n");
    scratch.write("chosen", "n3\nn4\n");
    assert_eq!(plan("-w ./chosen").ok_in_silence(), "n3:1\nn4:1\n");
    assert!(plan("-N5").stderr.contains("--nodes=5 is more than the 4 nodes"));
}

#[test]
fn counts_come_from_a_hostfile_or_the_allocation() {
    let scratch = scratch();
    scratch.write("hostfile", "n2 slots=2\nn1\nn3:1\nn1\n");
    assert_eq!(scratch.run(&format!("{PLAN} --hostfile hostfile --format mpich")).ok(), "n2:2\nn1:2\nn3:1\n");
    let in_job = |options: &str| {
        let mut command = scratch.command(&format!("{PLAN} --format mpich {options}"));
        Outcome::of(command.env("SLURM_JOB_NODELIST", "n[1-4]").env("SLURM_TASKS_PER_NODE", "3,2,1,4"), b"")
            .ok()
    };
    assert_eq!(in_job(""), "n1:3\nn3:1\nn2:2\nn4:4\n");
    assert_eq!(in_job("--nodelist n2,n3"), "n2:2\nn3:1\n");
}

#[test]
fn the_variables_stay_text_in_a_shell() {
    let scratch = scratch();
    let exports =
        scratch.run(&format!("{PLAN} --nodelist n[1-4] --format env --dir \"it's $(here) `now`\"")).ok();
    let show = format!(
        "{exports}printenv TOPO_ORDER_DIR TOPO_ORDER_NODELIST TOPO_ORDER_MASTER_ADDR MUSCLE_MPI_PROCESSES"
    );
    let folder = scratch.path("it's $(here) `now`");
    assert_eq!(
        Outcome::of(Command::new("sh").args(["-c", &show]), b"").ok(),
        format!("{}\nn[1,3,2,4]\nn1\n4\n", folder.display())
    );
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let scratch = scratch();
    for (options, cause) in [
        ("", "give --nodelist, --hostfile or --nodes"),
        ("--nodelist n1,n2,n1", "n1 is listed twice"),
        (
            "--nodelist n[1-2] --tasks-per-node 1,2,3",
            "--tasks-per-node: \"1,2,3\" gives 3 counts for 2 nodes",
        ),
        ("--nodelist n[1-2] --tasks-per-node 1,0", "n2 has no tasks"),
        ("--nodelist n[1-2] --tasks-per-node 4000000000", "more than the limit of 20000000"),
        ("--hostfile absent", "absent: No such file"),
    ] {
        scratch.run(&format!("{PLAN} --dir out {options}")).fails_with(cause);
        assert!(!scratch.path("out").exists());
    }
}

#[test]
fn nodes_that_the_topology_lacks_are_named() {
    assert_eq!(
        scratch().run(&format!("{PLAN} --nodelist n1,x[8-9],n3,n2 --format hosts")).ok_saying("x[8-9]"),
        "n1\nn3\nn2\nx8\nx9\n"
    );
}

#[test]
fn on_a_tie_nothing_moves() {
    let hosts = scratch().run(&format!("{PLAN} --nodelist n[1-3] --format hosts")).ok_in_silence();
    assert_eq!(hosts, "n1\nn2\nn3\n");
}

#[test]
fn without_switches_a_grid_is_tiled_into_the_nodes() {
    let plan = "plan --topology flat --nodelist n[1-4] --tasks-per-node 4 --pattern grid:4x4 --format srun";
    let nodes = Scratch::new().run(plan).ok_in_silence();
    let nodes: Vec<_> = nodes.lines().collect();
    for corner in [0, 2, 8, 10] {
        assert_eq!([1, 4, 5].map(|offset| nodes[corner + offset]), [nodes[corner]; 3], "{nodes:?}");
    }
}

#[test]
fn commands_still_start_after_the_variables_of_a_large_job() {
    let scratch = Scratch::new();
    let plan = "plan --topology flat --nodelist node[00001-12000]-ib --format env --dir plan";
    scratch.write("exports", scratch.run(plan).ok());
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"eval "$(cat exports)"; /usr/bin/printenv MUSCLE_MPI_PROCESSES"#]);
    assert_eq!(Outcome::of(shell.current_dir(scratch.path("")), b"").ok(), "12000\n");
}
