//! Of the placements that score the same, picks the one that follows Slurm's order.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::sorting::OrderedByKey;
use crate::topology::Tree;

/// Two branches of the same form below one switch can swap their ranks without changing the score.
/// This gives the lower ranks to the branch that comes first in the walk.
pub fn tidy(tree: &Tree, tasks: &[u32], mut node_of_rank: Vec<u32>) -> Vec<u32> {
    let count = tree.vertices().len();
    let mut branches = Branches { tree, forms: vec![0; count], lowest: vec![usize::MAX; count] };
    node_of_rank.iter().enumerate().rev().for_each(|(rank, &node)| branches.lowest[node as usize] = rank);
    branches.survey(tree.root(), tasks, &mut FxHashMap::default());
    let mut moves = vec![0; tasks.len()];
    branches.shift(tree.root(), tree.root(), &mut moves);
    node_of_rank.iter_mut().for_each(|node| *node = moves[*node as usize]);
    node_of_rank
}

struct Branches<'a> {
    tree: &'a Tree,
    /// The same number for vertices with the same switches and task counts below them.
    forms: Vec<usize>,
    /// The lowest rank at or below each vertex.
    lowest: Vec<usize>,
}

impl Branches<'_> {
    fn survey(&mut self, vertex: usize, tasks: &[u32], known: &mut FxHashMap<(u32, Vec<usize>), usize>) {
        let children = &self.tree.vertices()[vertex].children;
        for &child in children {
            self.survey(child, tasks, known);
            self.lowest[vertex] = self.lowest[vertex].min(self.lowest[child]);
        }
        let below = children.iter().map(|&child| self.forms[child]).sorted_unstable().collect();
        let unused = known.len();
        self.forms[vertex] = *known.entry((tasks.get(vertex).copied().unwrap_or(0), below)).or_insert(unused);
    }

    /// Moves the ranks below `from` to `to`, which has the same form.
    fn shift(&self, from: usize, to: usize, moves: &mut [u32]) {
        if let Some(node) = moves.get_mut(from) {
            *node = to as u32;
            return;
        }
        let children = |vertex: usize| self.tree.vertices()[vertex].children.iter().copied();
        let by_rank = children(from).ordered_by_key(|&child| (self.forms[child], self.lowest[child]));
        let by_walk = children(to).ordered_by_key(|&child| self.forms[child]);
        by_rank.zip(by_walk).for_each(|(from, to)| self.shift(from, to, moves));
    }
}
