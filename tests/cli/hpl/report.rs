use itertools::Itertools;
use roxmltree::{Document, ParsingOptions};
use test_support::{Outcome, Scratch, public_data};

use super::{SWEEP, leave_log, leave_pass, planned, reported, set_queue, solve};

const TIMED_OUT: &str = "error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***\n";

#[test]
fn cases_are_ranked_and_the_best_input_is_named() {
    let scratch = planned();
    for (nb, gflops) in [(100, 40.0), (120, 100.0), (160, 9.5)] {
        leave_pass(&scratch, nb, "1/ring", gflops);
    }
    let expected = "\
#  nodes      N   NB  P  Q  variant   order  Gflop/s  seconds  of peak  residual  result
1      2  14400  120  2  2  WR00R2L4  ring    100.00    20.00    50.0%    4.0e-3  passed
2      2  14400  100  2  2  WR00R2L4  ring     40.00    20.00    20.0%    4.0e-3  passed
3      2  14400  160  2  2  WR00R2L4  ring     9.500    20.00     4.8%    4.0e-3  passed
       2  14400  200  2  2                                                        not run

3 passed, 1 not run
Best: 100.00 Gflop/s with N 14400, NB 120 on 2 x 2, in ring order
Best HPL.dat: test_runs/2_nodes_4_cores_tests/NB120_N14400_P2_Q2/HPL.dat
Best log: test_runs/2_nodes_4_cores_tests/output/NB120_N14400_P2_Q2.1/ring.log
";
    assert_eq!(scratch.run("hpl report --peak 0.2T").ok(), expected);
    assert_eq!(scratch.run(&format!("hpl report {SWEEP} --node-peak 100")).ok(), expected);
    assert!(scratch.run("hpl report --peak 50").stderr.contains("above the peak"));
}

#[test]
fn a_faster_case_that_went_wrong_never_wins() {
    let fast = solve(14400, 100, 900.0, "PASSED");
    let own_error = "HPL ERROR from process # 0, on line 419 of function HPL_pdinfo:\n>>> Need 4 <<<\n";
    for (output, status, verdict) in [
        (&*solve(14400, 100, 900.0, "FAILED"), Some(0), "failed residual"),
        (&(solve(14400, 100, 1.0, "FAILED") + &fast), Some(0), "failed residual"),
        (&solve(3520, 100, 900.0, "PASSED"), Some(0), "wrong problem solved N 3520, NB 100 on 2 x 2"),
        (&solve(14400, 80, 900.0, "PASSED"), Some(0), "wrong problem solved N 14400, NB 80 on 2 x 2"),
        (&fast.replace(" 2 2 ", " 1 4 "), Some(0), "wrong problem solved N 14400, NB 100 on 1 x 4"),
        (&solve(14400, 100, 900.0, ""), Some(0), "unchecked"),
        (&(fast.clone() + TIMED_OUT), None, "killed time limit"),
        ("srun: error: n1: task 0: Out Of Memory\n", Some(1), "killed out of memory"),
        (&fast, None, "killed"),
        (&fast, Some(137), "killed"),
        (&fast, Some(139), "crashed exit status 139: see the log"),
        (own_error, Some(143), "crashed exit status 143: Need 4"),
        ("xhpl: error loading libmpi\n", Some(127), "crashed exit status 127: xhpl: error loading libmpi"),
        (own_error, Some(0), "crashed exit status 0: Need 4"),
        ("", Some(0), "unreadable the log has no result"),
        (&fast.replace("20.00", "*****"), Some(0), "unreadable the result row cannot be read"),
        (&(fast.clone() + "\ntopo-order hpl: exit status 0\n"), None, "killed"),
    ] {
        let scratch = planned();
        leave_log(&scratch, 100, "1/ring", output, status);
        assert!(scratch.run("hpl report").ok().contains("Nothing has passed"), "{verdict}");
        leave_pass(&scratch, 120, "1/ring", 5.0);
        assert_eq!(
            reported(&scratch, "", "rank nb result note")[..2],
            ["1 120 passed", &format!("100 {verdict}")]
        );
    }
}

#[test]
fn the_queue_tells_a_running_case_from_a_killed_one() {
    let scratch = planned();
    scratch.run("hpl submit").ok();
    leave_log(&scratch, 100, "1/ring", &solve(14400, 100, 900.0, "PASSED"), None);
    leave_log(&scratch, 120, "1/ring", "", None);
    set_queue(&scratch, &[(0, "RUNNING", "None"), (2, "PENDING", "Resources")]);
    let states = [
        "120 killed",
        "200 killed the case left job 7 before HPL started",
        "100 running",
        "160 queued Resources",
    ];
    assert_eq!(reported(&scratch, "", "rank nb result note"), states);
    scratch.write("bin/squeue", "#!/bin/sh\nexit 1");
    assert_eq!(reported(&scratch, "", "rank result"), ["unfinished"; 4]);
}

