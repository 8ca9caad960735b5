//! A table with a row for each host and a column for each level of switches.

mod columns;
mod records;
mod switches;

use anyhow::Result;
use topo_order_core::topology::Topology;

use super::xnames;
use crate::table::Table;
use records::Records;

pub(super) fn parse(text: &str) -> Result<Topology> {
    let mut records = Records::read(&Table::new(text))?;
    let mut topology = match records.get_xnames() {
        Some(hosts_and_xnames) => xnames::topology(hosts_and_xnames.into_iter())?,
        None => {
            records.order_levels()?;
            switches::build_topology(&records)?
        }
    };
    records.columns.warning.into_iter().for_each(|warning| topology.add_note(warning));
    Ok(topology)
}
