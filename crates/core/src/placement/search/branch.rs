//! The tree as the search fills it: bins with room for so many vertices, below switches.

use std::cmp::Reverse;

use itertools::Itertools;

use super::graph::NONE;
use crate::sorting::OrderedByKey;
use crate::topology::Tree;

/// A bin's path from the top of its tree, its number and its room.
type Bin<'a> = (&'a [u32], u32, usize);

pub struct Branch {
    /// For a bin, its vertex in the tree.
    pub bin: u32,
    pub room: usize,
    /// Whether the first node is here, and so vertex 0 must be.
    pub leads: bool,
    /// Empty for a bin; otherwise at least two, with any that leads first.
    pub below: Vec<Branch>,
}

impl Branch {
    /// Each node is a bin.
    pub fn of_nodes(tree: &Tree, rooms: &[u32]) -> Self {
        Self::of_subtree(tree, tree.root(), rooms)
    }

    /// Each node at or below `top` is a bin.
    pub fn of_subtree(tree: &Tree, top: usize, rooms: &[u32]) -> Self {
        Self::new(tree, top, &|vertex| (rooms.get(vertex).map_or(0, |&room| room as usize), vertex == 0))
    }

    /// Each switch is a bin with room for one vertex a node. Those nodes are all alike to the score,
    /// so there is nothing to search among them.
    pub fn of_switches(tree: &Tree) -> Self {
        Self::new(tree, tree.root(), &|vertex| {
            let children = &tree.vertices()[vertex].children;
            (
                children.iter().filter(|&&child| child < tree.walk().len()).count(),
                children.first() == Some(&0),
            )
        })
    }

    /// None of the bins leads.
    pub fn of_paths(bins: Vec<Bin>) -> Self {
        let by_step = bins.into_iter().into_group_map_by(|(path, ..)| path.first().copied());
        let branch = |(step, bins): (Option<u32>, Vec<Bin>)| match (step, bins[0]) {
            (None, (_, bin, room)) => Self { bin, room, leads: false, below: Vec::new() },
            _ => Self::of_paths(bins.into_iter().map(|(path, bin, room)| (&path[1..], bin, room)).collect()),
        };
        Self::join(by_step.into_iter().ordered_by_key(|(_, bins)| bins[0].1).map(branch))
    }

    /// `bin` tells the room of a vertex itself, and whether it leads.
    fn new(tree: &Tree, vertex: usize, bin: &impl Fn(usize) -> (usize, bool)) -> Self {
        let (room, leads) = bin(vertex);
        let own = Self { bin: vertex as u32, room, leads, below: Vec::new() };
        let children = &tree.vertices()[vertex].children;
        if children.is_empty() {
            return own;
        }
        Self::join(children.iter().map(|&child| Self::new(tree, child, bin)).chain([own]))
    }

    fn join(branches: impl Iterator<Item = Self>) -> Self {
        let mut below: Vec<_> = branches.filter(|branch| branch.room > 0).collect();
        if let Some(index) = below.iter().position(|branch| branch.leads) {
            below[..=index].rotate_right(1);
        }
        if below.len() == 1 {
            return below.remove(0);
        }
        Self { bin: NONE, room: room_of(&below), leads: below.iter().any(|branch| branch.leads), below }
    }

    /// The same tree with only the chosen bins.
    pub fn only(&self, chosen: &[bool]) -> Self {
        if self.below.is_empty() && chosen[self.bin as usize] {
            return Self { below: Vec::new(), ..*self };
        }
        Self::join(self.below.iter().map(|branch| branch.only(chosen)))
    }

    /// Appends each bin once for each vertex that it has room for.
    pub fn walk(&self, bins: &mut Vec<u32>) {
        if self.below.is_empty() {
            bins.resize(bins.len() + self.room, self.bin);
        }
        self.below.iter().for_each(|branch| branch.walk(bins));
    }
}

pub fn room_of<'a>(branches: impl IntoIterator<Item = &'a Branch>) -> usize {
    branches.into_iter().map(|branch| branch.room).sum()
}

/// Deals two or more branches into two sets of nearly equal room, in falling order of what
/// `priority` makes of their rooms. The first branch is in the first set.
pub fn halve<'a>(branches: &[&'a Branch], mut priority: impl FnMut(usize) -> usize) -> [Vec<&'a Branch>; 2] {
    let (mut sets, mut rooms) = ([vec![branches[0]], Vec::new()], [branches[0].room, 0]);
    for branch in branches[1..].iter().sorted_by_cached_key(|branch| Reverse(priority(branch.room))) {
        let emptier = usize::from(rooms[1] < rooms[0]);
        sets[emptier].push(branch);
        rooms[emptier] += branch.room;
    }
    sets
}
