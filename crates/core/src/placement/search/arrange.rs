//! The search within one node, whose tree is of sockets, NUMA nodes and caches.

use itertools::Itertools;

use super::branch::Branch;
use super::graph::Graph;
use super::mapping::{self, Target};
use crate::placement::pattern::Flows;
use crate::sorting::OrderedByKey;
use crate::traffic::Traffic;

const WORK: usize = 1_500_000;

/// The slot of each rank. There must be one for each; a slot is its path from the top of a tree.
///
/// Rank `n` keeps slot `n` unless moving scores strictly better, and slots with the same path go to
/// ranks in rising order.
pub fn arrange(traffic: &Traffic, slots: &[Vec<u32>]) -> Vec<usize> {
    assert_eq!(traffic.ranks(), slots.len(), "each rank needs a slot");
    let paths = slots.iter().map(Vec::as_slice).unique().collect_vec();
    let bin_of = |path: &Vec<u32>| paths.iter().position(|known| known == path).unwrap_or_default() as u32;
    let given = slots.iter().map(bin_of).collect_vec();
    let hops = |from: u32, to: u32| {
        let (from, to) = (paths[from as usize], paths[to as usize]);
        let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
        (from.len() + to.len() - 2 * shared) as u64
    };
    let (flows, ranks) = (Flows::Matrix(traffic), (0..slots.len() as u32).collect_vec());
    let rooms = given.iter().counts();
    let bins = paths.iter().zip(0..).map(|(&path, bin)| (path, bin, rooms[&bin])).collect();
    let target = Target { root: &Branch::of_paths(bins), bins: paths.len(), hops: &hops };
    let found = mapping::map(&Graph::of(&flows, &ranks, ranks.len()), &target, WORK);

    let score = |bins: &[u32]| flows.weighted(bins, hops);
    let best = if score(&found) < score(&given) { &found } else { &given };
    let by_bin = |bins: &[u32]| (0..bins.len()).ordered_by_key(|&index| bins[index]);
    by_bin(best).zip(by_bin(&given)).sorted().map(|(_, slot)| slot).collect()
}
