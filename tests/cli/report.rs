//! The report, as text and as a page.

use std::process::Command;

use itertools::Itertools;
use test_support::{Outcome, Scratch, manual, repository};
use topo_order_core::placement::Pattern;

const TWO_LEAVES: &str = "SwitchName=leaf0 Nodes=n[01,03,05,07]\nSwitchName=leaf1 Nodes=n[02,04,06,08]\n\
                          SwitchName=spine Switches=leaf[0-1]";

fn plan(topology: &str, options: &str) -> String {
    Scratch::new().write("t.conf", topology).run(&format!("plan --topology t.conf {options}")).ok()
}

/// Nodes from n0 up, dealt to leaves of 20 below spines of 20.
fn fat_tree(nodes: usize) -> String {
    let leaves = nodes / 20;
    let leaf = |leaf| format!("SwitchName=leaf{leaf} Nodes=n[{}]", (leaf..nodes).step_by(leaves).join(","));
    let spine = |spine| format!("SwitchName=spine{spine} Switches=leaf[{}-{}]", spine * 20, spine * 20 + 19);
    let core = format!("SwitchName=core Switches=spine[0-{}]", leaves / 20 - 1);
    (0..leaves).map(leaf).chain((0..leaves / 20).map(spine)).chain([core]).join("\n")
}

pub fn parse(page: &str) -> roxmltree::Document<'_> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    roxmltree::Document::parse_with_options(page, options).unwrap()
}

/// Runs commands of the manual in `scratch`, and returns what they print.
pub fn run_script(scratch: &Scratch, script: &str) -> String {
    let program = test_support::get_artifact("topo-order");
    let path = format!("{}:/usr/bin:/bin", program.parent().unwrap().display());
    let mut shell = Command::new("bash");
    shell.args(["-ec", script]).current_dir(scratch.path("")).env_clear().env("PATH", path);
    Outcome::of(&mut shell, b"").ok()
}

/// What the first block below `heading` shows its commands to print.
pub fn shown(page: &str, heading: &str) -> String {
    manual::blocks(page, heading)[0].split_inclusive('\n').filter(|line| !line.starts_with("$ ")).collect()
}

#[test]
fn the_manuals_reports_are_what_plan_prints() {
    let scratch = Scratch::new();
    scratch.write("topology.conf", TWO_LEAVES);
    let report = run_script(&scratch, &manual::script("docs/report.md", "The report"));
    assert_eq!(report, shown("docs/report.md", "The report"));
    run_script(&scratch, &manual::script("docs/report.md", "The web page"));
    assert!(scratch.read("report.html").contains("grid:2x16: 32 ranks on 8 nodes"));
}

#[test]
fn plan_takes_a_gpu_count_for_training_patterns() {
    let options = "--nodelist n[01-02] --gpus-per-node 4 --format deepspeed --pattern";
    assert_eq!(plan(TWO_LEAVES, &format!("{options} megatron:tp=2")), "n01 slots=4\nn02 slots=4\n");
    let refused = Scratch::new().run(&format!("plan --topology flat {options} megatron:tp=2,dp=8"));
    refused.fails_with("the pattern has 16 workers, or 8 on a node, and the job has 8 GPUs");
}

#[test]
fn the_help_and_the_manual_page_show_every_kind_of_pattern() {
    let page = std::fs::read_to_string(repository("packaging/spank_topo_order.8")).unwrap();
    for text in [page, Scratch::new().run("plan --help").ok(), Scratch::new().run("run --help").ok()] {
        assert!(text.split_whitespace().join(" ").contains(Pattern::EXAMPLES), "{text}");
    }
}

#[test]
fn the_report_says_when_there_was_nothing_to_gain() {
    for nodes in ["n[01,03,02,04]", "n01", "unknown[1-3]"] {
        let report = plan(TWO_LEAVES, &format!("--nodelist {nodes}"));
        assert!(report.contains("Slurm's order was already the best found."), "{report}");
    }
}

#[test]
fn the_report_fits_a_terminal_at_10000_nodes() {
    let report = plan(&fat_tree(10_000), "--nodelist n[0-9999] --tasks-per-node 8");
    assert!(report.lines().count() <= 45 && report.lines().all(|line| line.len() <= 80), "{report}");
    let rows = report.lines().map(|line| line.split_whitespace().join(" ")).collect_vec();
    for row in [
        "traffic leaving leaf switches 10.0k (12%) 500 (<1%) -95%",
        "traffic leaving level 2 500 (<1%) 25 (<1%) -95%",
        "spine1 400 nodes 160-319,4160-4319,... 3200-6399",
        "21 more 8400 nodes",
    ] {
        assert!(rows.contains(&row.into()), "{row} is not in\n{report}");
    }
}

#[test]
fn the_page_draws_every_link_twice_and_needs_no_other_file() {
    let page = plan(&fat_tree(2000), "--nodelist n[0-1999] --tasks-per-node 2 --format html");
    assert!(["src=", "href=", "url(", "<script", "http"].iter().all(|outside| !page.contains(outside)));
    let document = parse(&page);
    let pictures = document.descendants().filter(|element| element.has_tag_name("svg")).map(|picture| {
        let titles = picture.descendants().filter(|element| element.has_tag_name("title"));
        titles.filter_map(|title| title.text()).collect_vec()
    });
    let [before, after] = pictures.collect_array().unwrap();
    assert_eq!((before.len(), after.len()), (2106, 2106));
    assert!(
        before
            .iter()
            .any(|title| title.starts_with("leaf1\nranks 2-3,202-203,") && title.ends_with("uplink 40"))
    );
    assert!(after.contains(&"leaf1\nranks 40-79\nuplink 2"));
}

#[test]
fn names_stay_text() {
    let scratch = Scratch::new();
    scratch.write("t.conf", "SwitchName=<b>&\u{1b}c Nodes=n[1-2]").write("<i>&.csv", "0,1\n1,0");
    let plan = |format| {
        scratch
            .run(&format!(
                "plan --topology t.conf --nodelist n[1-2] --pattern 'traffic:<i>&.csv' --format {format}"
            ))
            .ok()
    };
    assert!(plan("report").contains("<b>&?c"));
    let page = plan("html");
    assert!(page.contains("traffic:&lt;i&gt;&amp;.csv") && page.contains("&lt;b&gt;&amp;"));
    assert!(!page.contains("<b>") && !page.contains("<i>"));
}

#[test]
fn mpi_limits_the_scattering_and_says_so() {
    let scratch = Scratch::new();
    scratch.write("t.conf", fat_tree(400));
    let plan = |option| {
        scratch.run(&format!("plan --topology t.conf --nodelist n[0-63] --tasks-per-node 64 --pattern grid:16x16x16 --format srun {option}"))
    };
    let (free, limited) = (plan(""), plan("--mpi pmi2"));
    assert_eq!(free.stderr, "");
    assert!(limited.stderr.contains("too scattered for PMI-2"), "{limited:?}");
    assert!(limited.ok().lines().dedup().count() < free.ok().lines().dedup().count());
}

#[test]
fn the_rankfile_counts_cores() {
    let options = "--nodelist n01 --tasks-per-node 2 --cpus-per-node 8 --cpus-per-core 2 --format openmpi";
    assert_eq!(plan(TWO_LEAVES, options), "rank 0=n01 slot=0-1\nrank 1=n01 slot=2-3\n");
}
