//! Readers for every input that `topo-order-core` does not read itself. The plugin does not link this crate.

pub mod accounting;
pub mod hostfile;
pub mod hwloc;
mod table;
pub mod time_limit;
pub mod topology;
pub mod traffic;

use std::path::Path;

use anyhow::Result;
use topo_order_core::input::InputReader;
use topo_order_core::placement::Pattern;
use topo_order_core::topology::Catalog;
use topo_order_core::traffic::Traffic;

/// Parses a pattern, and reads the traffic file that it names in any supported format.
pub fn load_pattern(spec: &str) -> Result<Pattern> {
    Pattern::load_with(spec, &AllFormats)
}

/// Reads topologies and traffic in every supported format.
pub struct AllFormats;

impl InputReader for AllFormats {
    fn read_catalog(&self, path: &Path) -> Result<Catalog> {
        topology::read_catalog(path)
    }

    fn parse_catalog(&self, text: &str) -> Result<Catalog> {
        topology::parse_catalog(text, None)
    }

    fn read_traffic(&self, path: &Path) -> Result<Traffic> {
        traffic::read_traffic(path)
    }
}
