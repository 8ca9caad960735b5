//! Hop-bytes: every byte times the links that it crosses. It is a model, not a predicted time.

use anyhow::Result;

use super::pattern::Flows;
use super::{Pattern, Request};
use crate::topology::Tree;

pub fn hop_bytes(flows: &Flows, tree: &Tree, node_of_rank: &[u32]) -> u64 {
    flows.weighted(node_of_rank, |from, to| hops(tree, from, to))
}

pub fn hops(tree: &Tree, from: u32, to: u32) -> u64 {
    tree.path(from as usize, to as usize).count() as u64
}

/// The traffic on the uplink of each vertex, both ways. The sum is the hop-bytes.
pub fn compute_uplink_loads(flows: &Flows, tree: &Tree, node_of_rank: &[u32]) -> Vec<u64> {
    let mut loads = vec![0; tree.vertices().len()];
    flows.between(node_of_rank, |(from, to, amount)| {
        tree.path(from as usize, to as usize).for_each(|vertex| loads[vertex] += amount);
    });
    loads
}

pub fn sum_loads(loads: &[u64]) -> u64 {
    loads.iter().copied().fold(0, u64::saturating_add)
}

/// For each switch, the load of the busiest uplink of its level in the original layout. For each node,
/// that of the busiest link of all.
pub struct UplinkLimits(Vec<u64>);

impl UplinkLimits {
    pub fn new(tree: &Tree, original_loads: &[u64]) -> Self {
        let heights = heights(tree);
        let mut max_loads = vec![0; heights.iter().max().map_or(0, |height| height + 1)];
        for (&height, &load) in heights.iter().zip(original_loads) {
            max_loads[height] = load.max(max_loads[height]);
        }
        // Gathering heavy ranks can load their node's link more while it relieves every switch.
        max_loads[0] = max_loads.iter().copied().max().unwrap_or(0);
        Self(heights.into_iter().map(|height| max_loads[height]).collect())
    }

    pub fn compute_excess(&self, vertex: usize, load: u64) -> u64 {
        load.saturating_sub(self.0[vertex])
    }

    pub fn accepts(&self, loads: &[u64]) -> bool {
        loads.iter().zip(&self.0).all(|(load, limit)| load <= limit)
    }
}

/// Where a placement's hop-bytes arise.
#[derive(Debug, Clone, PartialEq)]
pub struct Loads {
    /// All the traffic, within nodes too.
    pub total: u64,
    /// On the uplink of each vertex of the tree, both ways. Their sum is the score.
    pub uplinks: Vec<u64>,
    /// The traffic that leaves its node, then that which leaves its leaf switch, and so on up.
    pub leaving: Vec<u64>,
}

impl Loads {
    /// `node_of_rank` holds indices into the job's hosts.
    pub fn new(request: &Request, tree: &Tree, pattern: &Pattern, node_of_rank: &[u32]) -> Result<Self> {
        let flows = pattern.flows(request)?;
        let (vertices, heights) = (tree.vertices(), heights(tree));
        let (mut uplinks, mut leaving) = (vec![0; vertices.len()], vec![0; heights[tree.root()]]);
        flows.between(node_of_rank, |(from, to, amount)| {
            let mut turn = 0;
            for vertex in tree.path(from as usize, to as usize) {
                uplinks[vertex] += amount;
                turn = turn.max(vertices[vertex].parent.map_or(0, |parent| heights[parent]));
            }
            leaving[..turn].iter_mut().for_each(|level| *level += amount);
        });
        Ok(Self { total: flows.total(), uplinks, leaving })
    }
}

/// The links from each vertex down to its farthest node.
pub fn heights(tree: &Tree) -> Vec<usize> {
    let mut heights = vec![0; tree.vertices().len()];
    for &node in tree.walk() {
        let above = std::iter::successors(Some(node), |&vertex| tree.vertices()[vertex].parent);
        above.enumerate().for_each(|(height, vertex)| heights[vertex] = height.max(heights[vertex]));
    }
    heights
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topology::{Start, conf};

    #[test]
    fn a_nodes_link_may_take_as_much_as_the_busiest_link_had() {
        let text = "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=top Switches=a,b";
        let tree = Tree::new(&conf::parse(text, None).unwrap(), &"n[1-4]".parse().unwrap(), Start::FirstNode);
        let leaf = tree.vertices()[0].parent.unwrap();
        for (leaf_load, expected_excesses) in [(9, [1, 1]), (2, [5, 8])] {
            let mut loads = vec![0; tree.vertices().len()];
            (loads[0], loads[leaf]) = (5, leaf_load);
            let limits = UplinkLimits::new(&tree, &loads);
            assert_eq!([0, leaf].map(|vertex| limits.compute_excess(vertex, 10)), expected_excesses);
        }
    }
}
