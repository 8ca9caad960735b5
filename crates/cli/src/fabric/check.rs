//! Compares a fabric with the topology that is configured for it.
//!
//! The two may name their switches differently, so a switch is known by the nodes below it.

use std::cmp::Reverse;
use std::fmt;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use topo_order_core::hostlist::Hosts;
use topo_order_core::topology::{Form, Start, Topology, Tree, sorted};

use super::configuration::NO_TOPOLOGY;

#[derive(Debug, PartialEq)]
pub(crate) struct Differences {
    moved: Vec<Move>,
    /// Configured, but not in the fabric.
    missing: Hosts,
    /// In the fabric, but not configured.
    unknown: Hosts,
}

#[derive(Debug, PartialEq)]
struct Move {
    nodes: Hosts,
    configured: String,
    cabled: String,
}

impl Differences {
    /// With `only`, other configured nodes are not missed.
    pub(crate) fn between(configured: &Topology, cabled: &Topology, only: Option<&Hosts>) -> Self {
        let (mut expected, found) = (placed_nodes(configured), placed_nodes(cabled));
        let unknown = sorted(found.difference(&expected).copied());
        if let Some(only) = only {
            expected = only.iter().filter(|name| expected.contains(name)).collect();
        }
        let common = sorted(expected.intersection(&found).copied());
        let trees = [configured, cabled].map(|topology| Tree::new(topology, &common, Start::FullestBranch));
        // Larger blocks follow from the order in a file, and are no switches.
        let has_blocks = [configured, cabled].iter().any(|side| matches!(side.form(), Form::Blocks { .. }));
        let missing = sorted(expected.difference(&found).copied());
        Self { moved: moves(&trees, &common, has_blocks), missing, unknown }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.moved.is_empty() && self.missing.is_empty() && self.unknown.is_empty()
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for Move { nodes, configured, cabled } in &self.moved {
            writeln!(out, "moved: {nodes} (configured below {configured}, cabled below {cabled})")?;
        }
        if !self.missing.is_empty() {
            writeln!(out, "missing: {} (configured, but not in the fabric)", self.missing)?;
        }
        if !self.unknown.is_empty() {
            writeln!(out, "unknown: {} (in the fabric, but not configured)", self.unknown)?;
        }
        Ok(())
    }
}

fn placed_nodes(topology: &Topology) -> FxHashSet<&str> {
    let switches = topology.switches().iter().filter(|switch| switch.name != NO_TOPOLOGY);
    switches.flat_map(|switch| switch.nodes.iter()).collect()
}

/// Climbs both trees together. A node is reported on the lowest level where it is out of place.
fn moves(trees: &[Tree; 2], hosts: &Hosts, only_leaves: bool) -> Vec<Move> {
    let up = |at: [usize; 2]| [0, 1].map(|side| trees[side].vertices()[at[side]].parent.unwrap_or(at[side]));
    let names = |at: [usize; 2]| {
        [0, 1].map(|side| trees[side].vertices()[at[side]].name.as_deref().unwrap_or("no switch"))
    };
    let mut places = (0..hosts.len()).map(|node| (up([node; 2]), node)).collect_vec();
    let mut moves = Vec::new();
    loop {
        let mut by_pair = places.drain(..).into_group_map().into_iter().collect_vec();
        by_pair.sort_by_key(|(pair, nodes)| (Reverse(nodes.len()), !names(*pair).iter().all_equal(), *pair));
        // Each switch has one counterpart: the one that it shares most nodes with.
        let mut taken = [FxHashSet::default(), FxHashSet::default()];
        for (pair, nodes) in by_pair {
            if (0..2).any(|side| taken[side].contains(&pair[side])) {
                let [configured, cabled] = names(pair).map(str::to_owned);
                moves.push(Move {
                    nodes: sorted(nodes.iter().map(|&node| &hosts[node])),
                    configured,
                    cabled,
                });
            } else {
                (0..2).for_each(|side| _ = taken[side].insert(pair[side]));
                places.extend(nodes.into_iter().map(|node| (up(pair), node)));
            }
        }
        // A configuration may leave out the upper levels, or add a top.
        let has_branches = |side: usize| !places.iter().map(|(pair, _)| pair[side]).all_equal();
        if only_leaves || !(0..2).all(has_branches) {
            return moves;
        }
    }
}
