//! The logs of each vendor's HPL, alone and mixed.

use itertools::Itertools;
use proptest::prelude::*;
use test_support::seeded;

use crate::hpl::log::Log;
use crate::hpl::log::Verdict::{self, Failed, Passed, Unchecked, Unknown};
use crate::hpl::problem::Problem;

const BANNER: &str = "HPLinpack 2.3  --  High-Performance Linpack benchmark  --   December 2, 2018\n";
const HEADING: &str = "T/V                N    NB     P     Q               Time                 Gflops\n";
const ROW: &str = "WR00R2L4      235776   192     8    16            2100.50             4.1599e+03\n";
const SLOW_ROW: &str = "WR00R2L4      235776   192     8    16            4201.00             2.0800e+03\n";
const PASS: &str = "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   1.25000000e-03 ...... PASSED\n";
const FAIL: &str = "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   7.50000000e+04 ...... FAILED\n";

/// The rate and the verdict of each solve.
fn solves(lines: &[&str]) -> Vec<(f64, Verdict)> {
    Log::parse(&lines.concat()).solves.iter().map(|solve| (solve.gflops, solve.verdict)).collect()
}

/// The one solve of a log that has no gap.
fn only(lines: &[&str]) -> (Problem, f64, f64, Verdict) {
    let log = Log::parse(&lines.concat());
    assert_eq!(log.gaps, []);
    let solve = log.solves.into_iter().exactly_one().unwrap();
    (solve.problem, solve.seconds, solve.gflops, solve.verdict)
}

#[test]
fn labels_stamps_and_stray_lines_change_nothing() {
    let clean = Log::parse(&[HEADING, ROW, PASS].concat());
    assert_eq!(
        only(&[HEADING, ROW, PASS]),
        (Problem { n: 235_776, nb: 192, p: 8, q: 16 }, 2100.5, 4159.9, Passed)
    );
    assert_eq!(clean.solves[0].residual, Some(1.25e-3));
    let stray = "WARNING: 1 2 3 4 5 6 UCX | verbs\n";
    for label in
        ["  0: ", "[1,0]<stdout>:", "[0] ", "2026-01-02 10:11:1# W1 ", "#:", "[17.#] n1: ", "\x1b[1;3#m"]
    {
        let lines = [HEADING, stray, ROW, stray, PASS].into_iter().enumerate();
        let text = lines.map(|(number, line)| label.replace('#', &(number + 1).to_string()) + line).join("");
        for end in ["\n", "\r\n", "\r"] {
            assert_eq!(Log::parse(&text.replace('\n', end)), clean, "{label}");
        }
    }
}

#[test]
fn intels_and_nvidias_logs_give_the_whole_rate() {
    let intel = [
        "node-W7 : Column=004224 Fraction=0.010 Kernel=9000.25 Mflops=9100.50\n",
        HEADING,
        "WC00C2R2       90000   384     2     2             100.00            4.86012e+03\n",
        "HPL_pdgesv() start time Wed Jan  6 10:00:00 2021\n\n",
        PASS,
    ];
    assert_eq!(solves(&intel), [(4860.12, Passed)]);
    let nvidia = [
        " Prog= 50.00%\tN_left= 150000\tTime= 15.00\tTime_left= 15.00\tiGF= 170000.00\tGF= 160000.00\n",
        "T/V                N    NB     P     Q         Time          Gflops (   per GPU)\n",
        "WC0           190464  1024     2     2        28.79       1.600e+05 ( 4.000e+04)\n\n",
        PASS,
        "||Ax-b||_oo  . . . . . . . . . . . . . . . . . = 0.0000000012345678\n",
    ];
    assert_eq!(solves(&nvidia), [(160_000.0, Passed)]);
}

#[test]
fn columns_come_from_the_heading() {
    let expected = (Problem { n: 120_000, nb: 384, p: 2, q: 4 }, 480.0, 2400.0, Passed);
    let amd = "WRC07R4C48c 211 120000 384 2 4 480.00 2.4e+03\n";
    assert_eq!(only(&["T/V SWP N NB P Q Time Gflops\n", amd, PASS]), expected);
    assert_eq!(only(&[amd, PASS]), expected);
    let shuffled = ["T/V P Q NB N Gflops Time(s) Watts\n", "WR1 2 4 384 120000 2400 480 900\n", PASS];
    assert_eq!(only(&shuffled), expected);
    let both = [HEADING, ROW, PASS, "T/V SWP N NB P Q Time Gflops\n", amd, PASS, HEADING, ROW, PASS];
    assert_eq!(solves(&both), [(4159.9, Passed), (2400.0, Passed), (4159.9, Passed)]);
}

