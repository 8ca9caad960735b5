//! Maps a graph onto bins by bisecting it along the tree: the whole, and then small parts again.

use std::cmp::Ordering;

use itertools::Itertools;

use super::bisect::bisect;
use super::branch::{Branch, halve, room_of};
use super::effort::Effort;
use super::graph::Graph;

/// A small graph is solved soon: the most work for each of its vertices and edges.
const MOST_LOOKS: usize = 2000;
/// Whole tries end when so many have scored just as the best did, which is then hard to beat.
const ENOUGH_TIES: usize = 2;
/// The search ends when so many parts in a row have brought nothing.
const FAILURES_PER_BIN: usize = 2;

/// What a graph is mapped onto.
pub struct Target<'a> {
    pub root: &'a Branch,
    /// Every bin's number is below this.
    pub bins: usize,
    /// The links between two bins.
    pub hops: &'a dyn Fn(u32, u32) -> u64,
}

/// The bin of each vertex. One try is made even if it takes more than `work`.
pub fn map(graph: &Graph, target: &Target, work: usize) -> Vec<u32> {
    let (root, work) = (target.root, work.min(MOST_LOOKS * graph.size()));
    let mut bins = Vec::with_capacity(graph.len());
    root.walk(&mut bins);
    let mut mapping = Mapping { graph, target, bins };
    if root.below.is_empty() {
        return mapping.bins;
    }
    let effort = &mut Effort::new(work);
    // Whole tries get half of the work, and another starts only if it would end within that.
    let mut ties = 0;
    while ties < ENOUGH_TIES {
        let left = effort.left;
        match mapping.redo_all(effort) {
            Ordering::Less => ties = 0,
            Ordering::Equal => ties += 1,
            Ordering::Greater => {}
        }
        if effort.left - (left - effort.left) < work as i64 / 2 {
            break;
        }
    }
    let mut failures = 0;
    while effort.left > 0 && failures < FAILURES_PER_BIN * target.bins {
        failures = if mapping.redo_part(effort).is_lt() { 0 } else { failures + 1 };
    }
    mapping.bins
}

struct Mapping<'a> {
    graph: &'a Graph,
    target: &'a Target<'a>,
    /// The best so far.
    bins: Vec<u32>,
}

impl Mapping<'_> {
    fn redo_all(&mut self, effort: &mut Effort) -> Ordering {
        let mut bins = self.bins.clone();
        let all = (0..bins.len() as u32).collect_vec();
        descend(self.graph, &all, &[self.target.root], &mut bins, effort);
        self.keep_unless_worse(bins, &all, effort)
    }

    fn redo_part(&mut self, effort: &mut Effort) -> Ordering {
        let (chosen, vertices) = self.neighbourhood(effort);
        let mut bins = self.bins.clone();
        descend(
            &self.graph.part(&vertices),
            &vertices,
            &[&self.target.root.only(&chosen)],
            &mut bins,
            effort,
        );
        effort.spend(2 * bins.len() + 4 * chosen.len() + 256);
        self.keep_unless_worse(bins, &vertices, effort)
    }

    /// Chooses a few bins at random that talk much. Returns them and their vertices, in order.
    fn neighbourhood(&self, effort: &mut Effort) -> (Vec<bool>, Vec<u32>) {
        const MOST_STEPS: usize = 200;
        let random = &mut effort.random;
        let (mut chosen, mut vertices) = (vec![false; self.target.bins], Vec::new());
        let (mut bin, mut wanted) = (self.bins[random.usize(..self.bins.len())], random.u32(2..=4));
        for _ in 0..MOST_STEPS {
            if !std::mem::replace(&mut chosen[bin as usize], true) {
                vertices.extend(self.bins.iter().positions(|&own| own == bin).map(|vertex| vertex as u32));
                wanted -= 1;
            }
            if wanted == 0 {
                break;
            }
            let edges = self.graph.edges(vertices[random.usize(..vertices.len())] as usize);
            let mut skip = random.i64(0..edges.iter().map(|edge| i64::from(edge.weight)).sum::<i64>().max(1));
            let edge = edges.iter().find(|edge| {
                skip -= i64::from(edge.weight);
                skip < 0
            });
            bin = edge.map_or(bin, |edge| self.bins[edge.to as usize]);
            effort.left -= edges.len() as i64 + 4;
        }
        vertices.sort_unstable();
        (chosen, vertices)
    }

    /// Only `vertices` may have moved. Returns how the new score compares with the old.
    fn keep_unless_worse(&mut self, bins: Vec<u32>, vertices: &[u32], effort: &mut Effort) -> Ordering {
        let moved = |vertex: usize| bins[vertex] != self.bins[vertex];
        let mut loss = 0;
        for from in vertices.iter().map(|&vertex| vertex as usize).filter(|&vertex| moved(vertex)) {
            let edges = self.graph.edges(from);
            for edge in edges.iter().filter(|edge| edge.to as usize > from || !moved(edge.to as usize)) {
                let length = |bins: &[u32]| (self.target.hops)(bins[from], bins[edge.to as usize]) as i64;
                loss += i64::from(edge.weight) * (length(&bins) - length(&self.bins));
            }
            effort.spend(2 * edges.len());
        }
        if loss <= 0 {
            self.bins = bins;
        }
        loss.cmp(&0)
    }
}

/// Shares out `graph`, whose vertices are `names` in the whole graph, among `branches`.
fn descend(graph: &Graph, names: &[u32], branches: &[&Branch], bins: &mut [u32], effort: &mut Effort) {
    match branches {
        [bin] if bin.below.is_empty() => names.iter().for_each(|&name| bins[name as usize] = bin.bin),
        [switch] => descend(graph, names, &switch.below.iter().collect_vec(), bins, effort),
        _ => {
            // Each try groups the branches a little differently.
            let sets = halve(branches, |room| room * effort.random.usize(16..=32));
            let sides = bisect(graph, room_of(sets[0].iter().copied()), branches[0].leads, effort);
            effort.spend(graph.size());
            for (set, side) in sets.iter().zip([false, true]) {
                let half =
                    sides.iter().positions(|&own| own == side).map(|vertex| vertex as u32).collect_vec();
                let names = half.iter().map(|&vertex| names[vertex as usize]).collect_vec();
                // A single bin needs no graph.
                let is_one_bin = matches!(set[..], [only] if only.below.is_empty());
                descend(&graph.part(if is_one_bin { &[] } else { &half }), &names, set, bins, effort);
            }
        }
    }
}
