//! The traffic inside each node of a plan, in a form that is small enough to send to all of them.

use anyhow::{Context, Result};
use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::placement::{Node, Pattern, Plan};
use crate::traffic::{Flow, Traffic};

/// Up to so many pairs of ranks, the amounts stay exact.
const MOST_EXACT_PAIRS: usize = 20_000;
/// They pack to about 3 bytes each.
const MOST_PAIRS: usize = 400_000;

/// The flows between ranks that share a node, for every node of a plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum LocalTraffic {
    /// Ranks in order are best, or there is too much to tell.
    #[default]
    InOrder,
    /// A pattern from which each node works out its own part.
    Shape(String),
    /// The unlike lists of flows, and for each node the index of its own.
    Listed(Vec<Vec<Flow>>, Vec<usize>),
}

impl LocalTraffic {
    /// Extracts the flows of `pattern` that stay inside the nodes of `plan`.
    pub fn new(plan: &Plan, pattern: &Pattern) -> Result<Self> {
        match pattern {
            Pattern::Ring | Pattern::Auto(_) | Pattern::Groups(_) | Pattern::LearnedNodes(..) => {
                Ok(Self::InOrder)
            }
            Pattern::Grid(_) | Pattern::Torus(_) => Ok(Self::Shape(pattern.to_string())),
            Pattern::Traffic(_, traffic) | Pattern::Learned(_, traffic) => Self::list(plan, traffic),
        }
    }

    /// The flows among the ranks of the plan's `node`, which are numbered from 0.
    pub fn on(&self, plan: &Plan, node: usize) -> Result<Vec<Flow>> {
        match self {
            Self::InOrder => Ok(Vec::new()),
            Self::Shape(spec) => {
                let ranks = plan.node_of_rank().iter().positions(|&own| own as usize == node);
                let ranks = ranks.map(|rank| rank as u32).collect_vec();
                Ok(Pattern::load(spec)?.among(plan.node_of_rank().len(), &ranks)?.flows().to_vec())
            }
            Self::Listed(lists, of_node) => of_node
                .get(node)
                .and_then(|&list| lists.get(list).cloned())
                .with_context(|| format!("no traffic list for node {node} of {}", of_node.len())),
        }
    }

    fn list(plan: &Plan, traffic: &Traffic) -> Result<Self> {
        let mut local = vec![0; plan.node_of_rank().len()];
        plan.ranks_by_node().iter().flat_map(|ranks| ranks.iter().zip(0..)).for_each(|(&rank, number)| {
            local[rank as usize] = number;
        });
        let mut inside = vec![Vec::new(); plan.nodes().len()];
        for &(from, to, amount) in traffic.flows() {
            let [node, other] = [from, to].map(|rank| plan.node_of_rank().get(rank as usize));
            if let Some(&node) = node.filter(|_| node == other) {
                inside[node as usize].push((local[from as usize], local[to as usize], amount));
            }
        }
        let pairs =
            |(flows, node): (_, &Node)| Traffic::new(node.tasks as usize, flows).map(|own| own.pairs());
        let mut inside: Vec<_> = inside.into_iter().zip(plan.nodes()).map(pairs).try_collect()?;
        if inside.iter().map(Vec::len).sum::<usize>() > MOST_EXACT_PAIRS {
            // Round amounts pack well, and make more nodes alike.
            inside
                .iter_mut()
                .flatten()
                .for_each(|(.., amount)| *amount &= u64::MAX << amount.ilog2().saturating_sub(2));
        }
        let mut lists = IndexSet::new();
        let of_node = inside.into_iter().map(|flows| lists.insert_full(flows).0).collect();
        let pair_count: usize = lists.iter().map(Vec::len).sum();
        if pair_count > MOST_PAIRS {
            log::warn!(
                "inside the nodes, ranks stay in order: {pair_count} communicating pairs exceed the limit of {MOST_PAIRS}"
            );
            return Ok(Self::InOrder);
        }
        Ok(Self::Listed(lists.into_iter().collect(), of_node))
    }
}
