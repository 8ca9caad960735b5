//! `topo-order audit` on saved listings.

use itertools::Itertools;
use serde_json::{Value, json};
use test_support::{Outcome, Scratch, manual};

/// Two spines whose leaves alternate by name, and small leaves for the GPUs.
const TOPOLOGY: &str = "\
SwitchName=leaf0 Nodes=n[01-02,09-10]\nSwitchName=leaf1 Nodes=n[03-04,11-12]
SwitchName=leaf2 Nodes=n[05-06,13-14]\nSwitchName=leaf3 Nodes=n[07-08,15-16]
SwitchName=gpu0 Nodes=g[1,3]\nSwitchName=gpu1 Nodes=g[2,4]
SwitchName=spine0 Switches=leaf[0,2]\nSwitchName=spine1 Switches=leaf[1,3]\nSwitchName=spine2 Switches=gpu[0-1]
SwitchName=core Switches=spine[0-2]";
const JOBS: &str = "\
JobID|User|Partition|Start|ElapsedRaw|NodeList
101|ann|cpu|2026-05-01T08:00:00|36000|n[01-16]
102|bob|cpu|2026-05-02T08:00:00|72000|n[01-02,09-10]
103_1|ann|cpu|2026-05-03T08:00:00|18000|n[01,03,05,07]
103_2|ann|cpu|2026-05-03T08:00:00|144000|n12
104|cyd|gpu|2026-05-04T08:00:00|90000|g[1-4]
105+0|bob|cpu|2026-05-05T08:00:00|3600|n[01-04]
105+1|bob|gpu|2026-05-05T08:00:00|3600|g1
106|bob|cpu|2026-05-06T08:00:00|7200|n[15-18]
107|cyd|gpu|None|0|None assigned
";

fn site() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("topology.conf", TOPOLOGY).write("jobs.txt", JOBS);
    scratch
}

fn audit(scratch: &Scratch, options: &str) -> Outcome {
    scratch.run(&format!("audit --topology topology.conf {options}"))
}

fn findings(scratch: &Scratch, options: &str) -> Value {
    serde_json::from_str(&audit(scratch, &format!("--format json {options}")).ok()).unwrap()
}

#[test]
fn the_manual_shows_what_it_prints() {
    let example = manual::blocks("docs/audit.md", "Reading the report").remove(0);
    let (command, printed) = example.split_once('\n').unwrap();
    assert_eq!(site().run(command.strip_prefix("$ topo-order ").unwrap()).ok_in_silence(), printed);
}

