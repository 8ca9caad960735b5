//! The ways to search. Each returns the node of every rank, with every node's task count kept and
//! rank 0 on the first node.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::branch::Branch;
use super::graph::Graph;
use super::mapping::{self, Target};
use super::tidy::tidy;
use super::tiles::Grid;
use crate::placement::constraint::LauncherConstraint;
use crate::placement::distribution::Distribution;
use crate::placement::pattern::Flows;
use crate::placement::request::Request;
use crate::placement::score::{hop_bytes, hops};
use crate::sorting::OrderedByKey;
use crate::topology::Tree;

/// The work for each kind of search. A million is about two milliseconds.
const WORK_ON_RANKS: usize = 4_000_000;
const WORK_ON_NODES: usize = 3_000_000;
const WORK_ON_TILES: usize = 700_000;
/// A grid is tiled in as many ways as this work allows, and only the best get nodes.
const WORK_ON_TILING: usize = 9_000_000;
const MAX_TILING_COUNT: usize = 12;
/// Above this size a grid's estimated surfaces are accurate, so the first few accepted tilings suffice.
const LARGE_GRID_SIZE: usize = 20_000;
const LARGE_GRID_TILING_COUNT: usize = 4;
/// With more nodes, mapping the tiles would take much longer than all the rest.
const MOST_TILES: usize = 20_000;

pub struct Search<'a> {
    request: &'a Request,
    tree: &'a Tree,
    flows: &'a Flows<'a>,
}

impl<'a> Search<'a> {
    pub fn new(request: &'a Request, tree: &'a Tree, flows: &'a Flows<'a>) -> Self {
        Self { request, tree, flows }
    }

    /// Ranks are dealt by `distribution`, to the nodes in a new order.
    pub fn whole_nodes(&self, distribution: Distribution) -> Vec<u32> {
        let tasks = self.request.tasks();
        let orders = [(0..tasks.len()).collect_vec(), self.aligned_order()].into_iter().dedup();
        let placements = orders.map(|order| self.seat(&distribution.over(order, tasks), WORK_ON_NODES));
        let best = placements.reduce(|one, other| {
            std::cmp::min_by_key(one, other, |placement| hop_bytes(self.flows, self.tree, placement))
        });
        best.unwrap_or_default()
    }

    /// An order of the nodes in which the lines along the fastest axis, such as tensor groups, start
    /// where nodes do: nodes that hold whole lines, and then those that complete each other.
    fn aligned_order(&self) -> Vec<usize> {
        let tasks = self.request.tasks();
        let (line, each) = match self.flows {
            Flows::Lattice(lattice) if lattice.axes.len() > 1 => {
                (lattice.axes[0].size, lattice.workers_per_rank)
            }
            _ => (1, 1),
        };
        let odd = |node: usize| tasks[node] as usize * each % line;
        let mut waiting: BTreeMap<_, _> =
            (1..tasks.len()).rev().into_group_map_by(|&node| odd(node)).into_iter().collect();
        let (mut order, mut filled) = (vec![0], odd(0));
        while let Some((&any, _)) = waiting.last_key_value() {
            let rest = Some((line - filled) % line).filter(|rest| waiting.contains_key(rest)).unwrap_or(any);
            let nodes = waiting.entry(rest).or_default();
            order.extend(nodes.pop());
            if nodes.is_empty() {
                waiting.remove(&rest);
            }
            filled = (filled + rest) % line;
        }
        order
    }

    /// Moves blocks of `size` consecutive ranks, which the first node must have room for. The last
    /// ranks fill the room that whole blocks leave.
    pub fn blocks(&self, size: u32) -> Vec<u32> {
        let (tasks, ranks) = (self.request.tasks(), self.request.original_layout().len());
        if ranks == tasks.len() {
            return self.whole_nodes(Distribution::Block);
        }
        let (rooms, rest): (Vec<_>, Vec<_>) = tasks.iter().map(|tasks| (tasks / size, tasks % size)).unzip();
        let block_of_rank = (0..ranks as u32).map(|rank| rank / size).collect_vec();
        let graph = Graph::of(self.flows, &block_of_rank, rooms.iter().sum::<u32>() as usize);
        let root = Branch::of_nodes(self.tree, &rooms);
        let nodes = self.map(&graph, &root, WORK_ON_RANKS);
        let in_blocks = nodes.into_iter().flat_map(|node| std::iter::repeat_n(node, size as usize));
        self.tidy(
            in_blocks.chain(Distribution::Block.over(self.tree.walk().iter().copied(), &rest)).collect(),
        )
    }

