//! Checks the size of a topology before its hostlists are expanded.

use anyhow::{Result, ensure};

use crate::hostlist::for_each_term;
use crate::limits;

/// Counts the nodes and switches that a source lists below its switches.
#[derive(Default)]
pub struct LinkCounter {
    link_count: usize,
    byte_count: usize,
}

impl LinkCounter {
    /// Adds the names of a hostlist `expression`, and fails once a limit is exceeded.
    pub fn add_hostlist(&mut self, expression: &str) -> Result<()> {
        for_each_term(expression, |term| {
            let (name_count, max_length) = term.size()?;
            ensure!(name_count <= limits::HOSTS, "more than {} names", limits::HOSTS);
            self.link_count += name_count;
            self.byte_count += name_count * max_length;
            Ok(())
        })?;
        ensure!(self.link_count <= limits::LINKS, "more than {} links", limits::LINKS);
        let max_mebibytes = limits::LINK_BYTES >> 20;
        ensure!(
            self.byte_count <= limits::LINK_BYTES,
            "the names of all links take more than {max_mebibytes} MiB"
        );
        Ok(())
    }
}
