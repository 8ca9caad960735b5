//! Dispatches a topology source to the reader for its format.

use std::path::Path;

use anyhow::{Context, Result};
use topo_order_core::text;
use topo_order_core::topology::{Catalog, Topology, conf};

use super::cabling::{Fabric, Keep, Layout, Options, ibnetdiscover, lldp};
use super::clouds::{aws, google, kubernetes, oci};
use super::kind::Kind;
use super::{table, xnames, yaml};

/// Parses the default topology of `text`. An `Include` is an error.
pub fn parse_topology(text: &str) -> Result<Topology> {
    parse_catalog(text, None)?.pick(None)
}

/// Reads all topologies of a file, or of standard input for `-`.
pub(crate) fn read_catalog(path: &Path) -> Result<Catalog> {
    parse_catalog(&text::read(path)?, path.parent()).with_context(|| path.display().to_string())
}

/// An `Include` is resolved in `include_directory`.
pub fn parse_catalog(text: &str, include_directory: Option<&Path>) -> Result<Catalog> {
    // A job may run on any host, wherever it is cabled.
    let lay_out = |fabric: Fabric| {
        Layout::new(&fabric, &Options { keep: Keep::All, ..Options::default() }).map(|layout| layout.topology)
    };
    let topology = match Kind::of(text)? {
        Kind::Yaml => return Ok(Catalog::new(yaml::parse(text)?)),
        Kind::Conf => conf::parse(text, include_directory),
        Kind::Ibnetdiscover => lay_out(ibnetdiscover::parse(text)?),
        Kind::Lldp => lay_out(lldp::parse(text)?),
        Kind::Aws => aws::parse(text),
        Kind::Google => google::parse(text),
        Kind::Kubernetes => kubernetes::parse(text),
        Kind::Oracle => oci::parse(text),
        Kind::Xnames => xnames::parse(text),
        Kind::Table => table::parse(text),
    };
    topology.map(Catalog::from)
}