#[test]
fn later_attempts_hide_neither_a_pass_nor_a_failed_residual() {
    let scratch = planned();
    leave_log(&scratch, 100, "9/ring", &solve(14400, 100, 90.0, "FAILED"), Some(0));
    leave_pass(&scratch, 100, "10/ring", 50.0);
    leave_pass(&scratch, 120, "1/ring", 40.0);
    leave_log(&scratch, 120, "2/ring", TIMED_OUT, None);
    leave_pass(&scratch, 160, "1/ring", 90.0);
    leave_log(&scratch, 160, "2/ring", &solve(14400, 160, 90.0, "FAILED"), Some(0));
    assert_eq!(
        reported(&scratch, "", "nb result note")[..3],
        ["100 passed attempt 9 failed its residual on n[1-2]", "120 passed", "160 failed residual"]
    );
}

#[test]
fn a_pass_carries_the_failed_residual_of_another_order() {
    let scratch = planned();
    leave_pass(&scratch, 100, "1/slurm", 50.0);
    leave_log(&scratch, 100, "1/ring", &solve(14400, 100, 90.0, "FAILED"), Some(0));
    let rows = ["slurm passed attempt 1 failed its residual on n[1-2]", "ring failed residual"];
    assert_eq!(reported(&scratch, "", "order result gain note")[..2], rows);
}

#[test]
fn gain_is_over_slurms_order_in_the_same_job() {
    let scratch = planned();
    for (run, gflops) in [("1/slurm", 50.0), ("1/ring", 60.0), ("1/grid", 45.0), ("2/slurm", 10.0)] {
        leave_pass(&scratch, 100, run, gflops);
    }
    leave_pass(&scratch, 120, "1/slurm", 2.0);
    leave_pass(&scratch, 120, "2/ring", 3.0);
    let gains = ["100 ring 0.2", "100 grid -0.1", "100 slurm", "120 ring", "120 slurm"];
    assert_eq!(reported(&scratch, "", "nb order gain")[..5], gains);
}

#[test]
fn loose_logs_give_a_row_for_each_solve() {
    let scratch = Scratch::new();
    let two = solve(1000, 64, 10.0, "PASSED") + &solve(2000, 64, 99.0, "FAILED");
    scratch.write("a.out", &two).write("b.out", solve(1000, 96, 20.0, "PASSED") + TIMED_OUT);
    scratch.write("c.out", "HPLinpack 2.3  --  High-Performance Linpack benchmark\n");
    scratch.write("notes", "HPLinpack benchmark input file");
    assert_eq!(
        reported(&scratch, "a.out b.out c.out notes", "log n result"),
        [
            "b.out 1000 passed",
            "a.out 1000 passed",
            "a.out 2000 failed residual",
            "b.out killed",
            "c.out unfinished"
        ]
    );
    assert!(Outcome::of(&mut scratch.command("hpl report -"), two.as_bytes()).ok().contains("Best: 10.00 "));
    scratch.run("hpl report notes").fails_with("notes contains no HPL output");
    scratch.run("hpl report a.out missing").fails_with("missing: No such file");
    scratch.run("hpl report .").fails_with("no sweep in .");
    scratch.run("hpl report a.out --node-peak 5").fails_with("give --peak");
}

#[test]
fn each_node_of_a_stream_has_its_own_row() {
    let scratch = Scratch::new();
    let logs =
        [solve(1000, 64, 10.0, "PASSED"), solve(1000, 64, 99.0, "FAILED"), solve(1000, 64, 5.0, "FAILED")];
    let damaged = logs[2].replace("WR00R2L4 1000", "");
    let lines =
        |node: &'static str, log: &str| log.lines().map(|line| format!("{node}: {line}\n")).collect_vec();
    let mixed =
        lines("n1", &logs[0]).into_iter().interleave(lines("n2", &logs[1])).interleave(lines("n3", &damaged));
    scratch.write("all.out", "n4: HPL-NVIDIA 24.3.0\n".to_owned() + &mixed.collect::<String>());
    assert_eq!(
        reported(&scratch, "all.out", "label gflops result note"),
        [
            "n1 10.0 passed",
            "n2 99.0 failed residual",
            "n3 unreadable the result row cannot be read, and the residual check failed",
            "n4 unfinished"
        ]
    );
}

