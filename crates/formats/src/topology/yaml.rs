//! topology.yaml, and the text of `scontrol show topoconf`, which has the same form.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;
use topo_order_core::hostlist::Hosts;
use topo_order_core::limits;
use topo_order_core::topology::{Blocks, Builder, LinkCounter, Point, Topology, Torus};

/// A line that starts with one of these is data, and no title.
const KEYS: [&str; 7] = ["topology", "cluster_default", "tree", "block", "ring", "torus3d", "flat"];

/// The controller writes every kind for each topology, and leaves all but one empty.
#[derive(Deserialize)]
struct Entry {
    topology: String,
    #[serde(default)]
    cluster_default: bool,
    tree: Option<Units>,
    block: Option<Units>,
    ring: Option<Units>,
    torus3d: Option<Units>,
    flat: Option<Flat>,
}

/// Slurm 26.11 writes a map of options, which is empty if the topology is of another kind.
#[derive(Deserialize)]
#[serde(untagged)]
enum Flat {
    Enabled(bool),
    Options(BTreeMap<String, IgnoredAny>),
}

#[derive(Deserialize)]
struct Units {
    #[serde(alias = "blocks", alias = "rings", alias = "toruses")]
    switches: Option<Vec<Unit>>,
    block_sizes: Option<Vec<usize>>,
}

/// A switch, a block, a ring or a torus.
#[derive(Deserialize)]
struct Unit {
    #[serde(alias = "switch", alias = "block", alias = "ring")]
    name: String,
    nodes: Option<String>,
    children: Option<String>,
    dims: Option<Coordinates>,
    regions: Option<Vec<Region>>,
    /// A slip for `children` or `nodes` must not leave a switch empty.
    #[serde(flatten)]
    other: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Region {
    anchor: Coordinates,
    dims: Coordinates,
    nodes: String,
}

#[derive(Deserialize)]
struct Coordinates {
    x: i32,
    y: i32,
    z: i32,
}

pub(crate) fn recognises(line: &str) -> bool {
    let key = line.trim_start_matches(['-', '[', '{', '"', ' ']);
    let rest = key.strip_prefix("topology").filter(|_| key.len() < line.len());
    rest.is_some_and(|rest| rest.trim_start_matches(['"', ' ']).starts_with(':'))
}

/// Each topology with its name, the default first.
pub(crate) fn parse(text: &str) -> Result<Vec<(String, Topology)>> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_events: limits::LINKS, max_nodes: limits::LINKS },
    };
    let mut entries: Vec<Entry> = serde_saphyr::from_str_with_options(&without_title(text), options)?;
    entries.sort_by_key(|entry| !entry.cluster_default);
    let mut link_counter = LinkCounter::default();
    for entry in &entries {
        entry.count_links(&mut link_counter).with_context(|| format!("topology {}", entry.topology))?;
    }
    let named = |entry: Entry| {
        let topology = entry.build().with_context(|| format!("topology {}", entry.topology))?;
        Ok((entry.topology, topology))
    };
    entries.into_iter().map(named).collect()
}

/// Blanks what stands above the document, so that its lines keep their numbers.
fn without_title(text: &str) -> String {
    let starts = |line: &str| {
        matches!(line.trim(), "---" | "-" | "[")
            || line.trim_start().starts_with(['-', '[']) && line.contains(':') && !line.contains('@')
            || line.split_once(':').is_some_and(|(key, _)| KEYS.contains(&key.trim()))
    };
    let title = text.lines().position(starts).unwrap_or(0);
    text.lines().enumerate().map(|(index, line)| if index < title { "" } else { line }).join("\n")
}

impl Entry {
    fn count_links(&self, counter: &mut LinkCounter) -> Result<()> {
        let kinds = [&self.tree, &self.block, &self.ring, &self.torus3d];
        for unit in kinds.into_iter().flatten().flat_map(|units| units.switches.iter().flatten()) {
            let region_nodes = unit.regions.iter().flatten().map(|region| &region.nodes);
            let mut lists = unit.nodes.iter().chain(&unit.children).chain(region_nodes);
            lists.try_for_each(|list| counter.add_hostlist(list)).with_context(|| unit.name.clone())?;
        }
        Ok(())
    }

    fn build(&self) -> Result<Topology> {
        let kinds = [&self.tree, &self.block, &self.ring, &self.torus3d];
        ensure!(
            self.flat.is_some() || kinds.iter().any(|kind| kind.is_some()),
            "expected tree, block, ring, torus3d or flat"
        );
        let is_flat = match &self.flat {
            Some(Flat::Enabled(is_enabled)) => *is_enabled,
            Some(Flat::Options(options)) => !options.is_empty() || kinds.iter().all(|kind| kind.is_none()),
            None => false,
        };
        let [switches, base_blocks, rings, tori] =
            kinds.map(|kind| kind.iter().flat_map(|units| units.switches.iter().flatten()));
        let (mut builder, mut blocks) = (Builder::default(), Blocks::default());
        for switch in switches {
            builder.add(&switch.name, switch.list(&switch.nodes)?, switch.list(&switch.children)?)?;
        }
        for block in base_blocks {
            blocks.add(&block.name, block.list(&block.nodes)?)?;
        }
        let sizes = self.block.as_ref().and_then(|units| units.block_sizes.as_deref());
        blocks.aggregate_by_size(sizes.unwrap_or_default())?;
        let form = blocks.form(sizes.unwrap_or_default());
        blocks.add_to(&mut builder)?;
        for ring in rings {
            builder.add_torus(&ring.name, Torus::ring(&ring.list(&ring.nodes)?)?)?;
        }
        for torus in tori {
            builder.add_torus(&torus.name, torus.torus().with_context(|| torus.name.clone())?)?;
        }
        let topology = builder.finish_as(form)?;
        if is_flat && topology.switches().is_empty() {
            return Ok(Topology::flat());
        }
        Ok(topology)
    }
}

impl Unit {
    fn list(&self, list: &Option<String>) -> Result<Hosts> {
        if let (None, None, Some((key, _))) = (&self.nodes, &self.children, self.other.first_key_value()) {
            bail!("{}: expected nodes or children, but found {key}", self.name);
        }
        list.as_deref().unwrap_or_default().parse::<Hosts>().with_context(|| self.name.clone())
    }

    fn torus(&self) -> Result<Torus> {
        let mut torus = Torus::new(self.dims.as_ref().context("the torus has no dims")?.point())?;
        let regions = self.regions.as_deref().unwrap_or_default();
        for region in regions {
            torus.fill(region.anchor.point(), region.dims.point(), &region.nodes.parse()?)?;
        }
        if let (Some(nodes), []) = (&self.nodes, regions) {
            torus.fill([0; 3], torus.dims(), &nodes.parse()?)?;
        }
        Ok(torus)
    }
}

impl Coordinates {
    fn point(&self) -> Point {
        [self.x, self.y, self.z]
    }
}
