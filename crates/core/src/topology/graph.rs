//! Switches and what hangs below each. A switch may have several parents, but no cycle.

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::torus::Torus;
use crate::hostlist::Hosts;
use crate::limits;
use crate::text::check_decoded;

/// The switches of a network. The default has none, so that all nodes are equally near.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    switches: Vec<Switch>,
    /// The shape of those switches that are a ring or a torus, by their index.
    pub(super) tori: Vec<(usize, Torus)>,
    form: Form,
    pub(super) aliases: Aliases,
    pub(super) has_slurms_names: bool,
    pub(super) notes: Vec<String>,
}

/// How the source describes the network.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub enum Form {
    /// Switches that are not joined have no way to each other.
    #[default]
    Switches,
    /// Slurm's blocks, and their `BlockSizes` if it has any.
    Blocks { sizes: Vec<usize> },
    /// The lower levels of a network that joins all hosts.
    Partial,
    /// Slurm's topology/flat: no switches, and all nodes are equally near.
    Flat,
}

/// Other names by which a job may know the hosts.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Aliases {
    aliases: Hosts,
    names: Hosts,
}

/// A switch, a block, or a whole ring or torus.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    /// The switch's name, unique in its topology.
    pub name: String,
    /// The nodes that are attached directly.
    pub nodes: Hosts,
    /// Indices into [`Topology::switches`].
    pub children: Vec<usize>,
    /// 0 for a switch with no switch below it, else one more than its highest child.
    pub level: usize,
}

impl Topology {
    /// The topology of a source that declares topology/flat.
    pub fn flat() -> Self {
        Self { form: Form::Flat, ..Self::default() }
    }

    /// The switches, in the order of their source.
    pub fn switches(&self) -> &[Switch] {
        &self.switches
    }

    /// Each node, once for each switch that it is on.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.switches.iter().flat_map(|switch| switch.nodes.iter())
    }

    /// How the source describes the network.
    pub fn form(&self) -> &Form {
        &self.form
    }

    /// Whether any switch is a ring or a torus.
    pub fn has_tori(&self) -> bool {
        !self.tori.is_empty()
    }

    /// Only some nodes, each as the index of its switch and its place there. The switches must have no
    /// others below them. It takes no time for the nodes and switches that are left out.
    pub fn part(&self, places: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut part = Self::default();
        for own in places.sorted_unstable().collect_vec().chunk_by(|one, other| one.0 == other.0) {
            let (Switch { name, nodes, .. }, places) =
                (&self.switches[own[0].0], own.iter().map(|own| own.1));
            if let Ok(found) = self.tori.binary_search_by_key(&own[0].0, |(switch, _)| *switch) {
                part.tori.push((part.switches.len(), self.tori[found].1.part(places.clone())));
            }
            let nodes = places.map(|place| &nodes[place]).collect();
            part.switches.push(Switch { name: name.clone(), nodes, children: Vec::new(), level: 0 });
        }
        part
    }

    /// What its reader left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Lets a job refer to the host `name` as `alias`.
    pub fn add_alias(&mut self, alias: &str, name: &str) {
        self.aliases.push(alias, name);
    }

    /// Records something that the reader left out, for a warning.
    pub fn add_note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// `nodes` has those of each switch, by their only names.
    pub(super) fn replace_nodes(&mut self, nodes: Vec<Hosts>) {
        self.switches.iter_mut().zip(nodes).for_each(|(switch, nodes)| switch.nodes = nodes);
        (self.aliases, self.has_slurms_names) = (Aliases::default(), true);
    }
}

impl Aliases {
    pub(crate) fn push(&mut self, alias: &str, name: &str) {
        self.aliases.push(alias);
        self.names.push(name);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.aliases.is_empty()
    }

    /// Each alias with the name that the topology has.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.aliases.iter().zip(self.names.iter())
    }
}

/// Collects switches that name their children in any order.
#[derive(Default)]
pub struct Builder {
    names: IndexSet<String, FxBuildHasher>,
    below: Vec<(Hosts, Hosts)>,
    tori: Vec<(usize, Torus)>,
    listed: usize,
}

impl Builder {
    /// Adds a switch with its nodes and the names of the switches below it.
    pub fn add(&mut self, name: &str, nodes: Hosts, children: Hosts) -> Result<()> {
        check_decoded(name)?;
        ensure!(self.names.insert(name.to_owned()), "{name} is defined twice");
        self.listed += nodes.len() + children.len();
        ensure!(self.listed <= limits::LINKS, "more than {} links", limits::LINKS);
        self.below.push((nodes, children));
        Ok(())
    }

    /// Adds a ring or a torus as one switch.
    pub fn add_torus(&mut self, name: &str, torus: Torus) -> Result<()> {
        // The curve passes its empty places too.
        self.listed += torus.places() - torus.nodes.len();
        self.add(name, torus.nodes.clone(), Hosts::default())?;
        self.tori.push((self.below.len() - 1, torus));
        Ok(())
    }

    /// As [`Builder::finish_as`], for [`Form::Switches`].
    pub fn finish(self) -> Result<Topology> {
        self.finish_as(Form::Switches)
    }

    /// Resolves the children's names. An undefined switch or a cycle is an error.
    pub fn finish_as(self, form: Form) -> Result<Topology> {
        let mut switches = Vec::with_capacity(self.names.len());
        for (name, (nodes, child_names)) in self.names.iter().zip(self.below) {
            let mut children = Vec::with_capacity(child_names.len());
            for child in child_names.iter() {
                let Some(index) = self.names.get_index_of(child) else {
                    bail!("switch {name} lists the switch {child}, which is not defined");
                };
                children.push(index);
            }
            switches.push(Switch { name: name.clone(), nodes, children, level: 0 });
        }
        let mut levels = vec![None; switches.len()];
        for index in 0..switches.len() {
            switches[index].level = level(&switches, index, &mut levels, &mut Vec::new())?;
        }
        Ok(Topology { switches, tori: self.tori, form, ..Topology::default() })
    }
}

/// `path` holds the switches above `index` that the search came through.
fn level(
    switches: &[Switch],
    index: usize,
    known: &mut [Option<usize>],
    path: &mut Vec<usize>,
) -> Result<usize> {
    if let Some(level) = known[index] {
        return Ok(level);
    }
    if let Some(start) = path.iter().position(|&above| above == index) {
        let mut cycle = path[start..].iter().chain([&index]).map(|&switch| &switches[switch].name);
        bail!("the switches form a cycle: {}", cycle.join(" > "));
    }
    path.push(index);
    let mut own = 0;
    for &child in &switches[index].children {
        ensure!(
            path.len() + known[child].unwrap_or(0) < limits::TREE_DEPTH,
            "switch {} has a cycle or more than {} levels below it",
            switches[path[0]].name,
            limits::TREE_DEPTH
        );
        own = own.max(level(switches, child, known, path)? + 1);
    }
    path.pop();
    known[index] = Some(own);
    Ok(own)
}