#[test]
fn hpl_ais_rate_includes_the_refinement() {
    let expected = (Problem { n: 60_000, nb: 288, p: 1, q: 2 }, 6.0, 24_000.0, Passed);
    let heading = "         T/V    N    NB     P     Q    Time    Gflops    FGMRES    Gflops_IRS\n";
    let row = "HPL_AI   WR03L2L2    60000   288     1     2    4.00   3.600e+04    2.00012   2.400e+04\n";
    let with_iterations = row.replace("2.00012", "2.00012   3");
    for lines in [[heading, row], ["", row], [heading, &with_iterations], ["", &with_iterations]] {
        assert_eq!(only(&[lines[0], lines[1], PASS]), expected, "{lines:?}");
    }
    assert_eq!(solves(&[heading, &row.replace("2.400e+04", ""), PASS]), []);
}

fn mxp(gflops: &str, verdict: &str) -> String {
    format!(
        " ****** HPL MxP Result    ******\n\
         ||Ax-b||_oo     . . . . . . . . .          =    9.000000E-14\n\
         ||Ax-b||_oo / (EPS * (||A||_oo * ||x||_oo + ||b||_oo) * N) =    5.000000E-04 ...... {verdict}\n\n    \
         N = 300000, NB = 2048, NPROW = 4, NPCOL = 2, SLOPPY-TYPE = FP16\n       \
         GFLOPS = {gflops}, per GPU =   75000.00 ------ The HPL-MxP performance to report\n    \
         LU GFLOPS = 2.0000e+06, per GPU =  250000.00\n"
    )
}

#[test]
fn hpl_mxps_check_comes_before_its_rate() {
    let (pass, fail) = (mxp("6.0000e+05", "PASSED"), mxp("9.0000e+05", "FAILED"));
    assert_eq!(only(&[&pass]), (Problem { n: 300_000, nb: 2048, p: 4, q: 2 }, 30.0, 600_000.0, Passed));
    assert_eq!(solves(&[&pass, &fail, &pass]), [(6e5, Passed), (9e5, Failed), (6e5, Passed)]);
    let after_hpl = [HEADING, ROW, PASS, &fail, HEADING, ROW, PASS];
    assert_eq!(solves(&after_hpl), [(4159.9, Passed), (9e5, Failed), (4159.9, Passed)]);
}

#[test]
fn only_a_solves_own_checks_can_pass_it() {
    assert_eq!(solves(&[ROW, FAIL, ROW, PASS]), [(4159.9, Failed), (4159.9, Passed)]);
    assert_eq!(solves(&[ROW, &PASS.replace("1.25000000e-03", "-nan")]), [(4159.9, Failed)]);
    assert_eq!(solves(&[ROW, "WALL 500 500 64 1 2 0.01 PASSED 0.2 0.00\n"]), [(4159.9, Unchecked)]);
    assert_eq!(
        solves(&[HEADING, ROW, BANNER, HEADING, SLOW_ROW, PASS]),
        [(4159.9, Unchecked), (2080.0, Passed)]
    );
    let hpl_1 = [
        "||Ax-b||_oo / ( eps * ||A||_1  * N        ) =        0.0100000 ...... PASSED\n",
        "||Ax-b||_oo / ( eps * ||A||_1  * ||x||_1  ) =       99.0000000 ...... FAILED\n",
        "||Ax-b||_oo / ( eps * ||A||_oo * ||x||_oo ) =        0.0030000 ...... PASSED\n",
    ];
    let (failed, passed) = (hpl_1.concat(), hpl_1.concat().replace("FAILED", "PASSED"));
    assert_eq!(solves(&[ROW, &failed, ROW, &passed]), [(4159.9, Failed), (4159.9, Passed)]);
}

#[test]
fn mixed_lines_without_labels_have_a_verdict_only_if_all_agree() {
    let mixed = |checks: &[&str]| solves(&[&[HEADING, ROW, HEADING, SLOW_ROW], checks].concat());
    for (checks, verdict) in
        [(&[PASS, PASS][..], Passed), (&[FAIL, FAIL], Failed), (&[FAIL, PASS], Unknown), (&[PASS], Unknown)]
    {
        assert_eq!(mixed(checks), [(4159.9, verdict), (2080.0, verdict)]);
    }
}

#[test]
fn a_row_that_cannot_be_read_leaves_a_gap() {
    for lines in [
        [HEADING, "WR00R2L4 2357 [node] 192\n", PASS],
        [HEADING, "WR00R2L4 235776 192 8 16 2100.50\n", PASS],
        ["T/V N NB P Q Time Tflops\n", ROW, PASS],
        ["", "", FAIL],
    ] {
        let log = Log::parse(&[&[HEADING, SLOW_ROW, PASS, BANNER], &lines[..]].concat().concat());
        assert_eq!(log.solves.iter().map(|solve| solve.verdict).collect_vec(), [Passed], "{lines:?}");
        assert!(log.damage().is_some(), "{lines:?}");
    }
}

