//! Swaps the ranks of whole nodes, to bring every uplink within its limit.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::effort::Effort;
use crate::placement::pattern::Flows;
use crate::placement::score::{UplinkLimits, compute_uplink_loads};
use crate::topology::Tree;

const MAX_WORK: usize = 4_000_000;
/// Bounds the work on small jobs, which have few swaps to try.
const MAX_WORK_PER_NODE_PAIR: usize = 1000;

/// Makes the random swaps that reduce the load above `limits`, or else do not raise the hop-bytes.
/// A layout within the limits stays within them, and node 0 keeps its ranks.
pub fn swap_nodes(
    flows: &Flows,
    tree: &Tree,
    tasks: &[u32],
    limits: &UplinkLimits,
    layout: &[u32],
) -> Vec<u32> {
    let node_count = tasks.len();
    let mut state = SwapState::new(flows, tree, layout);
    let mut effort = Effort::new(MAX_WORK.min(MAX_WORK_PER_NODE_PAIR * (node_count - 1).pow(2)));
    let mut changes = Vec::new();
    while effort.left > 0 {
        let groups = [(); 2].map(|()| effort.random.u32(1..node_count as u32) as usize);
        effort.spend(16);
        if tasks[groups[0]] != tasks[groups[1]] {
            continue;
        }
        changes.clear();
        changes.extend(state.compute_new_loads(groups));
        effort
            .spend(changes.len() * groups.iter().map(|&group| state.neighbours[group].len()).sum::<usize>());
        let (mut old, mut new) = ((0, 0), (0, 0));
        for &(switch, new_load) in &changes {
            for ((excess, total), load) in [(&mut old, state.loads[switch]), (&mut new, new_load)] {
                *excess += u128::from(limits.compute_excess(switch, load));
                *total += u128::from(load);
            }
        }
        if !changes.is_empty() && new <= old {
            changes.iter().for_each(|&(switch, load)| state.loads[switch] = load);
            state.node_of_group.swap(groups[0], groups[1]);
        }
    }
    layout.iter().map(|&group| state.node_of_group[group as usize] as u32).collect()
}

/// Group `n` is the set of ranks that starts on node `n`.
struct SwapState<'a> {
    tree: &'a Tree,
    /// Each group's peers and traffic. Unlike a `Graph`'s weights, the amounts are exact.
    neighbours: Vec<Vec<(usize, u64)>>,
    node_of_group: Vec<usize>,
    /// Maintained for switches only: a node's load moves with its group, so their maximum is constant.
    loads: Vec<u64>,
}

impl<'a> SwapState<'a> {
    fn new(flows: &Flows, tree: &'a Tree, layout: &[u32]) -> Self {
        let mut amounts = FxHashMap::<_, u64>::default();
        flows.between(layout, |(from, to, amount)| {
            *amounts.entry((from.min(to) as usize, from.max(to) as usize)).or_default() += amount;
        });
        let mut neighbours = vec![Vec::new(); tree.walk().len()];
        for ((one, other), amount) in amounts {
            neighbours[one].push((other, amount));
            neighbours[other].push((one, amount));
        }
        let node_of_group = (0..neighbours.len()).collect_vec();
        Self { tree, neighbours, node_of_group, loads: compute_uplink_loads(flows, tree, layout) }
    }

    /// The switches between the two groups, each with its uplink's load after their swap.
    fn compute_new_loads(&self, [one, other]: [usize; 2]) -> impl Iterator<Item = (usize, u64)> {
        let vertices = self.tree.vertices();
        let path = self.tree.path(self.node_of_group[one], self.node_of_group[other]);
        path.filter(|&vertex| vertex >= self.neighbours.len()).map(move |switch| {
            let is_below = |group: usize| {
                vertices[switch].span.contains(&vertices[self.node_of_group[group]].span.start)
            };
            let mut load = self.loads[switch];
            for (group, partner) in [(one, other), (other, one)] {
                let side = is_below(group);
                for &(peer, amount) in self.neighbours[group].iter().filter(|&&(peer, _)| peer != partner) {
                    load = if is_below(peer) == side { load + amount } else { load - amount };
                }
            }
            (switch, load)
        })
    }
}
