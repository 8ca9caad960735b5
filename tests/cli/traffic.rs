//! `topo-order traffic`

use std::path::Path;

use itertools::Itertools;
use test_support::{Outcome, Scratch, manual};
use topo_order_core::placement::Pattern;
use topo_order_core::recording::{Invocation, Recording, Workload};

use crate::report::{parse, run_script, shown};

const LIST: &str = "source,target,bytes\n0,1,500\n1,0,100\n1,2,30\n";
const AS_MARKET: &str = "3 3 3\n1 2 500\n2 1 100\n2 3 30\n";

/// A list of the traffic of a pattern, with so many bytes each way for a weight of 1.
fn list_of(spec: &str, ranks: u32, bytes: u64) -> String {
    let traffic = Pattern::load(spec).unwrap().among(ranks as usize, &(0..ranks).collect_vec()).unwrap();
    let rows = traffic
        .flows()
        .iter()
        .map(|(one, other, weight)| format!("{one},{other},{0}\n{other},{one},{0}\n", weight * bytes));
    format!("source,target,bytes\n{}", rows.format(""))
}

/// Stores a run of `./app <ARGUMENT>` in which the first of two ranks sent so many bytes.
fn store_run(scratch: &Scratch, pattern: &str, bytes: u64) {
    let home = |name: &str| (name == "HOME").then(|| scratch.path("").display().to_string());
    let workload = Workload::from_launch(Invocation {
        pattern: &Pattern::load(pattern).unwrap(),
        command: &["./app".into(), "<in\x1b>".into()],
        directory: Path::new("/case"),
        task_count: 2,
        environment: &home,
    });
    let recording = Recording::new(workload, None, true, &home).unwrap();
    let topo_order_core::recording::RecorderConfig { directory, metadata, .. } =
        recording.make_recorder_config(None);
    let directory = directory.display();
    let finished = u32::MAX - 1;
    let records = [(0u32, finished, 1), (0, 1, bytes), (1, finished, 0)]
        .map(|(from, to, bytes)| [&from.to_le_bytes()[..], &to.to_le_bytes(), &bytes.to_le_bytes()].concat());
    scratch
        .write(&format!("{directory}/about"), metadata)
        .write(&format!("{directory}/counts1.2.n1"), records.concat());
    recording.finish(None, None).unwrap();
}

fn traffic(scratch: &Scratch, arguments: &str) -> Outcome {
    Outcome::of(
        scratch.command(&format!("traffic {arguments}")).env("HOME", scratch.path("")),
        LIST.as_bytes(),
    )
}

fn rows(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().join(" ")).collect()
}

#[test]
fn the_manuals_summary_is_what_the_command_prints() {
    let scratch = Scratch::new();
    scratch.write("halo.csv", list_of("torus:4@1x3@5", 12, 2_000_000));
    let summary = run_script(&scratch, &manual::script("docs/traffic.md", "Looking at a matrix"));
    assert_eq!(summary, shown("docs/traffic.md", "Looking at a matrix"));

    run_script(&scratch, &manual::script("docs/traffic.md", "A web page, or a file for other programs"));
    assert!(scratch.read("halo.html").contains("The closest pattern is torus:4@1x3@5"));
    assert_eq!(scratch.run("traffic halo.mtx").ok(), summary.replace("halo.csv", "halo.mtx"));
}

#[test]
fn the_manuals_tables_hold_the_same_matrix() {
    let scratch = Scratch::new();
    let forms = ["A list", "A square table", "Matrix Market"]
        .map(|heading| manual::blocks("docs/traffic.md", heading));
    for form in forms.concat() {
        assert!(scratch.write("m", form).run("traffic m --format mtx").ok().ends_with(AS_MARKET));
    }
}

#[test]
fn the_summary_counts_each_rank_and_pair() {
    let rows = rows(&traffic(&Scratch::new(), "-").ok());
    let totals = "630 bytes pass between 2 pairs of ranks. A rank has 1 to 2 peers.";
    for row in [totals, "1 130 500 2 100%", "0 500 100 1 95%", "2 0 30 1 5%", "0 1 600 95%", "1 2 30 5%"] {
        assert!(rows.contains(&row.into()), "{row} is not in {rows:#?}");
    }
}

