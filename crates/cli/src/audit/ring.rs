//! The hop-bytes of a ring of ranks, without planning it.
//!
//! With ranks in blocks, a ring visits each node once, whatever its task count. So it crosses each
//! node's link twice, and the rest of its score is a tour of the switches that the nodes are on. No
//! tour is shorter than a walk of the tree, which is the order that the planner offers.

use itertools::Itertools;
use topo_order_core::placement::SlurmOrder;
use topo_order_core::topology::Tree;

/// One job's figures. Its scores are those of `topo-order plan` for the same nodes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Verdict {
    pub(crate) nodes: u32,
    pub(crate) leaves: u32,
    /// In the order that the audited release of Slurm gives.
    pub original: u64,
    /// With the nodes grouped by leaf, and the leaves in the topology's order, as Slurm 26.05 has them.
    pub(crate) grouped: u64,
    /// In the plan's order.
    pub ordered: u64,
}

/// Where a node is attached.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Stop {
    /// Its index among the topology's switches.
    pub(crate) leaf: u32,
    /// In the tree. That is the leaf, unless the leaf is a ring or a torus.
    pub(crate) vertex: u32,
}

impl Verdict {
    /// `stops` are those of the job's nodes in order, and need not repeat. It leaves them in another order.
    pub(super) fn new(tree: &Tree, nodes: u32, stops: &mut Vec<Stop>) -> Self {
        let own_links = if nodes > 1 { 2 * u64::from(nodes) } else { 0 };
        let score = |stops: &mut Vec<Stop>| {
            stops.dedup();
            let legs = stops.iter().map(|stop| stop.vertex as usize).circular_tuple_windows();
            own_links + legs.map(|(from, to)| tree.path(from, to).count() as u64).sum::<u64>()
        };
        let get_walk_key = |stop: &Stop| {
            let vertex = &tree.vertices()[stop.vertex as usize];
            (vertex.span.start, vertex.depth)
        };
        let original = score(stops);
        // Within a ring or a torus Slurm follows a curve too, which is taken to be as good as ours.
        stops.sort_by_key(|stop| (stop.leaf, get_walk_key(stop)));
        let grouped = score(stops);
        let leaves = stops.iter().map(|stop| stop.leaf).dedup().count() as u32;
        stops.sort_by_key(get_walk_key);
        Self { nodes, leaves, original, grouped, ordered: score(stops) }
    }

    pub(super) fn with_slurm_order(self, order: SlurmOrder) -> Self {
        match order {
            SlurmOrder::Listed => self,
            SlurmOrder::ByLeaf => Self { original: self.grouped, ..self },
        }
    }

    /// The share of the hop-bytes `before` that ordering saves.
    pub(crate) fn gain(&self, before: u64) -> f64 {
        (before - self.ordered) as f64 / before.max(1) as f64
    }
}