    /// Moves ranks only within the largest subtrees of at most `max_height`, so that the uplinks at and
    /// above their tops keep the loads of the original layout.
    pub fn place_within_subtrees(&self, heights: &[usize], max_height: usize) -> Vec<u32> {
        let (tree, tasks) = (self.tree, self.request.tasks());
        let get_parent =
            |&vertex: &usize| tree.vertices()[vertex].parent.filter(|&parent| heights[parent] <= max_height);
        let find_top = |node| std::iter::successors(Some(node), get_parent).last().unwrap_or(node);
        let tops = (0..tasks.len()).map(find_top).collect_vec();
        let mut layout = self.request.original_layout().to_vec();
        let mut ranks_by_top = BTreeMap::<usize, Vec<u32>>::new();
        for (&node, rank) in layout.iter().zip(0..) {
            ranks_by_top.entry(tops[node as usize]).or_default().push(rank);
        }
        let subtrees = ranks_by_top.iter().map(|(&top, ranks)| (Branch::of_subtree(tree, top, tasks), ranks));
        if let Flows::Lattice(lattice) = self.flows {
            let grid = Grid::new(&lattice.axes);
            subtrees.for_each(|(root, ranks)| grid.bisect_subset(ranks, &root, &mut layout));
        } else {
            let graph = Graph::of(self.flows, &(0..layout.len() as u32).collect_vec(), layout.len());
            for (root, ranks) in subtrees {
                let nodes = self.map(&graph.part(ranks), &root, WORK_ON_RANKS / ranks_by_top.len());
                ranks.iter().zip(nodes).for_each(|(&rank, node)| layout[rank as usize] = node);
            }
        }
        self.tidy(layout)
    }

    /// Halves a grid as the tree halves, which keeps each switch's part compact.
    pub fn halves(&self, grid: &Grid) -> Vec<u32> {
        self.tidy(grid.bisect(&Branch::of_nodes(self.tree, self.request.tasks())))
    }

    /// Cuts a grid into a compact tile for each node, and then finds the tiles their nodes. The
    /// first `uncut` axes stay whole, and tilings that `reader` does not take are left out.
    pub fn tilings(
        &self,
        grid: &Grid,
        uncut: usize,
        reader: LauncherConstraint,
    ) -> impl Iterator<Item = Vec<u32>> {
        let tasks = self.request.tasks();
        let slicings = if tasks.len() <= MOST_TILES { grid.slicings(tasks.len(), uncut) } else { Vec::new() };
        let tries = (WORK_ON_TILING / grid.size()).clamp(1, MAX_TILING_COUNT);
        let tilings = slicings.iter().take(tries).map(|slicing| grid.tile(slicing, tasks));
        let max_accepted_count = if grid.size() > LARGE_GRID_SIZE { LARGE_GRID_TILING_COUNT } else { tries };
        let taken = tilings.filter(|tiles| reader.accepts(tiles)).take(max_accepted_count);
        let rated = taken.map(|tiles| (self.flows.weighted(&tiles, |_, _| 1), tiles));
        let best =
            rated.k_smallest_by_key(if tries == MAX_TILING_COUNT { 2 } else { 1 }, |&(surface, _)| surface);
        best.map(|(_, tiles)| self.seat(&tiles, WORK_ON_TILES))
    }

    fn map(&self, graph: &Graph, root: &Branch, work: usize) -> Vec<u32> {
        let hops = |from, to| hops(self.tree, from, to);
        mapping::map(graph, &Target { root, bins: self.tree.vertices().len(), hops: &hops }, work)
    }

    fn tidy(&self, node_of_rank: Vec<u32>) -> Vec<u32> {
        tidy(self.tree, self.request.tasks(), node_of_rank)
    }

    /// Gives each set of ranks a node. Set `n` must be as large as node `n`'s task count.
    fn seat(&self, set_of_rank: &[u32], work: usize) -> Vec<u32> {
        let (tree, tasks) = (self.tree, self.request.tasks());
        let graph = Graph::of(self.flows, set_of_rank, tasks.len());
        let switches = self.map(&graph, &Branch::of_switches(tree), work);

        let seat_of = |node: usize| (tree.vertices()[node].parent.unwrap_or(node) as u32, tasks[node]);
        let mut free: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        tree.walk().iter().rev().for_each(|&node| free.entry(seat_of(node)).or_default().push(node));
        let mut nodes = switches
            .into_iter()
            .zip(tasks)
            .map(|(switch, &size)| free.get_mut(&(switch, size))?.pop())
            .collect_vec();
        // Where a switch has no node of the right size, another that is left over will do.
        let spare = free
            .into_values()
            .flatten()
            .ordered_by_key(|&node| (tasks[node], tree.vertices()[node].span.start));
        let unseated = (0..tasks.len()).filter(|&set| nodes[set].is_none()).ordered_by_key(|&set| tasks[set]);
        unseated.zip(spare).for_each(|(set, node)| nodes[set] = Some(node));
        self.tidy(set_of_rank.iter().map(|&set| nodes[set as usize].unwrap_or_default() as u32).collect())
    }
}
