//! The links that NCCL's algorithms use, and the bytes on each.
//!
//! NCCL orders a communicator's nodes by their lowest rank and builds its rings and trees over that
//! order. Which GPU of a node carries a link varies by channel, so only the sums by node are exact.

use indexmap::IndexMap;
use itertools::Itertools;

use super::communicators::Counter;
use super::protocol::Operation;

/// Takes a sender, a receiver and bytes.
type Visitor<'a> = &'a mut dyn FnMut(u32, u32, u64);

/// The ranks of one communicator on each of its nodes.
pub(super) struct Layout {
    nodes: Vec<Vec<u32>>,
    /// The concatenation of `nodes`.
    ring: Vec<u32>,
}

impl Layout {
    /// Takes the host of each rank.
    pub fn new(hosts: impl Iterator<Item = u64>) -> Self {
        let mut ranks_by_host: IndexMap<u64, Vec<u32>> = IndexMap::new();
        hosts.zip(0..).for_each(|(host, rank)| ranks_by_host.entry(host).or_default().push(rank));
        let nodes = ranks_by_host.into_values().collect_vec();
        Self { ring: nodes.concat(), nodes }
    }

    /// All of `counters` must have `operation`.
    pub fn visit_flows(&self, operation: Operation, counters: &[Counter], visit: Visitor) {
        let size = self.ring.len();
        let ring_links = self.ring.iter().copied().circular_tuple_windows();
        let bytes = counters.iter().map(|counter| counter.3).fold(0, u64::saturating_add);
        match operation {
            Operation::Send => {
                counters.iter().for_each(|&Counter(_, from, to, bytes)| visit(from, to, bytes))
            }
            Operation::Broadcast | Operation::Reduce => {
                let mut bytes_by_root = vec![0; size];
                counters.iter().for_each(|&Counter(_, _, root, bytes)| bytes_by_root[root as usize] = bytes);
                // A broadcast omits the link into its root, and a reduction the link out of it.
                for (from, to) in ring_links {
                    let root = if operation == Operation::Broadcast { to } else { from };
                    visit(from, to, bytes - bytes_by_root[root as usize]);
                }
            }
            Operation::RingAllReduce => {
                ring_links.for_each(|(from, to)| visit(from, to, scale_bytes(bytes, 2 * (size - 1), size)));
            }
            Operation::RingAllGather | Operation::RingReduceScatter => {
                ring_links.for_each(|(from, to)| visit(from, to, scale_bytes(bytes, size - 1, size)));
            }
            Operation::TreeAllReduce => self.visit_trees(bytes, visit),
            Operation::PatAllGather => self.visit_pat(bytes, &mut |from, to, bytes| visit(to, from, bytes)),
            Operation::PatReduceScatter => self.visit_pat(bytes, visit),
        }
    }

    /// Two binary trees over the nodes each reduce and broadcast half of the buffer. The second is the
    /// first mirrored or, for an odd node count, shifted by one.
    fn visit_trees(&self, bytes: u64, visit: Visitor) {
        let node_count = self.nodes.len();
        let to_second_tree =
            |node: usize| if node_count % 2 == 1 { (node + 1) % node_count } else { node_count - 1 - node };
        let mut visit_both_ways = |one: u32, other: u32, bytes: u64| {
            visit(one, other, bytes);
            visit(other, one, bytes);
        };
        for child in 1..node_count {
            let parent = get_tree_parent(child, node_count);
            for (one, other) in [(child, parent), (to_second_tree(child), to_second_tree(parent))] {
                visit_both_ways(self.nodes[one][0], self.nodes[other][0], bytes / 2);
            }
        }
        self.visit_chains(bytes, &mut visit_both_ways);
    }

    /// Parallel aggregated trees: each node's block is reduced along a binomial tree. The block of the
    /// node at `offset` leaves over the link whose length is the lowest set bit of `offset`.
    fn visit_pat(&self, bytes: u64, visit: Visitor) {
        let node_count = self.nodes.len();
        for distance in (0..).map(|bit| 1 << bit).take_while(|&distance| distance < node_count) {
            let block_count = (node_count - distance).div_ceil(2 * distance);
            for (node, ranks) in self.nodes.iter().enumerate() {
                let receiver = self.nodes[(node + distance) % node_count][0];
                visit(ranks[0], receiver, scale_bytes(bytes, block_count, node_count));
            }
        }
        self.visit_chains(bytes, visit);
    }

    /// Links each rank with the previous one on its node.
    fn visit_chains(&self, bytes: u64, visit: Visitor) {
        for (&previous, &rank) in self.nodes.iter().flat_map(|ranks| ranks.iter().tuple_windows()) {
            visit(rank, previous, bytes);
        }
    }
}

/// The tree has root 0 and is numbered in order, so a node's height is its count of trailing zeros.
fn get_tree_parent(node: usize, node_count: usize) -> usize {
    let lowest_bit = node.isolate_lowest_one();
    let parent = (node - lowest_bit) | (lowest_bit << 1);
    if parent < node_count { parent } else { node - lowest_bit }
}

fn scale_bytes(bytes: u64, numerator: usize, denominator: usize) -> u64 {
    (u128::from(bytes) * numerator as u128 / denominator as u128).try_into().unwrap_or(u64::MAX)
}
