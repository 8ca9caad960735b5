//! A tree as Slurm's blocks.
//!
//! Each leaf is a base block. Slurm forms larger blocks from 2, 4, 8 or more that are neighbours in
//! the file, so empty blocks pad the leaves of each upper switch to such a number.

use std::cmp::Reverse;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::limits;
use topo_order_core::topology::{Form, Switch, check_block_sizes};

use super::configuration::{Configuration, NO_TOPOLOGY};

/// The most base blocks that Slurm joins.
const WIDEST: usize = 1 << 15;

/// The leaves of a topology as Slurm's blocks.
pub struct Blocks {
    /// The leaf of each base block, or `None` for padding.
    pub(crate) leaves: Vec<Option<usize>>,
    /// Slurm's `BlockSizes`, in nodes.
    pub(crate) sizes: Vec<usize>,
}

impl Blocks {
    /// Without `sizes`, the first is that of the smallest leaf, and the others follow the switches.
    pub fn new(configuration: &Configuration, sizes: &[usize]) -> Result<Self> {
        check_block_sizes(sizes)?;
        if let Some(size) = sizes.iter().find(|&size| size / sizes[0] > WIDEST) {
            bail!(
                "the block size {size} spans {} blocks of {}, but Slurm joins at most {WIDEST} blocks",
                size / sizes[0],
                sizes[0]
            );
        }
        let switches = configuration.topology.switches();
        if let Form::Blocks { sizes: own } = configuration.topology.form() {
            let leaves = switches.iter().positions(|switch| switch.level == 0).map(Some).collect();
            return Ok(Self { leaves, sizes: if sizes.is_empty() { own } else { sizes }.to_vec() });
        }
        let widest = sizes.iter().max().map_or(WIDEST, |largest| largest / sizes[0]);
        let mut spans = Vec::<usize>::with_capacity(switches.len());
        let mut is_root = vec![true; switches.len()];
        for switch in switches {
            let blocks = switch.children.iter().map(|&child| spans[child]).sum::<usize>().max(1);
            ensure!(blocks <= limits::HOSTS, "more than {} blocks", limits::HOSTS);
            spans.push(blocks.next_multiple_of(blocks.next_power_of_two().min(widest)));
            switch.children.iter().for_each(|&child| is_root[child] = false);
        }
        let mut leaves = Vec::new();
        lay_out(is_root.into_iter().positions(|is_root| is_root), switches, &spans, &mut leaves);
        leaves.truncate(leaves.iter().rposition(Option::is_some).map_or(0, |last| last + 1));

        let placed = switches.iter().filter(|switch| switch.level == 0 && switch.name != NO_TOPOLOGY);
        let base = placed.map(|leaf| leaf.nodes.len()).min().unwrap_or(1);
        let own =
            spans.iter().filter(|&&span| span <= WIDEST).map(|span| base * span).sorted_unstable().dedup();
        Ok(Self { leaves, sizes: if sizes.is_empty() { own.collect() } else { sizes.to_vec() } })
    }

    /// For a topology.conf, since Slurm before 25.05 does not start with an empty block. Without its
    /// padding, a larger block would straddle the switches, so only the base blocks stay.
    pub(crate) fn without_padding(mut self) -> Self {
        if self.leaves.contains(&None) {
            log::warn!("the larger blocks are left out, since they need empty ones; --format yaml has them");
            self.leaves.retain(Option::is_some);
            self.sizes.truncate(1);
        }
        self
    }
}

/// With the widest first, each starts at a multiple of its own span.
fn lay_out(
    siblings: impl Iterator<Item = usize>,
    switches: &[Switch],
    spans: &[usize],
    leaves: &mut Vec<Option<usize>>,
) {
    for index in siblings.sorted_by_key(|&index| Reverse(spans[index])) {
        let end = leaves.len() + spans[index];
        leaves.extend((switches[index].level == 0).then_some(Some(index)));
        lay_out(switches[index].children.iter().copied(), switches, spans, leaves);
        leaves.resize(end, None);
    }
}
