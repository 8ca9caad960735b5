//! The level of each switch, from the cabling alone.

use std::collections::VecDeque;

use itertools::Itertools;
use topo_order_core::topology::Nesting;

use super::Fabric;

/// Leaves are on level 0, and every other switch is as high as it is far from the nearest leaf. So
/// only links between two levels count, and those cannot form a cycle.
pub(crate) struct Levels<'a> {
    fabric: &'a Fabric<'a>,
    /// `None` for a switch that no leaf can reach.
    levels: Vec<Option<usize>>,
}

impl<'a> Levels<'a> {
    /// `adapters` counts those of hosts on each switch, and `islands` is from [`islands`].
    ///
    /// A switch with few hosts is a leaf with hosts down, or a spine with a storage server. It is a
    /// spine if it does a spine's work when only the well-filled switches are taken for leaves.
    pub(crate) fn new(fabric: &'a Fabric<'a>, adapters: &[usize], islands: &[usize]) -> Self {
        let links = |switch: usize| fabric.switches[switch].links.len();
        let filling = |switch: usize| adapters[switch] as f64 / links(switch).max(1) as f64;
        let fullest = (0..adapters.len())
            .map(|switch| (islands[switch], filling(switch)))
            .into_grouping_map()
            .max_by(|_, one, other| one.total_cmp(other));
        let is_filled = |switch: usize| {
            adapters[switch] > 0 && 2.0 * filling(switch) > fullest[&islands[switch]].min(1.0)
        };
        let spines = Self::above(fabric, is_filled).spines();
        Self::above(fabric, |switch| adapters[switch] > 0 && !spines[switch])
    }

    fn above(fabric: &'a Fabric<'a>, is_leaf: impl Fn(usize) -> bool) -> Self {
        let mut levels = (0..fabric.switches.len()).map(|switch| is_leaf(switch).then_some(0)).collect_vec();
        let mut queue: VecDeque<_> = levels.iter().positions(Option::is_some).map(|leaf| (leaf, 0)).collect();
        while let Some((switch, level)) = queue.pop_front() {
            for &peer in &fabric.switches[switch].links {
                if levels[peer].is_none() && level + 2 < topo_order_core::limits::TREE_DEPTH {
                    levels[peer] = Some(level + 1);
                    queue.push_back((peer, level + 1));
                }
            }
        }
        Self { fabric, levels }
    }

    pub(crate) fn of(&self, switch: usize) -> usize {
        self.levels[switch].unwrap_or(0)
    }

    pub(crate) fn is_leaf(&self, switch: usize) -> bool {
        self.levels[switch] == Some(0)
    }

    /// The switches one level down, once for each cable.
    pub(crate) fn children(&self, switch: usize) -> impl Iterator<Item = usize> {
        let below = self.of(switch).checked_sub(1);
        self.links(switch).filter(move |&peer| below.is_some() && self.levels[peer] == below)
    }

    /// Whether each switch joins branches that are apart below it, or leads up to one that does.
    /// A leaf whose hosts are all down does neither: it only seems to be above its spines.
    pub(crate) fn joining(&self) -> Vec<bool> {
        let mut joining = self.widths().into_iter().map(|width| width > 1).collect_vec();
        for switch in (0..joining.len()).sorted_by_key(|&switch| self.of(switch)).rev() {
            if joining[switch] {
                self.children(switch).for_each(|child| joining[child] = true);
            }
        }
        joining
    }

    fn spines(&self) -> Vec<bool> {
        let widths = self.widths();
        let widest = widths
            .iter()
            .enumerate()
            .map(|(switch, &width)| (self.of(switch), width))
            .into_grouping_map()
            .max();
        // In a mesh or a dragonfly, most links stay within a level.
        let is_meshed = |switch: usize| {
            let level = self.links(switch).filter(|&peer| self.levels[peer] == self.levels[switch]).count();
            2 * level >= self.links(switch).count()
        };
        let is_meshed = (0..widths.len()).map(is_meshed).collect_vec();
        let is_spine = |(switch, &width): (usize, &usize)| {
            // A leaf may be cabled to a few line chips of a director. A core reaches most of them.
            let is_wide = width > 1 && (self.of(switch) == 1 || 2 * width > widest[&self.of(switch)]);
            is_wide && !is_meshed[switch] && !self.children(switch).all(|child| is_meshed[child])
        };
        widths.iter().enumerate().map(is_spine).collect()
    }

    /// How many separate branches each switch has below it. Every leaf is a branch of its own.
    fn widths(&self) -> Vec<usize> {
        let count = self.levels.len();
        let below = |switch| match self.is_leaf(switch) {
            true => vec![switch],
            false => self.children(switch).map(|child| count + child).collect(),
        };
        Nesting::new(count, &(0..count).map(|switch| self.of(switch)).collect_vec(), below).widths
    }

    fn links(&self, switch: usize) -> impl Iterator<Item = usize> {
        self.fabric.switches[switch].links.iter().copied()
    }
}

/// For each switch, the first of the switches that it is connected to: by cables, or by `also`.
pub(crate) fn islands(fabric: &Fabric, also: &[Vec<usize>]) -> Vec<usize> {
    let mut islands = vec![usize::MAX; fabric.switches.len()];
    for first in 0..islands.len() {
        let mut pending = vec![first];
        while let Some(switch) = pending.pop() {
            if islands[switch] == usize::MAX {
                islands[switch] = first;
                pending.extend(
                    fabric.switches[switch].links.iter().chain(also.get(switch).into_iter().flatten()),
                );
            }
        }
    }
    islands
}
