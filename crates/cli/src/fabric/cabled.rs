//! A configuration from a source that lists cables.

use anyhow::Result;
use itertools::Itertools;
use topo_order_formats::topology::cabling::{Fabric, Layout, Medium, Options};

use super::configuration::{Configuration, Remarks};

impl Configuration {
    /// Arranges the physical switches of `fabric` in levels.
    pub fn of_cabling(fabric: &Fabric, options: &Options) -> Result<Self> {
        let layout = Layout::new(fabric, options)?;
        let mut owners = vec![None; fabric.switches.len()];
        for (index, parts) in layout.parts.iter().enumerate() {
            parts.iter().for_each(|&part| owners[part] = Some(index));
        }
        let remarks = layout.topology.switches().iter().zip(&layout.parts).map(|(switch, parts)| {
            let peers = parts.iter().flat_map(|&part| &fabric.switches[part].links);
            let comments = match (parts.len(), switch.level) {
                (0, 0) => {
                    vec!["Not a physical switch: it holds the hosts that are cabled to a spine.".into()]
                }
                (0, _) => vec!["Not a physical switch: it stands for links between those below it.".into()],
                _ => parts.iter().flat_map(|&part| describe(fabric, &layout.names, part)).collect(),
            };
            let cables = peers.filter_map(|&peer| owners[peer]).counts().into_iter().collect();
            Remarks { comments, parts: parts.len(), cables: Some(cables) }
        });
        Ok(Self { remarks: remarks.collect(), topology: layout.topology, notes: layout.notes })
    }
}

fn describe(fabric: &Fabric, names: &[String], part: usize) -> [String; 2] {
    let switch = &fabric.switches[part];
    let id = match (fabric.medium, switch.guid) {
        (Medium::InfiniBand, guid) => format!("GUID {guid:#018x}, "),
        (Medium::Ethernet, 0) => String::new(),
        (Medium::Ethernet, address) => format!("MAC {:02x}, ", address.to_be_bytes()[2..].iter().format(":")),
    };
    let peers = switch.links.iter().dedup_with_count();
    let peers = peers.map(|(cables, &peer)| format!(", {cables} to {}", names[peer])).join("");
    [
        format!("{}: {id}\"{}\"", names[part], switch.description.escape_default()),
        format!("  links: {} to adapters{peers}", switch.adapters.len()),
    ]
}
