//! A plan beside Slurm's order.

use anyhow::Result;
use topo_order_core::placement::{Loads, Pattern, Plan, Request};
use topo_order_core::topology::Tree;

use super::ranks::{Ranks, ranks_below};

/// What the two orders are called, wherever a pair of things goes with them.
pub(crate) const ORDERS: [&str; 2] = ["Slurm's order", "topo-order"];

pub(crate) struct Report<'a> {
    pub(crate) request: &'a Request,
    pub(crate) tree: &'a Tree,
    pub(crate) plan: &'a Plan,
    pub(crate) orders: [Order; 2],
}

pub(crate) struct Order {
    pub(crate) loads: Loads,
    /// At or below each vertex of the tree.
    pub(crate) ranks: Vec<Ranks>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(
        request: &'a Request,
        tree: &'a Tree,
        pattern: &Pattern,
        plan: &'a Plan,
    ) -> Result<Self> {
        let given_index = |&node: &u32| plan.nodes()[node as usize].original_index as u32;
        let placed: Vec<_> = plan.node_of_rank().iter().map(given_index).collect();
        let order = |node_of_rank| -> Result<_> {
            let loads = Loads::new(request, tree, pattern, node_of_rank)?;
            Ok(Order { loads, ranks: ranks_below(tree, node_of_rank) })
        };
        Ok(Self { request, tree, plan, orders: [order(request.original_layout())?, order(&placed)?] })
    }

    pub(crate) fn is_node(&self, vertex: usize) -> bool {
        vertex < self.request.hosts().len()
    }

    pub(crate) fn name(&self, vertex: usize) -> &str {
        match &self.tree.vertices()[vertex].name {
            Some(name) => name,
            None if self.is_node(vertex) => &self.request.hosts()[vertex],
            None => "(no switch)",
        }
    }
}