/// The label and the crash of each run without a result.
fn lost(lines: &[&str]) -> Vec<String> {
    let gaps = Log::parse(&lines.concat()).gaps.into_iter();
    gaps.map(|gap| gap.label.into_iter().chain(gap.crash.or(Some("open".into()))).join(" ")).collect()
}

fn labelled(label: &str, text: &str) -> String {
    text.lines().map(|line| format!("{label}{line}\n")).collect()
}

#[test]
fn a_run_without_a_result_leaves_a_gap_wherever_it_stands() {
    let good = &[BANNER, HEADING, ROW, PASS].concat();
    let error = "HPL ERROR from process # 0, on line 170 of function HPL_pdtest:\n>>> No memory <<<\n";
    let segfault = "srun: error: n1: task 0: Segmentation fault (core dumped)\n";
    for (end, cause) in [(error, "No memory"), (segfault, "Segmentation fault"), ("", "open")] {
        let bad = &[BANNER, end, end].concat();
        for runs in [[bad, good, good], [good, bad, good], [good, good, bad]] {
            assert_eq!(lost(&runs.map(String::as_str)), [cause]);
        }
        assert_eq!(lost(&[bad, bad, good]), [cause; 2]);
        assert_eq!(lost(&[&labelled("n2: ", bad), &labelled("n1: ", good)]), [format!("n2 {cause}")]);
    }
    assert_eq!(lost(&[good, error, HEADING, ROW, PASS]), ["No memory"]);
    assert_eq!(lost(&[&labelled("n1: ", good), &labelled("n2: ", error)]), ["n2 No memory"]);
    assert_eq!(
        lost(&[&labelled("0: ", BANNER), &labelled("3: ", &error.replace("# 0", "# 3"))]),
        ["No memory"]
    );
    assert_eq!(
        lost(&[&labelled("[1,0]<stdout>:", BANNER), &labelled("[1,0]<stderr>:", error)]),
        ["No memory"]
    );

    let nvidia =
        "HPL-NVIDIA 1.0.0  -- NVIDIA accelerated HPL benchmark\nHPL-NVIDIA settings from environment\n";
    let hpcc = "This is the DARPA/DOE HPC Challenge Benchmark version 1.5.0 October 2012\n";
    assert_eq!(lost(&[hpcc, BANNER, hpcc, BANNER, good]), ["open"]);
    for whole in [&[nvidia, good, nvidia, good][..], &[BANNER, good, HEADING, ROW, PASS], &[segfault]] {
        assert!(lost(whole).is_empty(), "{whole:?}");
    }
}

#[test]
fn a_check_passes_a_row_only_if_their_labels_differ_in_a_lines_number() {
    let verdict = |row, check| solves(&[row, ROW, check, PASS])[0].1;
    for (row, check) in [("n1: ", "n2: "), ("gpu-1: ", "gpu-2: "), ("0: ", "1: "), ("a.log:7:", "b.log:9:")] {
        assert_eq!(verdict(row, check), Unchecked, "{row}");
    }
    for (row, check) in [("7:", "9-"), ("a.log:", "a.log-"), ("a.log:7:", "a.log-9-"), ("[7s] ", "[9s] ")] {
        assert_eq!(verdict(row, check), Passed, "{row}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_log_cut_short_never_passes(length in 0..HEADING.len() + ROW.len() + PASS.len() - 1) {
        let log = Log::parse(&[HEADING, ROW, PASS].concat()[..length]);
        prop_assert!(log.solves.iter().all(|solve| solve.verdict == Unchecked));
    }

    #[test]
    fn however_nodes_mix_their_lines_no_verdict_goes_astray(
        turns in Just([[0, 1, 2]; 3].concat()).prop_shuffle(), passes: [bool; 3],
    ) {
        let mut logs = [0, 1, 2].map(|node| {
            let row = ROW.replace("4.1599e+03", &format!("{node}.0"));
            [HEADING.to_owned(), row, if passes[node] { PASS } else { FAIL }.to_owned()].into_iter()
        });
        let lines = turns.iter().map(|&node: &usize| (node, logs[node].next().unwrap())).collect_vec();
        let labelled = Log::parse(&lines.iter().map(|(node, line)| format!("n{node}: {line}")).join(""));
        let plain = Log::parse(&lines.iter().map(|(_, line)| line).join(""));
        prop_assert_eq!((labelled.solves.len(), plain.solves.len()), (3, 3));
        let truth = |gflops: f64| if passes[gflops as usize] { Passed } else { Failed };
        for solve in labelled.solves {
            prop_assert_eq!((solve.label, solve.verdict), (Some(format!("n{}", solve.gflops)), truth(solve.gflops)));
        }
        prop_assert!(plain.solves.iter().all(|solve| [truth(solve.gflops), Unknown].contains(&solve.verdict)));
    }
}