#[test]
fn the_pattern_that_it_names_places_as_well_as_the_matrix() {
    let scratch = Scratch::new();
    let summary = scratch.write("m.csv", list_of("torus:8@7x4@2x2@1", 64, 1)).run("traffic m.csv").ok();
    let named = summary.split_whitespace().find(|word| word.starts_with("torus:")).unwrap();
    let score = |pattern| {
        let report = scratch
            .run(&format!("plan --topology flat --nodelist n[1-8] --tasks-per-node 8 --pattern {pattern}"));
        report.ok().lines().nth(1).unwrap().to_owned()
    };
    assert_eq!(score(named), "The plan has 57% fewer hop-bytes than Slurm's order.");
    assert_eq!(score(named), score("traffic:m.csv"));
}

#[test]
fn a_large_matrix_fits_a_terminal_and_a_small_page() {
    let scratch = Scratch::new();
    scratch.write("m.csv", list_of("grid:100x101", 10_100, 1));
    let text = scratch.run("traffic m.csv").ok();
    assert!(
        text.contains("The closest pattern is grid:100x101 ") && text.contains("A cell is 316 ranks wide."),
        "{text}"
    );
    assert!(text.lines().count() <= 60 && text.lines().all(|line| line.chars().count() <= 80), "{text}");
    assert!(scratch.run("traffic m.csv --format html").ok().len() < 200_000);
}

#[test]
fn the_page_has_a_cell_for_each_flow_and_keeps_names_as_text() {
    let page = Scratch::new().write("<i>&.csv", LIST).run("traffic '<i>&.csv' --format html").ok();
    assert!(
        ["src=", "href=", "url(", "<script", "http", "<i>"].iter().all(|outside| !page.contains(outside))
    );
    let document = parse(&page);
    let titles = document.descendants().filter(|element| element.has_tag_name("title"));
    assert_eq!(
        titles.filter_map(|title| title.text()).collect_vec(),
        [
            "<i>&.csv: 3 ranks",
            "from rank 0, to rank 1: 500 bytes",
            "from rank 1, to rank 0: 100 bytes",
            "from rank 1, to rank 2: 30 bytes"
        ]
    );
}

#[test]
fn silence_and_fractions_are_said() {
    let scratch = Scratch::new();
    scratch.write("silent", "0,0\n0,0").write("fractions", "0,0.25\n0.5,0");
    assert_eq!(scratch.run("traffic silent").ok(), "silent: 2 ranks\nNo rank sends to another.\n");
    assert!(scratch.run("traffic fractions").ok().contains("multiplied by 10^2."));
}

#[test]
fn the_store_is_listed_newest_first() {
    let scratch = Scratch::new();
    assert!(traffic(&scratch, "").ok().contains("0 recordings"));
    for (pattern, bytes) in [("auto", 7), ("auto:water", 1), ("auto:water", 25_000)] {
        store_run(&scratch, pattern, bytes);
    }
    let script =
        format!("export HOME=$PWD\n{}", manual::script("docs/traffic.md", "The recordings of `auto`"));
    let rows = rows(&run_script(&scratch, &script));
    assert!(rows[0].starts_with("2 recordings in "), "{rows:#?}");
    assert!(rows[3].starts_with("water 2 2 25.0k ") && rows[4].starts_with("app-"), "{rows:#?}");
    assert!(rows[3].contains(" /case ./app ") && !rows[3].contains('\x1b'), "{rows:#?}");
    assert!(rows.contains(&"water: 2 ranks".into()), "{rows:#?}");

    let page = traffic(&scratch, "--format html").ok();
    assert_eq!(parse(&page).descendants().filter(|element| element.has_tag_name("tr")).count(), 3);
    traffic(&scratch, "--format mtx").fails_with("needs a file or the name of a recording");
}

#[test]
fn a_name_is_a_file_of_traffic_or_else_the_newest_recording() {
    let scratch = Scratch::new();
    [1, 25].into_iter().for_each(|bytes| store_run(&scratch, "auto:water", bytes));
    let matrix = |name: &str| traffic(&scratch, &format!("{name} --format mtx"));
    assert!(matrix("water").ok().ends_with("1 2 25\n"));
    scratch.write("water", b"\x7fELF");
    assert!(matrix("water").ok().ends_with("1 2 25\n"));
    matrix("./water").fails_with("the formats are Matrix Market");
    scratch.write("water", LIST);
    assert!(matrix("water").ok().ends_with(AS_MARKET) && matrix("traffic:water").ok().ends_with(AS_MARKET));
    assert!(matrix("auto:water").ok().ends_with("1 2 25\n"));
    matrix("ice").fails_with("ice: No such file").fails_with("has no recording named \"ice\"");
}
