//! Which of a topology's hosts is which node, where the two sides have different names for one.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Topology;
use super::names::{short_name, some_of, sorted};
use crate::hostlist::Hosts;

/// What Slurm knows a node by.
#[derive(Debug, Default, PartialEq)]
pub struct SlurmNode {
    /// Slurm's `NodeName`.
    pub name: String,
    /// Slurm's `InstanceId`, if set.
    pub instance_id: Option<String>,
    /// Its `NodeAddr` and `NodeHostName`.
    pub addresses: Vec<String>,
}

impl Topology {
    /// The place in `hosts` of every name that the topology may have for them. Where one side has a
    /// name with a domain and the other has it without, they are the same node.
    pub fn index<'a>(&'a self, hosts: &'a Hosts) -> FxHashMap<&'a str, usize> {
        let mut index: FxHashMap<&str, usize> = hosts.iter().zip(0..).collect();
        let has_domains = |names: &Hosts| names.lines().contains('.');
        if self.aliases.is_empty()
            && !has_domains(hosts)
            && !self.switches().iter().any(|switch| has_domains(&switch.nodes))
        {
            return index;
        }
        let known: FxHashSet<&str> = self.nodes().collect();
        let others = hosts.iter().enumerate().filter(|(_, host)| !known.contains(host)).collect_vec();
        if others.is_empty() {
            return index;
        }
        let aliases: FxHashMap<&str, &str> = self.aliases.iter().collect();
        let by_short_name = known.iter().copied().into_group_map_by(|name| short_name(name));
        for (node, host) in others {
            if let Some(&[name]) = by_short_name.get(short_name(host)).map(Vec::as_slice)
                && (name == short_name(host) || host == short_name(name))
            {
                index.entry(name).or_insert(node);
            } else if let Some(name) = aliases.get(short_name(host)) {
                index.entry(name).or_insert(node);
            }
        }
        index
    }

    /// Whether its hosts are AWS instances, which Slurm may know by other names.
    pub(crate) fn has_instances(&self) -> bool {
        !self.aliases.is_empty() || self.lacks_names()
    }

    /// Whether its hosts are known only by their instance ids.
    pub fn lacks_names(&self) -> bool {
        self.aliases.is_empty()
            && !self.has_slurms_names
            && self.nodes().next().is_some()
            && self.nodes().all(is_instance_id)
    }

    /// Gives instances the names of their nodes, and leaves out those that are no node. If no
    /// instance is a node, they belong to another cluster, and nothing changes.
    pub fn name_instances(&mut self, nodes: &[SlurmNode]) {
        let known: FxHashSet<&str> = self.nodes().collect();
        let aliases: FxHashMap<&str, &str> = self.aliases.iter().collect();
        let find = |name: &str| known.get(name).or_else(|| aliases.get(short_name(name))).copied();
        let instance = |node: &SlurmNode| match &node.instance_id {
            Some(id) => find(id),
            None => node.addresses.iter().chain([&node.name]).find_map(|name| find(name)),
        };
        let names =
            nodes.iter().filter_map(|node| Some((instance(node)?, node.name.as_str()))).into_group_map();
        if names.is_empty() {
            return;
        }
        let others = sorted(self.nodes().filter(|instance| !names.contains_key(instance)));
        let rename =
            |hosts: &Hosts| sorted(hosts.iter().filter_map(|host| names.get(host)).flatten().copied());
        let renamed = self.switches().iter().map(|switch| rename(&switch.nodes)).collect_vec();
        self.replace_nodes(renamed);
        if !others.is_empty() {
            self.notes.push(format!("left out as instances that are no Slurm nodes: {}", some_of(&others)));
        }
    }
}

/// Whether `name` is the id of an AWS instance.
pub fn is_instance_id(name: &str) -> bool {
    name.strip_prefix("i-")
        .is_some_and(|id| id.len() >= 8 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
