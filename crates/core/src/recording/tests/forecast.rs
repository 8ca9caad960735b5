//! How changes in one command's traffic are followed.

use itertools::Itertools;

use super::{Home, Job, make_pairs, make_pairs_of, recall, record, write_counts};
use crate::traffic::{Flow, Traffic};

const RANK_COUNT: u32 = 32;

/// Records one job for each seed, with a ring in random order on top of `steady`, and recalls.
fn recall_after_random_rings(seeds: std::ops::Range<u64>, steady: &[Flow]) -> Option<Traffic> {
    let home = Home::new();
    let begin = || Job { task_count: RANK_COUNT, ..home.submit() }.begin_launch("./app");
    for seed in seeds {
        let mut order = (0..RANK_COUNT).collect_vec();
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        let ring = order.into_iter().circular_tuple_windows().map(|(from, to)| (from, to, 1000));
        record(&begin(), &Traffic::new(RANK_COUNT as usize, ring.chain(steady.to_vec()).collect()).unwrap());
    }
    recall(&begin())
}

#[test]
fn a_change_of_traffic_is_followed_at_once() {
    let home = Home::new();
    for stride in [4, 2, 2, 1, 1, 1, 4] {
        record(&home.submit().begin_launch("./app"), &make_pairs(stride, 9));
        assert_eq!(recall(&home.submit().begin_launch("./app")), Some(make_pairs(stride, 9)));
    }
}

#[test]
fn traffic_that_differs_in_each_job_is_placed_as_a_ring() {
    let neighbours = (0..RANK_COUNT).map(|rank| (rank, (rank + 1) % RANK_COUNT, 400)).collect_vec();
    for (seed, steady) in [(0, &[][..]), (10, &neighbours), (20, &neighbours)] {
        assert_eq!(recall_after_random_rings(seed..seed + 3, steady), None);
    }
}

#[test]
fn the_steady_part_of_varying_traffic_is_used() {
    let forecast = recall_after_random_rings(0..3, make_pairs_of(RANK_COUNT, 16, 5000).flows()).unwrap();
    let steady: u64 = forecast.flows().iter().filter(|flow| flow.0 ^ flow.1 == 16).map(|flow| flow.2).sum();
    assert!(steady > forecast.total() * 8 / 10);
}

#[test]
fn a_run_that_was_killed_at_startup_does_not_displace_a_complete_one() {
    let home = Home::new();
    let begin = || home.submit().begin_launch("./app");
    record(&begin(), &make_pairs(4, 1000));
    for (bytes, expected) in [(10, make_pairs(4, 1000)), (900, make_pairs(2, 900))] {
        let killed = begin();
        write_counts(&killed, &make_pairs(2, bytes), false);
        killed.finish(None, None).unwrap();
        assert_eq!(recall(&begin()), Some(expected));
    }
}
