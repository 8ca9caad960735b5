//! The binding of every rank, small enough to send to all of them.

use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use topo_order_core::binding::Binding;
use topo_order_core::machine::{CpuSet, Machine};
use topo_order_core::slurm::gpus;

#[derive(Debug, Serialize, Deserialize)]
pub struct Pinning {
    /// One for each of the plan's nodes.
    pub nodes: Vec<PinnedNode>,
    /// The ways in which nodes are divided among their ranks, as indices into `shares`.
    divisions: Vec<Vec<usize>>,
    pub shares: Vec<Share>,
    /// Whether a logical id means the same CPU on every node.
    pub numbered_alike: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PinnedNode {
    pub hostname: String,
    /// Nodes that are divided alike have the same number.
    pub division: usize,
    /// Those that the launcher would get wrong.
    pub gpu_variables: gpus::Corrections,
}

/// What one rank gets.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Share {
    pub binding: Binding,
    /// Its hardware threads, as hwloc numbers them.
    pub logical_ids: CpuSet,
}

impl Pinning {
    /// Each of `divisions` is a machine, and the bindings of its ranks.
    pub(super) fn new(nodes: Vec<PinnedNode>, divisions: Vec<(Machine, Vec<Binding>)>) -> Self {
        let numbered_alike = divisions.iter().map(|(machine, _)| &machine.logical_order).all_equal();
        let mut shares = IndexSet::new();
        let divisions = divisions.into_iter().map(|(machine, bindings)| {
            let share = |binding: Binding| Share { logical_ids: machine.logical_ids(&binding.cpus), binding };
            bindings.into_iter().map(|binding| shares.insert_full(share(binding)).0).collect()
        });
        Self { nodes, divisions: divisions.collect(), shares: shares.into_iter().collect(), numbered_alike }
    }

    /// `node` is an index into the plan's nodes, and `turn` counts its ranks from the lowest.
    pub fn share(&self, node: usize, turn: usize) -> &Share {
        &self.shares[self.divisions[self.nodes[node].division][turn]]
    }

    /// For each division, its ranks' slots in Open MPI's rankfile.
    pub(super) fn format_slots(&self) -> Vec<Vec<String>> {
        let format = |&share: &usize| self.shares[share].logical_ids.to_string();
        self.divisions.iter().map(|shares| shares.iter().map(format).collect()).collect()
    }

    /// For each division, its ranks' CPUs as `0x3,0xC`.
    pub(super) fn masks(&self) -> Vec<String> {
        let masks = self.shares.iter().map(|share| format!("0x{}", share.binding.cpus.mask())).collect_vec();
        self.divisions.iter().map(|shares| shares.iter().map(|&share| &masks[share]).join(",")).collect()
    }
}