#[test]
fn a_crash_among_other_runs_has_a_row() {
    let scratch = Scratch::new();
    let (good, banner) =
        (solve(1000, 64, 10.0, "PASSED"), "HPLinpack 2.3  --  High-Performance Linpack benchmark\n");
    let error = "HPL ERROR from process # 0, on line 170 of function HPL_pdtest:\n>>> No memory <<<\n";
    scratch
        .write("all.out", [&good, banner, error, &good, banner, "Bus error\n", banner, TIMED_OUT].concat());
    assert_eq!(
        reported(&scratch, "all.out", "result note"),
        ["passed", "passed", "crashed No memory", "crashed Bus error", "killed time limit"]
    );
}

#[test]
fn hpccs_own_problem_is_told_from_the_one_asked_for() {
    let scratch = Scratch::new();
    scratch.write("hpccoutf.txt", solve(3520, 80, 2.0, "PASSED").replace("WR00R2L4", "WC11C2R4"));
    for (sizes, result) in [("500 Ns", "wrong problem"), ("500 3520 Ns", "passed")] {
        scratch.write("hpccinf.txt", format!("title\n\nHPL.out\n6\n2\n{sizes}\n"));
        assert_eq!(reported(&scratch, "hpccoutf.txt", "result"), [result]);
    }
}

#[test]
fn names_stay_text_in_every_format() {
    let scratch = Scratch::new();
    let names = ["=1+2", "@a,\"b\"", "007", "<b>&\x1b[2J", "plain.log"];
    for (name, gflops) in names.iter().zip([5.0, 4.0, 3.0, 2.0, 1.0]) {
        scratch.write(name, solve(1000, 64, gflops, "PASSED"));
    }
    let report = |format| {
        scratch.run(&format!("hpl report --format {format} {}", shlex::try_join(names).unwrap())).ok()
    };
    let csv = report("csv");
    let records = csv::Reader::from_reader(csv.as_bytes()).into_records();
    let cells = records.map(|record| record.unwrap().iter().nth_back(1).unwrap().to_owned()).collect_vec();
    assert_eq!(cells, ["'=1+2", "'@a,\"b\"", "'007", "'<b>&\x1b[2J", "plain.log"]);
    assert!(report("html").contains("<td>&lt;b&gt;&amp;"));
    assert!(report("table").contains("<b>&?[2J"));
}

#[test]
fn the_page_plots_each_pass_against_nb() {
    let scratch = planned();
    for (nb, run, gflops) in
        [(100, "1/ring", 40.0), (120, "1/ring", 60.0), (200, "1/ring", 50.0), (100, "1/slurm", 30.0)]
    {
        leave_pass(&scratch, nb, run, gflops);
    }
    leave_log(&scratch, 160, "1/ring", &solve(14400, 160, 900.0, "FAILED"), Some(0));
    let html = scratch.run("hpl report --format html").ok();
    let page = Document::parse_with_options(&html, ParsingOptions { allow_dtd: true, ..Default::default() })
        .unwrap();
    let all = |tag: &'static str| page.descendants().filter(move |node| node.has_tag_name(tag));
    let place =
        |node: roxmltree::Node, names: [&str; 2]| names.map(|name| node.attribute(name).unwrap().to_owned());
    let tick = |label| place(all("text").find(|text| text.text() == Some(label)).unwrap(), ["x", "y"]);
    let best = all("circle").find(|circle| circle.attribute("class") == Some("best")).unwrap();
    let across = |label| tick(label)[0].parse::<f64>().unwrap();
    let [x, y] = place(best, ["cx", "cy"]);
    assert!((x.parse::<f64>().unwrap() - across("112").midpoint(across("128"))).abs() <= 1.0);
    assert_eq!(y, tick("60")[1]);
    assert_eq!((all("circle").count(), all("li").count(), all("tr").count()), (5, 2, 6));
}

#[test]
#[ignore = "needs the public data"]
fn real_logs_are_read() {
    let logs = ["intel-alaska-all.out", "netlib-alaska.out", "multi.hpccoutf.txt", "toofew.hpccoutf.txt"];
    let paths = logs.map(|log| public_data(&format!("hpl-logs/{log}")).display().to_string());
    assert_eq!(
        reported(&Scratch::new(), &paths.join(" "), "n nb p q seconds gflops result"),
        [
            "419328 192 4 4 3054.87 16090.9 passed",
            "115584 192 4 8 1235.92 832.95 passed",
            "800 96 1 2 0.33 1.033 passed",
            "500 64 1 2 0.08 0.9854 passed",
            "500 96 1 2 0.09 0.9489 passed",
            "800 64 1 2 0.39 0.8831 passed",
            "3520 80 1 2 13.82 2.105 wrong problem",
        ]
    );
}
