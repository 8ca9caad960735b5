//! Predicts a job's traffic from that of the last few jobs.

use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};

use crate::placement::{self, Loads, Pattern, Request};
use crate::topology::Tree;
use crate::traffic::Traffic;

/// Two samples with this overlap are treated as equal.
const EQUAL_OVERLAP: f64 = 0.98;
/// Two samples with less overlap are treated as different programs.
const RELATED_OVERLAP: f64 = 0.5;
/// A sample with less overlap with the others could gain by their placement only by chance.
const MIN_STEADY_OVERLAP: f64 = 0.15;
/// A plan from varying samples must have at most this fraction of the hop-bytes of `ring`.
const MAX_HOP_BYTES_RATIO: f64 = 0.98;

/// The pattern to place by, or `None` if `samples` predict nothing better than `ring`. They are at most
/// three, newest first. `make_pattern` wraps traffic in the kind of pattern that will be planned.
pub fn forecast_pattern(
    samples: Vec<Traffic>,
    make_pattern: impl Fn(Arc<Traffic>) -> Pattern,
    request: &Request,
    tree: &Tree,
) -> Option<Pattern> {
    let samples = samples.into_iter().map(Arc::new).collect_vec();
    let are_equal = |one, other| compute_overlap(one, other) >= EQUAL_OVERLAP;
    let follows_newest = match &samples[..] {
        [newest, second] => are_equal(newest, second) || !are_related(newest, second),
        // After two equal samples, a different one means that the program has changed.
        [newest, second, third] => are_equal(newest, second) || are_equal(second, third),
        _ => true,
    };
    if follows_newest {
        return samples.into_iter().next().map(make_pattern);
    }

    // Leave-one-out validation: each sample must gain when it is placed by the others.
    let place = |pattern: &Pattern| {
        Some(placement::place_ranks(request, tree, pattern).ok()?.original_index_of_rank())
    };
    let ring_layout = place(&Pattern::Ring)?;
    for (index, sample) in samples.iter().enumerate() {
        let others = compute_mean(samples[..index].iter().chain(&samples[index + 1..]))?;
        let compute_hop_bytes = |layout: &[u32]| {
            let loads = Loads::new(request, tree, &make_pattern(sample.clone()), layout).ok()?;
            Some(loads.uplinks.iter().sum::<u64>() as f64)
        };
        if compute_overlap(sample, &others) < MIN_STEADY_OVERLAP
            || compute_hop_bytes(&place(&make_pattern(others))?)?
                >= MAX_HOP_BYTES_RATIO * compute_hop_bytes(&ring_layout)?
        {
            return None;
        }
    }
    compute_mean(samples.iter()).map(make_pattern)
}

/// Whether two samples may come from the same program.
pub fn are_related(one: &Traffic, other: &Traffic) -> bool {
    compute_overlap(one, other) >= RELATED_OVERLAP
}

/// Each flow with its fraction of the total.
fn normalize_flows(traffic: &Traffic) -> impl Iterator<Item = (u32, u32, f64)> {
    let total = traffic.total() as f64;
    traffic.flows().iter().map(move |&(from, to, bytes)| (from, to, bytes as f64 / total))
}

/// From 0 for samples that share no pair of ranks to 1 for samples that differ only in scale.
fn compute_overlap(one: &Traffic, other: &Traffic) -> f64 {
    normalize_flows(one)
        .merge_join_by(normalize_flows(other), |one, other| (one.0, one.1).cmp(&(other.0, other.1)))
        .filter_map(EitherOrBoth::both)
        .map(|(one, other)| one.2.min(other.2))
        .sum()
}

/// Each sample has the same weight, and the result has the total of the first.
fn compute_mean<'a>(samples: impl Iterator<Item = &'a Arc<Traffic>>) -> Option<Arc<Traffic>> {
    let samples = samples.collect_vec();
    let scale = samples.first()?.total() as f64 / samples.len() as f64;
    let flows = samples.iter().flat_map(|sample| normalize_flows(sample));
    let flows = flows.map(|(from, to, fraction)| (from, to, (fraction * scale) as u64));
    Traffic::new(samples[0].ranks(), flows.collect()).ok().map(Arc::new)
}
