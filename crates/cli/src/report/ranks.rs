//! The ranks below each switch.

use std::fmt;
use std::iter::successors;
use std::ops::Range;

use itertools::Itertools;
use topo_order_core::ranges;
use topo_order_core::topology::Tree;

/// More than anyone would read in one line.
const MOST_RUNS: usize = 12;

/// The first runs of a set of ranks.
#[derive(Clone, Default)]
pub(crate) struct Ranks {
    runs: Vec<Range<u32>>,
    has_more: bool,
}

impl Ranks {
    pub(crate) fn lowest(&self) -> u32 {
        self.runs.first().map_or(0, |run| run.start)
    }

    fn extend(&mut self, run: Range<u32>) {
        let is_full = self.runs.len() == MOST_RUNS;
        match self.runs.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ if is_full => self.has_more = true,
            _ => self.runs.push(run),
        }
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let more = if self.has_more { ",..." } else { "" };
        write!(out, "{}{more}", ranges::fold(self.runs.iter().cloned().flatten()))
    }
}

pub(crate) fn ranks_below(tree: &Tree, node_of_rank: &[u32]) -> Vec<Ranks> {
    let (mut ranks, mut start) = (vec![Ranks::default(); tree.vertices().len()], 0);
    for (length, &node) in node_of_rank.iter().dedup_with_count() {
        let run = start..start + length as u32;
        start = run.end;
        let above = successors(Some(node as usize), |&vertex| tree.vertices()[vertex].parent);
        above.for_each(|vertex| ranks[vertex].extend(run.clone()));
    }
    ranks
}