#[test]
fn figures_are_weighted_by_node_hours() {
    let findings = findings(&site(), "jobs.txt");
    // Job 101 has 160 node-hours on 4 leaves, 102 has 80 on 1, 103_1 has 20 on 4, and 103_2 has 40 on 1.
    let gain = |before: f64, after: f64| 1.0 - after / before;
    let six_digits = |number: f64| (number * 1e6).round() / 1e6;
    let cpu = json!({
        "name": "cpu", "jobs": 4, "node_hours": 300.0, "leaves": 2.8, "fewest_leaves": 2.6,
        "changed_jobs": 2, "changed_node_hours": 180.0,
        "gain": six_digits((160.0 * gain(64.0, 44.0) + 20.0 * gain(24.0, 20.0)) / 180.0),
        "grouped_changed_jobs": 2, "grouped_changed_node_hours": 180.0,
        "grouped_gain": six_digits((160.0 * gain(48.0, 44.0) + 20.0 * gain(24.0, 20.0)) / 180.0),
    });
    assert_eq!(findings["partitions"][0], cpu);
    // Its four nodes would fit one leaf of the other partition, but not of its own.
    let gpu = &findings["partitions"][1];
    assert_eq!((&gpu["fewest_leaves"], &gpu["grouped_changed_jobs"]), (&json!(2.0), &json!(0)));
    let names =
        |section: &str| findings[section].as_array().unwrap().iter().map(|row| &row["name"]).join(" ");
    assert_eq!(names("sizes"), r#""1" "3-4" "9-16""#);
    assert_eq!(names("top_jobs"), r#""101" "104" "103_1""#);
}

#[test]
fn each_jobs_scores_are_those_of_plan() {
    let scratch = site();
    for job in findings(&scratch, "jobs.txt")["top_jobs"].as_array().unwrap() {
        let options = format!("--nodelist {} --tasks-per-node 4 --format json", job["nodelist"]);
        let plan: Value =
            serde_json::from_str(&scratch.run(&format!("plan --topology topology.conf {options}")).ok())
                .unwrap();
        assert_eq!(plan["score"], json!({"before": job["hop_bytes"], "after": job["ordered_hop_bytes"]}));
    }
    assert_eq!(findings(&scratch, "jobs.txt --top 1")["top_jobs"].as_array().unwrap().len(), 1);
}

#[test]
fn what_is_left_out_is_counted_and_named() {
    let scratch = site();
    scratch.write(
        "june.txt",
        "JobID|Start|End|NodeList\n101|2026-05-01T08:00:00|2026-05-01T18:00:00|n[01-16]\n108|1|Unknown|n01",
    );
    let both = findings(&scratch, "jobs.txt june.txt");
    assert_eq!(both["total"], findings(&scratch, "jobs.txt")["total"]);
    let note = |name, jobs, hours, ids| json!({"name": name, "jobs": jobs, "node_hours": hours, "ids": ids});
    let notes = [
        note("array_tasks", 2, 60.0, "103"),
        note("heterogeneous", 2, 5.0, "105"),
        note("on_gone_nodes", 1, 8.0, "106"),
        note("never_ran", 1, 0.0, "107"),
        note("no_run_time", 1, 0.0, "108"),
        note("repeated", 1, 0.0, "101"),
        json!({"name": "gone_nodes", "nodes": 2, "nodelist": "n[17-18]"}),
    ];
    assert_eq!(both["notes"], json!(notes));
}

#[test]
fn the_best_of_many_jobs_and_users_are_shown() {
    let scratch = site();
    let job = |id: u32| format!("{id}|user{}|{}|n[01-16]\n", id % 40, id * 7 % 1000);
    scratch.write("many.txt", "JobID|User|ElapsedRaw|NodeList\n".to_owned() + &(0..1000).map(job).join(""));
    let top = findings(&scratch, "many.txt --top 3")["top_jobs"].clone();
    assert_eq!(top.as_array().unwrap().iter().map(|job| &job["name"]).collect_vec(), ["857", "714", "571"]);
    let text = audit(&scratch, "many.txt").ok();
    assert!(text.contains("\n(26 more)   650 ") && !text.contains("\npartition"), "{text}");
}

#[test]
fn names_stay_text_in_every_format() {
    let scratch = site();
    scratch.write("jobs.txt", JOBS.replace("ann", "=1+<b>&\x1b"));
    let report = |format| audit(&scratch, &format!("jobs.txt --format {format}")).ok();
    assert!(report("text").contains("=1+<b>&?"));
    let csv = report("csv");
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().try_collect().unwrap();
    let names = |by| rows.iter().filter(|row| &row[0] == by).map(|row| &row[1]).join(" ");
    assert_eq!((names("user"), names("size")), ("'=1+<b>&\x1b cyd bob".into(), "'1 '3-4 '9-16".into()));
    assert!(report("html").contains("=1+&lt;b&gt;&amp;") && !report("html").contains("<b>"));
}

#[test]
fn the_page_has_two_plots_for_each_table_and_needs_no_other_file() {
    let html = audit(&site(), "jobs.txt --format html").ok();
    assert!(["src=", "href=", "url(", "<script", "http"].iter().all(|outside| !html.contains(outside)));
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let page = roxmltree::Document::parse_with_options(&html, options).unwrap();
    let all = |tag: &'static str| page.descendants().filter(move |node| node.has_tag_name(tag));
    assert_eq!((all("svg").count(), all("table").count()), (6, 4));
    let widths =
        all("rect").take(4).map(|bar| bar.attribute("width").unwrap().parse::<f64>().unwrap()).collect_vec();
    assert_eq!(
        widths.iter().map(|width| (300.0 * width / widths[0]).round()).collect_vec(),
        [300.0, 180.0, 100.0, 100.0]
    );
}

#[test]
fn each_partition_is_judged_on_its_own_topology() {
    let scratch = site();
    let yaml = |name, one, other| {
        format!(
            "- topology: {name}\n  cluster_default: {}\n  tree:\n    switches:\n      - switch: a\n        nodes: {one}\n      \
             - switch: b\n        nodes: {other}\n",
            name == "main"
        )
    };
    scratch
        .write("topoconf", yaml("main", "g[1-2]", "g[3-4]") + &yaml("rails", "g[1,3]", "g[2,4]"))
        .write("partition", "PartitionName=cpu Default=YES\nPartitionName=gpu Topology=rails")
        .write("topology", "SwitchName=a Level=0 Nodes=g[1-2]\nSwitchName=b Level=0 Nodes=g[3-4]\n")
        .write("config", "SLURM_VERSION = 25.05.1\n")
        .write("bin/scontrol", "#!/bin/bash\ncat \"${@: -1}\"")
        .write("jobs.txt", "JobID|Partition|ElapsedRaw|NodeList\n1|cpu|60|g[1-4]\n2|gpu|60|g[1-4]");
    let changed = |options| {
        let csv = scratch.run(&format!("audit jobs.txt --format csv {options}")).ok();
        csv.lines().filter_map(|row| row.strip_prefix("job,'")?.get(..1)).join(" ")
    };
    assert_eq!((changed(""), changed("--topology-name rails")), ("2".into(), "1 2".into()));
    for config in ["SLURM_VERSION = 26.05.0\n", "SLURM_VERSION = 25.05.1\nTopologyParam = SwitchAsNodeRank\n"]
    {
        scratch.write("config", config);
        assert_eq!((changed(""), changed("--slurm-release 25.11")), ("".into(), "2".into()));
    }
}

#[test]
fn gains_start_from_the_order_of_the_release() {
    let findings = findings(&site(), "jobs.txt --slurm-release 26.11");
    let scores = findings["top_jobs"].as_array().unwrap().iter().map(|job| &job["hop_bytes"]).join(" ");
    assert_eq!(scores, "48 24");
    assert_eq!(findings["total"]["gain"], findings["total"]["grouped_gain"]);
}

#[test]
fn without_accounting_a_saved_listing_is_suggested() {
    let scratch = site();
    scratch.write("bin/sacct", "#!/bin/sh\necho Slurm accounting storage is disabled >&2; exit 1");
    audit(&scratch, "--slurm-release 24.11").fails_with("sacct failed").fails_with("topo-order audit FILE");
}

#[test]
fn mistakes_are_named_with_their_place() {
    let scratch = site();
    let refuses = |rows: &str, cause| {
        scratch.write("bad.txt", format!("JobID|Cluster|ElapsedRaw|NodeList\n1|a|5|n01\n{rows}"));
        assert_eq!(audit(&scratch, "bad.txt").fails_with("bad.txt: line 3: ").fails_with(cause).stdout, "");
    };
    refuses("2|b|5|n01", "save one cluster's jobs");
    refuses("2|a|5|n[03-01]", "is descending");
    refuses("2|a|5|n[01-04],n03", "n03 is listed twice");
    refuses("2|a|5|n[1-9999999999]", "more than 2000000 names");
    audit(&scratch, "absent.txt").fails_with("absent.txt: No such file");
    audit(&scratch, "jobs.txt --since now").fails_with("cannot be used with");
    scratch.run("audit --topology flat jobs.txt").fails_with("the topology has no switches");
    let empty =
        Outcome::of(&mut scratch.command("audit --topology topology.conf -"), b"JobID|Elapsed|NodeList\n");
    assert!(empty.ok().contains("No job could be replayed."));
}

#[test]
fn a_terminal_shows_progress() {
    let scratch = site();
    scratch.write("bin/sacct", "#!/bin/sh\nsleep 1; cat jobs.txt");
    let command = shlex::try_join([
        test_support::get_artifact("topo-order").to_str().unwrap(),
        "audit",
        "--slurm-release=24.11",
        "--topology",
        "topology.conf",
    ])
    .unwrap();
    let mut script = std::process::Command::new("script");
    script.args(["--quiet", "--return", "--command", &command, "/dev/null"]).current_dir(scratch.path(""));
    script.env("TERM", "xterm").env("PATH", format!("{}:/usr/bin:/bin", scratch.path("bin").display()));
    let screen = Outcome::of(&mut script, b"").ok();
    assert!(screen.contains(" 0 B replayed") && screen.contains("5 jobs replayed"), "{screen}");
}
