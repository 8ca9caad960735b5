//! Slurm's block topology as switches: base blocks, and the larger blocks that they form.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;

use super::graph::{Builder, Form};
use crate::hostlist::Hosts;
use crate::limits;

/// Collects base blocks and the larger blocks that they form.
#[derive(Default)]
pub struct Blocks {
    base: IndexMap<String, Hosts>,
    /// The base blocks of each larger block.
    aggregates: Vec<Vec<usize>>,
    listed: usize,
}

/// Checks Slurm's rule that each size is the first size times a power of two.
pub fn check_block_sizes(sizes: &[usize]) -> Result<()> {
    for size in sizes {
        ensure!(
            sizes[0] > 0 && size % sizes[0] == 0 && (size / sizes[0]).is_power_of_two(),
            "the block size {size} is not the first size times a power of two; the first is {}",
            sizes[0]
        );
    }
    Ok(())
}

impl Blocks {
    /// Adds a base block.
    pub fn add(&mut self, name: &str, nodes: Hosts) -> Result<()> {
        self.count(&nodes)?;
        ensure!(self.base.insert(name.to_owned(), nodes).is_none(), "block {name} is defined twice");
        Ok(())
    }

    /// Adds a larger block that the controller reported.
    pub(crate) fn aggregate(&mut self, names: &Hosts) -> Result<()> {
        self.count(names)?;
        let index =
            |name| self.base.get_index_of(name).with_context(|| format!("block {name} is not defined"));
        let members = names.iter().map(index).try_collect()?;
        self.aggregates.push(members);
        Ok(())
    }

    /// Forms larger blocks from neighbours, as Slurm does for `BlockSizes`, given in nodes.
    /// Without sizes, it joins 2, 4, 8 and 16 base blocks.
    pub fn aggregate_by_size(&mut self, sizes: &[usize]) -> Result<()> {
        check_block_sizes(sizes)?;
        let all = (0..self.base.len()).collect_vec();
        let spans = (1..usize::BITS).map(|level| 1 << level).take_while(|&span| span < all.len());
        let is_level = |&span: &usize| match sizes {
            [] => span <= 16,
            [base, ..] => sizes.iter().any(|size| size / base == span),
        };
        for span in spans.filter(is_level) {
            self.aggregates.extend(all.chunks(span).map(<[usize]>::to_vec));
        }
        Ok(())
    }

    /// The form of a topology with these blocks and `sizes`.
    pub fn form(&self, sizes: &[usize]) -> Form {
        if self.base.is_empty() { Form::Switches } else { Form::Blocks { sizes: sizes.to_vec() } }
    }

    fn count(&mut self, names: &Hosts) -> Result<()> {
        self.listed += names.len();
        ensure!(self.listed <= limits::LINKS, "more than {} links", limits::LINKS);
        Ok(())
    }

    /// Adds a switch for each block to `builder`.
    pub fn add_to(mut self, builder: &mut Builder) -> Result<()> {
        let names = self.base.keys().cloned().collect_vec();
        for (name, nodes) in self.base {
            builder.add(&name, nodes, Hosts::default())?;
        }
        let mut topmost = names.clone();
        self.aggregates.sort_by_key(Vec::len);
        for members in &self.aggregates {
            let children: Hosts = members.iter().map(|&block| &topmost[block]).unique().collect();
            if let ([first, .., last], 2..) = (&members[..], children.len()) {
                let name = format!("{}..{}", names[*first], names[*last]);
                builder.add(&name, Hosts::default(), children)?;
                members.iter().for_each(|&block| topmost[block].clone_from(&name));
            }
        }
        Ok(())
    }
}
