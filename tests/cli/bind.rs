//! `topo-order bind`, and `where` without a launcher.

use std::path::Path;

use serde_json::{Value, json};
use test_support::hwloc::Device::{self, DeadInfiniBand, InfiniBand, Nvidia};
use test_support::hwloc::Emulated;
use test_support::{Outcome, Scratch, manual};
use topo_order_core::machine::CpuSet;
use topo_order_core::placement::Pattern;
use topo_order_core::recording::{Invocation, Recording, Workload};

const TWO_PACKAGES: &str = "package:2 numa:1 core:4 pu:2";

fn with_node(second_nic: Device) -> Scratch {
    let node = Emulated::synthetic(TWO_PACKAGES)
        .with(&[(1, &[Nvidia, InfiniBand("mlx5_0")]), (0, &[Nvidia, second_nic])]);
    let scratch = Scratch::new();
    scratch.write("node.xml", node.xml);
    scratch
}

fn json_of(output: String) -> Value {
    serde_json::from_str(&output).unwrap()
}

#[test]
fn the_manuals_examples_print_what_it_shows() {
    let scratch = with_node(InfiniBand("mlx5_1"));
    let eight_numa_nodes = Emulated::synthetic("package:2 numa:4 l3:2 core:8 pu:2");
    scratch.write("epyc.xml", eight_numa_nodes.xml);
    for block in [
        manual::blocks("docs/binding.md", "Try it without a job").remove(0),
        manual::blocks("docs/binding.md", "Nodes without GPUs").remove(0),
    ] {
        let (command, shown) = block.strip_prefix("$ topo-order ").unwrap().split_once('\n').unwrap();
        let outcome = scratch.run(command);
        let printed = outcome.stderr.clone() + &outcome.ok();
        assert!(printed.starts_with(shown.trim_end_matches("...\n")), "{printed}");
    }
}

#[test]
fn json_has_an_object_for_each_task_however_the_file_was_saved() {
    let scratch = with_node(InfiniBand("mlx5_1"));
    let xml = scratch.read("node.xml");
    let expected = json!([
        {"task": 0, "cpus": "8-11", "numa": "1", "gpus": [0], "nics": ["mlx5_0"]},
        {"task": 1, "cpus": "0-3", "numa": "0", "gpus": [1], "nics": ["mlx5_1"]},
    ]);
    for saved in [
        format!("\u{feff}{}", xml.replace('\n', "\r\n")),
        format!("hwloc: a warning\n{xml}user@n01:~$ \n"),
        xml,
    ] {
        let mut command = scratch.command("bind --machine - --tasks 2 --threads 2 --format json");
        assert_eq!(json_of(Outcome::of(&mut command, saved.as_bytes()).ok_in_silence()), expected);
    }
}

#[test]
fn own_never_names_a_port_that_was_down() {
    let scratch = with_node(DeadInfiniBand("mlx5_1"));
    let output = scratch.run("bind --machine node.xml --tasks 2 --bind own --format env").ok_in_silence();
    assert_eq!(output.matches("UCX_NET_DEVICES=mlx5_0:1").count(), 2, "{output}");
    scratch.run("bind --machine node.xml --tasks 2").ok_saying("down when the file was made: mlx5_1");
}

#[test]
fn patterns_that_a_job_does_not_follow_inside_a_node_leave_the_tasks_in_order() {
    let scratch = Scratch::new();
    scratch.write("node.xml", Emulated::synthetic("package:2 numa:4 core:8 pu:1").xml);
    let bind = |pattern| {
        let mut command = scratch.command(&format!("bind --machine node.xml --tasks 64 --pattern {pattern}"));
        Outcome::of(command.env("TOPO_ORDER_STORE", scratch.path("store")), b"")
    };
    let in_order = bind("ring").ok_in_silence();
    assert_eq!(bind("groups:dp=8,tp=8").ok_saying("leaves the tasks of a node in order"), in_order);
    let unlearned = bind("auto:new");
    assert!(unlearned.stderr.contains("auto:new has no recorded run"), "{unlearned:?}");
    assert_eq!(unlearned.ok(), in_order);
}

#[test]
fn auto_follows_the_recorded_run_of_its_name() {
    let scratch = Scratch::new();
    scratch.write("node.xml", Emulated::synthetic(TWO_PACKAGES).xml);
    let home = |name: &str| (name == "HOME").then(|| scratch.path("").display().to_string());
    let workload = Workload::from_launch(Invocation {
        pattern: &Pattern::load("auto:water").unwrap(),
        command: &["./app".into()],
        directory: Path::new("/case"),
        task_count: 4,
        environment: &home,
    });
    let recording = Recording::new(workload, None, true, &home).unwrap();
    let topo_order_core::recording::RecorderConfig { directory, metadata, .. } =
        recording.make_recorder_config(None);
    let directory = directory.display();
    // Ranks 0 and 1 send 50 bytes to ranks 2 and 3. A count has two words.
    let finished = u32::MAX - 1;
    let records = (0..4).map(|rank| [rank, finished, 0, 0]).chain([[0, 2, 50, 0], [1, 3, 50, 0]]);
    let records: Vec<_> = records.flatten().flat_map(u32::to_le_bytes).collect();
    scratch
        .write(&format!("{directory}/about"), metadata)
        .write(&format!("{directory}/counts1.4.n1"), records);
    recording.finish(None, None).unwrap();
    let mut command = scratch.command("bind --machine node.xml --tasks 4 --pattern auto:water");
    Outcome::of(command.env("HOME", scratch.path("")), b"").ok_saying("between NUMA nodes 100 -> 0");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let scratch = with_node(InfiniBand("mlx5_1"));
    scratch.write("cut.xml", &scratch.read("node.xml")[..900]).write("text", "Machine (64GB total)");
    for (options, cause) in [
        ("--machine node.xml --tasks 17", "only 16 are"),
        ("--machine node.xml --tasks 0", "--tasks"),
        ("--machine node.xml --tasks 4 --pattern grid:3x3", "--pattern"),
        ("--machine missing.xml --tasks 1", "missing.xml"),
        ("--machine cut.xml --tasks 1", "cut.xml"),
        ("--machine text --tasks 1", "lstopo"),
    ] {
        assert_eq!(scratch.run(&format!("bind {options}")).fails_with(cause).stdout, "");
    }
}

#[test]
fn without_a_file_or_a_launcher_both_commands_tell_of_this_process() {
    let (scratch, own) = (Scratch::new(), CpuSet::allowed().unwrap().to_string());
    assert_eq!(json_of(scratch.run("bind --tasks 1 --format json").ok())[0]["cpus"], own);
    let seen = json_of(scratch.run("where --format json").ok());
    assert_eq!((&seen["rank"], &seen["cpus"]), (&json!(0), &json!(own)));
}

#[test]
fn excluded_nics_are_never_chosen_and_an_unknown_name_is_reported() {
    let scratch = with_node(InfiniBand("mlx5_1"));
    let bind = |names| scratch.run(&format!("bind --machine node.xml --tasks 2 --exclude-nics {names}"));
    assert_eq!(bind("mlx5_0").ok_in_silence().matches("mlx5_1").count(), 2);
    assert!(!bind("mlx5_0:1,mlx5_1,mlx5_9").ok_saying("\"mlx5_9\" is not a NIC").contains("mlx5"));
}
