//! A sweep's problems, options and HPL.dat.

use itertools::Itertools;
use proptest::prelude::*;
use test_support::seeded;
use topo_order_formats::time_limit::TimeLimit;

use crate::hpl::dat::Template;
use crate::hpl::problem::{BlockSizes, Problem, Share, grids, problems};
use crate::hpl::report::parse_rate;
use crate::hpl::size::{Size, parse_memory};

const PROBLEM: Problem = Problem { n: 235_776, nb: 192, p: 8, q: 16 };

fn sweep(size: Size, share: &str, blocks: &str) -> Vec<Problem> {
    problems(size, share.parse().unwrap(), &blocks.parse().unwrap(), 1).unwrap()
}

#[test]
fn the_default_sweep_has_the_textbook_case() {
    let size = Size { nodes: 4, procs: 32, memory: 128 << 30 };
    let cases = problems(size, Share::default(), &BlockSizes::default(), 1).unwrap();
    assert_eq!((cases.len(), cases[0].nb, cases[12], cases[20].nb), (21, 96, PROBLEM, 256));
}

#[test]
fn a_matrix_that_fits_exactly_is_not_rounded_down() {
    let size = Size { nodes: 1, procs: 4, memory: 8 * 1000 * 1000 };
    assert_eq!(sweep(size, "0.81", "100")[0].n, 900);
    assert_eq!(sweep(size, "49%", "100")[0].n, 700);
    assert_eq!(sweep(size, "1", "100")[0].n, 1000);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn n_is_the_largest_multiple_of_nb_that_fits(
        nodes in 1..10_000u32, memory in 1u64 << 30..1 << 42, nb in 1..2000u32, percent in 10..=100u128,
    ) {
        let size = Size { nodes, procs: 4, memory };
        let n = sweep(size, &format!("{percent}%"), &nb.to_string())[0].n;
        let fits = |n: u64| 800 * u128::from(n).pow(2) <= percent * size.total_memory();
        prop_assert!(n.is_multiple_of(nb.into()) && fits(n) && !fits(n + u64::from(nb)));
    }

    #[test]
    fn grids_are_all_factorings_from_the_squarest(ranks in 1..5000u32) {
        let all = (1..=ranks).map(|p| (p, ranks / p)).filter(|&(p, q)| p * q == ranks && p <= q);
        prop_assert_eq!(grids(ranks), all.sorted_by_key(|&(p, q)| q - p).collect_vec());
    }
}

#[test]
fn block_sizes_are_lists_and_ranges() {
    let size = Size { nodes: 1, procs: 4, memory: 1 << 30 };
    let sizes = |list| sweep(size, "0.8", list).iter().map(|case| case.nb).collect_vec();
    assert_eq!(sizes("384, 128-256:64,192"), [128, 192, 256, 384]);
    assert_eq!(sizes("96-112"), [96, 104, 112]);
    for list in ["", "0", "256-96", "96-256:0", "96:256", "x", "1-65536:1", "4294967295"] {
        assert!(list.parse::<BlockSizes>().is_err(), "{list}");
    }
}

#[test]
fn memory_is_gibibytes_unless_it_has_a_unit() {
    for (text, mebibytes) in
        [("128", 131_072), ("0.5", 512), ("1800M", 1800), ("1.5T", 1_572_864), ("2 GiB", 2048), ("2gb", 2048)]
    {
        assert_eq!(parse_memory(text).unwrap(), mebibytes << 20, "{text}");
    }
    for text in ["", "0", "-1", "lots", "1,5", "128000", "nan"] {
        assert!(parse_memory(text).is_err(), "{text}");
    }
}

#[test]
fn time_is_hours_or_one_of_slurms_forms() {
    for (text, limit) in [
        ("4", "04:00:00"),
        ("0.1", "00:06:00"),
        ("36", "1-12:00:00"),
        ("90:01", "01:31:00"),
        ("1:30:00", "01:30:00"),
        ("2-3", "2-03:00:00"),
        ("2-3:04", "2-03:04:00"),
        ("2-3:04:05", "2-03:05:00"),
        ("infinite", "UNLIMITED"),
    ] {
        assert_eq!(text.parse::<TimeLimit>().unwrap().to_string(), limit);
    }
    for text in ["", "0", "0:00", "-1", "1:2:3:4", "1:2-3", "1-2-3", "4h", "nan", "inf", "1e9"] {
        assert!(text.parse::<TimeLimit>().is_err(), "{text}");
    }
}

#[test]
fn rates_are_gigaflops_unless_they_have_a_unit() {
    for text in ["3500", "3500G", "3.5T", "3.5 Tflop/s", "3.5TFLOPS", "3.5tf", "3.5e3"] {
        assert_eq!(parse_rate(text).unwrap(), 3500.0, "{text}");
    }
    for text in ["", "0", "-1", "inf", "nan", "3,5", "3500 flops", "3M"] {
        assert!(parse_rate(text).is_err(), "{text}");
    }
}

/// The standard file with some lines, counted from 1, replaced.
fn input_with(changes: &[(usize, &str)]) -> String {
    let standard = Template::default().fill(PROBLEM);
    let line =
        |(number, line)| changes.iter().find(|change| change.0 == number).map_or(line, |change| change.1);
    (1..).zip(standard.lines()).map(line).join("\n") + "\n"
}

#[test]
fn the_standard_input_has_the_agreed_settings() {
    let input = input_with(&[]);
    let values = input.lines().skip(3).map(|line| line.split(' ').next().unwrap()).join(" ");
    assert_eq!(values, "6 1 235776 1 192 0 1 8 16 16.0 1 0 1 4 1 2 1 2 1 0 1 0 2 128 0 0 1 8");
    assert_eq!(Template::parse(&input).unwrap().fill(PROBLEM), input);
}

#[test]
fn a_template_keeps_all_but_the_problem_and_the_device() {
    let own = [(1, "Our cluster"), (9, "1 PMAP"), (22, "2"), (23, "1 3\tBCASTs")];
    let open = [(4, "8"), (5, "2"), (6, "@N@"), (8, "64 128"), (11, "<P>")];
    let site = input_with(&[&own[..], &open].concat()) + "#####\n";
    let untidy = format!("A title\n\n{}", site.replace('\n', " \r\n\r\n"));
    for text in [site.replace('\n', "\r"), site, untidy] {
        assert_eq!(
            Template::parse(&topo_order_core::text::decode(text.as_bytes())).unwrap().fill(PROBLEM),
            input_with(&own) + "#####\n"
        );
    }
}

#[test]
fn a_template_that_hpl_would_misread_is_refused() {
    let long = "x".repeat(300);
    for (change, cause) in [
        ((13, "-16.0"), "line 13: the threshold -16 disables the residual check"),
        ((9, "row"), "line 9: \"row\" lacks a number for \"PMAP"),
        ((22, "3"), "line 23:"),
        ((14, "21"), "line 14: \"# of panel fact\" is 21, expected 1 to 20"),
        ((2, &long), "line 2: the line has 300 bytes"),
        ((31, ""), "the template ends after 30 of HPL.dat's 31 lines"),
    ] {
        let error = format!("{:#}", Template::parse(&input_with(&[change])).unwrap_err());
        assert!(error.starts_with(cause), "{error}");
    }
}

#[test]
fn the_pattern_follows_the_process_mapping() {
    assert_eq!(Template::default().pattern(PROBLEM), "torus:8x16");
    assert_eq!(Template::parse(&input_with(&[(9, "1")])).unwrap().pattern(PROBLEM), "torus:16x8");
}
