//! A topology from sources that give, for each host, the ids of the switches above it.

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use topo_order_core::hostlist::Hosts;
use topo_order_core::limits;
use topo_order_core::text::quoted;
use topo_order_core::topology::{Builder, Form, Topology, is_host_name, natural, some_of, sorted};

#[derive(Default)]
pub(crate) struct Paths<'a> {
    /// A switch is an id below a parent, since an id may count from 1 again below each.
    switches: IndexSet<(Option<usize>, &'a str), FxBuildHasher>,
    /// The switch of each host, if the source gives it one.
    hosts: IndexMap<&'a str, Option<usize>, FxBuildHasher>,
}

impl<'a> Paths<'a> {
    /// `path` runs from the top down. It is empty for a host whose place is not known.
    pub(crate) fn add(&mut self, host: &'a str, path: impl IntoIterator<Item = &'a str>) -> Result<()> {
        ensure!(is_host_name(host), "{} is not a host's name", quoted(host));
        ensure!(self.hosts.len() < limits::HOSTS, "more than {} hosts", limits::HOSTS);
        let mut leaf = None;
        for (id, depth) in path.into_iter().filter(|id| !id.is_empty()).zip(1..) {
            ensure!(depth < limits::TREE_DEPTH, "{host} has more than {} levels", limits::TREE_DEPTH);
            let is_name = id.len() <= limits::NAME_BYTES && !id.contains(char::is_control);
            ensure!(is_name, "{host}: {} is not a switch's name", quoted(id));
            leaf = Some(self.switches.insert_full((leaf, id)).0);
        }
        let known = self.hosts.entry(host).or_default();
        ensure!(
            known.is_none() || leaf.is_none() || *known == leaf,
            "{host} is listed below two different switches"
        );
        *known = known.or(leaf);
        Ok(())
    }

    /// `place` is what the source calls a host's place, for messages.
    pub(crate) fn finish(self, place: &str) -> Result<Topology> {
        ensure!(!self.hosts.is_empty(), "the source lists no hosts");
        ensure!(!self.switches.is_empty(), "none of the {} hosts has {place}", self.hosts.len());
        let names = self.names();
        let mut below = vec![(Vec::new(), Vec::new()); names.len()];
        let mut unplaced = Vec::new();
        for (&host, &leaf) in &self.hosts {
            leaf.map_or(&mut unplaced, |leaf| &mut below[leaf].0).push(host);
        }
        for (&(parent, _), name) in self.switches.iter().zip(&names) {
            parent.inspect(|&parent| below[parent].1.push(name.as_str()));
        }
        let mut builder = Builder::default();
        for (name, (hosts, children)) in
            names.iter().zip(below).sorted_by_cached_key(|(name, _)| natural(name))
        {
            builder.add(name, sorted(hosts.into_iter()), sorted(children.into_iter()))?;
        }
        let mut topology = builder.finish_as(Form::Partial)?;
        let unplaced: Hosts = sorted(unplaced.into_iter());
        if !unplaced.is_empty() {
            topology.add_note(format!("left out for lack of {place}: {}", some_of(&unplaced)));
        }
        Ok(topology)
    }

    /// An id that several switches have gets its parent's name before it.
    fn names(&self) -> Vec<String> {
        let mut uses = FxHashMap::<&str, usize>::default();
        self.switches.iter().for_each(|&(_, id)| *uses.entry(id).or_default() += 1);
        let mut names = Vec::<String>::with_capacity(self.switches.len());
        for &(parent, id) in &self.switches {
            names.push(match parent {
                Some(parent) if uses[id] > 1 => format!("{}/{id}", names[parent]),
                _ => id.to_owned(),
            });
        }
        names
    }
}
