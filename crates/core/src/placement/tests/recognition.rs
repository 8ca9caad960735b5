//! The pattern that a matrix looks like.

use itertools::{Itertools, iproduct};
use proptest::prelude::*;
use test_support::{public_data, seeded};

use crate::placement::Pattern;
use crate::placement::pattern::recognise;
use crate::traffic::{Flow, Traffic};

fn flows_of(spec: &str, ranks: usize) -> Vec<Flow> {
    let traffic = Pattern::load(spec).unwrap().among(ranks, &(0..ranks as u32).collect_vec()).unwrap();
    traffic.flows().iter().map(|&(from, to, weight)| (from, to, 1000 * weight)).collect()
}

/// The pattern, and the percentage that it explains.
fn likeness(ranks: usize, flows: Vec<Flow>) -> Option<(String, u32)> {
    let likeness = recognise(&Traffic::new(ranks, flows).unwrap())?;
    Some((likeness.pattern.to_string(), (100.0 * likeness.share).round() as u32))
}

#[test]
fn a_patterns_own_traffic_gives_it_back() {
    for (spec, ranks) in [
        ("ring", 13),
        ("grid:13", 13),
        ("grid:4x16", 64),
        ("grid:16x4", 64),
        ("torus:8@1x4@2x2@3", 64),
        ("torus:3x5x7", 105),
        ("grid:6@2x5@3", 30),
        ("torus:4x4x4x4", 256),
    ] {
        assert_eq!(likeness(ranks, flows_of(spec, ranks)), Some((spec.into(), 100)));
    }
}

#[test]
fn traffic_among_all_ranks_lowers_the_share_and_leaves_the_weights() {
    // The torus has 192,000 bytes, and the rest 40,320.
    let even = (0..64).array_combinations().map(|[from, to]| (from, to, 20));
    let flows = flows_of("torus:8@1x8@2", 64).into_iter().chain(even).collect();
    assert_eq!(likeness(64, flows), Some(("torus:8@1x8@2".into(), 83)));
}

#[test]
fn diagonal_neighbours_count_for_their_grid() {
    let diagonals =
        iproduct!(0..5, 0..7).flat_map(|(y, x)| [(8 * y + x, 8 * y + x + 9), (8 * y + x + 1, 8 * y + x + 8)]);
    let flows = flows_of("grid:6x8", 48).into_iter().chain(diagonals.map(|(from, to)| (from, to, 100)));
    let found = recognise(&Traffic::new(48, flows.collect()).unwrap()).unwrap();
    assert_eq!(found.pattern.to_string(), "grid:6x8");
    assert_eq!((found.share, found.diagonal_share), (1.0, 7.0 / 89.0));
}

#[test]
fn traffic_without_a_shape_gets_no_pattern() {
    let mut random = fastrand::Rng::with_seed(1);
    let all_to_all = (0..64).array_combinations().map(|[from, to]| (from, to, 9)).collect();
    let star = (1..64).map(|rank| (rank, 0, 9)).collect();
    let scattered = (0..400).map(|_| (random.u32(..64), random.u32(..64), 9)).collect();
    for flows in [all_to_all, star, scattered, Vec::new()] {
        assert_eq!(likeness(64, flows), None);
    }
}

#[test]
fn rows_and_columns_that_talk_all_to_all_get_no_pattern() {
    for (rows, columns) in [(4, 4), (6, 6), (8, 8), (16, 16), (4, 12), (2, 8)] {
        let share_a_line =
            |&[one, other]: &[u32; 2]| one / columns == other / columns || one % columns == other % columns;
        let flows =
            (0..rows * columns).array_combinations().filter(share_a_line).map(|[from, to]| (from, to, 9));
        assert_eq!(likeness((rows * columns) as usize, flows.collect()), None, "{rows}x{columns}");
    }
}

#[test]
fn a_very_light_axis_keeps_a_weight() {
    assert_eq!(likeness(64, flows_of("torus:8@1x8@2000", 64)), Some(("torus:8@1x8@1000".into(), 100)));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn uneven_links_hide_neither_the_sizes_nor_the_wrapping(
        axes in prop::collection::vec((3..8usize, 1..6u64), 2..4),
        kind in prop::sample::select(vec!["grid", "torus"]),
        seed: u64,
    ) {
        let shape = axes.iter().map(|(size, weight)| format!("{size}@{weight}")).join("x");
        let (ranks, mut random) = (axes.iter().map(|axis| axis.0).product(), fastrand::Rng::with_seed(seed));
        let mut flows = flows_of(&format!("{kind}:{shape}"), ranks);
        flows.iter_mut().for_each(|flow| flow.2 = flow.2 * random.u64(90..=110) / 100);
        let (found, share) = likeness(ranks, flows).unwrap();
        let without_weights = found.split('x').map(|axis| axis.split('@').next().unwrap()).join("x");
        prop_assert_eq!(without_weights, format!("{kind}:{}", axes.iter().map(|axis| axis.0).join("x")));
        prop_assert!(share >= 95);
    }
}

#[test]
#[ignore = "needs the public data"]
fn real_all_to_all_programs_get_no_pattern() {
    let text = std::fs::read_to_string(public_data("traffic/ft-c-128.mtx")).unwrap();
    assert!(recognise(&crate::traffic::market::parse(&text).unwrap()).is_none());
}
