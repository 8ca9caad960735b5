//! Which adapters belong to hosts, and what those hosts are called.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use topo_order_core::hostlist::Hosts;
use topo_order_core::topology::{is_host_name, remove_second_networks, short_name, sorted};

use super::fabric::{Adapter, Fabric, Medium};
use super::name_map::NameMap;
use super::options::{Keep, Options};

/// How descriptions start that a vendor, a driver or an installer set.
const NOT_HOSTS: [&str; 12] = [
    "localhost",
    "Mellanox",
    "NVIDIA",
    "Nvidia",
    "ConnectX",
    "BlueField",
    "QLogic",
    "Intel",
    "Voltaire",
    "HCA",
    "mlx4",
    "mlx5",
];
/// A name on more adapters than this is a default of some image, and no host.
const MOST_ADAPTERS: usize = 64;

pub(crate) struct Host<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_listed: bool,
}

/// What is cabled to the switches, other than switches.
#[derive(Default)]
pub(crate) struct Census<'a> {
    pub(crate) hosts: Vec<Host<'a>>,
    /// For each switch, the host of each adapter that has one.
    pub(crate) hosts_on: Vec<Vec<usize>>,
    /// For each switch, its hosts' adapters, with a name or without.
    pub(crate) adapters_on: Vec<usize>,
    aggregation_nodes: usize,
    /// The GUIDs of adapters without a host name.
    unnamed: Vec<u64>,
}

impl<'a> Census<'a> {
    pub(crate) fn new(fabric: &'a Fabric, options: &'a Options) -> Result<Self> {
        let switches = fabric.switches.len();
        let mut census =
            Self { hosts_on: vec![Vec::new(); switches], adapters_on: vec![0; switches], ..Self::default() };
        let namer = Namer::new(fabric, &options.names);
        let mut excluded: FxHashMap<&str, bool> = options.exclude.iter().map(|name| (name, false)).collect();
        let mut named = IndexMap::<&str, Vec<_>, FxBuildHasher>::default();
        for (switch, physical) in fabric.switches.iter().enumerate() {
            for adapter in &physical.adapters {
                let mapped = namer.get(adapter);
                let mut words =
                    mapped.into_iter().chain([&*adapter.description]).flat_map(str::split_whitespace);
                if adapter.description.contains("Aggregation Node") {
                    census.aggregation_nodes += 1;
                } else if let Some(word) =
                    words.find(|word| !excluded.is_empty() && excluded.contains_key(word))
                {
                    excluded.insert(word, true);
                } else {
                    census.adapters_on[switch] += 1;
                    let guid = adapter.node_guid.unwrap_or(adapter.port_guid);
                    let description = mapped.unwrap_or(&adapter.description);
                    let name = match fabric.medium {
                        Medium::InfiniBand => host_name(description),
                        Medium::Ethernet => description.split(' ').next(),
                    };
                    match name {
                        Some(name) => named.entry(short_name(name)).or_default().push((name, switch, guid)),
                        None => census.unnamed.push(guid),
                    }
                }
            }
        }
        let unmatched: Hosts = options.exclude.iter().filter(|name| !excluded[name]).collect();
        ensure!(unmatched.is_empty(), "cannot exclude the adapter {unmatched}: no host has one of that name");
        census.add_hosts(named, &Spelling::new(options.keep.list().into_iter().flat_map(Hosts::iter)));
        Ok(census)
    }

    /// Forgets the cables to a second network's switches, and returns those switches.
    pub(crate) fn remove_second_networks(&mut self, fabric: &Fabric) -> Vec<usize> {
        let before = self.hosts_on.iter().map(Vec::len).collect_vec();
        let links = fabric.switches.iter().map(|switch| &switch.links[..]).collect_vec();
        let second = remove_second_networks(&mut self.hosts_on, self.hosts.len(), &links);
        second
            .iter()
            .for_each(|&switch| self.adapters_on[switch] -= before[switch] - self.hosts_on[switch].len());
        second
    }

    /// What is left out.
    pub(crate) fn notes(&self, keep: &Keep) -> Vec<String> {
        let mut notes = Vec::new();
        if self.aggregation_nodes > 0 {
            notes.push(format!("SHARP aggregation nodes left out: {}", self.aggregation_nodes));
        }
        if let count @ 1.. = self.unnamed.len() {
            let mut guids = self.unnamed.iter().sorted().take(4).map(|guid| format!("{guid:#018x}"));
            let (guids, more) = (guids.join(", "), if count > 4 { ", ..." } else { "" });
            notes.push(format!(
                "adapters without a host name left out: {count} ({guids}{more}); \
                 `topo-order fabric --node-name-map` names them"
            ));
        }
        if let Some(wanted) = keep.only() {
            let found: FxHashSet<&str> = self.hosts.iter().map(|host| host.name).collect();
            let missing = sorted(wanted.iter().filter(|name| !found.contains(name)));
            notes.extend((!missing.is_empty()).then(|| format!("not found in the fabric: {missing}")));
        }
        notes
    }

    /// `named` has the full name, the switch and the GUID of each adapter, by its host's short name.
    fn add_hosts(
        &mut self,
        named: impl IntoIterator<Item = (&'a str, Vec<(&'a str, usize, u64)>)>,
        spelling: &Spelling<'a>,
    ) {
        for (short, mut adapters) in named {
            // The longest name first, so that a host is known by its full name if any adapter gives that.
            adapters.sort_by(|one, other| other.0.cmp(one.0));
            let is_one_host =
                adapters.iter().map(|adapter| adapter.0).filter(|&name| name != short).all_equal();
            for adapters in adapters.chunk_by(|one, other| is_one_host || one.0 == other.0) {
                if adapters.len() > MOST_ADAPTERS {
                    self.unnamed.extend(adapters.iter().map(|&(_, _, guid)| guid));
                    continue;
                }
                let (full, name) = (adapters[0].0, if is_one_host { short } else { adapters[0].0 });
                let listed = spelling.get(full, name);
                adapters.iter().for_each(|&(_, switch, _)| self.hosts_on[switch].push(self.hosts.len()));
                self.hosts.push(Host { name: listed.unwrap_or(name), is_listed: listed.is_some() });
            }
        }
    }
}

/// The names of a list, in full and without their domain.
struct Spelling<'a> {
    full: FxHashSet<&'a str>,
    /// `None` where several have the same short name.
    short: FxHashMap<&'a str, Option<&'a str>>,
}

impl<'a> Spelling<'a> {
    fn new(list: impl Iterator<Item = &'a str>) -> Self {
        let full: FxHashSet<&str> = list.collect();
        let mut short = FxHashMap::default();
        for &name in &full {
            short.entry(short_name(name)).and_modify(|only| *only = None).or_insert(Some(name));
        }
        Self { full, short }
    }

    fn get(&self, full: &str, name: &str) -> Option<&'a str> {
        self.full.get(full).or(self.full.get(name)).copied().or_else(|| *self.short.get(name)?)
    }
}

/// Finds adapters in a node name map.
struct Namer<'a> {
    names: &'a NameMap,
    port_guids: FxHashSet<u64>,
}

impl<'a> Namer<'a> {
    fn new(fabric: &Fabric, names: &'a NameMap) -> Self {
        let adapters =
            fabric.switches.iter().filter(|_| !names.is_empty()).flat_map(|switch| &switch.adapters);
        Self { names, port_guids: adapters.map(|adapter| adapter.port_guid).collect() }
    }

    fn get(&self, adapter: &Adapter) -> Option<&'a str> {
        // The `-p` form has only the port's GUID: that of the node, or on older cards that plus the port's number.
        let older = || {
            adapter.port_guid.checked_sub(adapter.port.into()).filter(|guid| !self.port_guids.contains(guid))
        };
        self.names.get(adapter.port_guid).or_else(|| self.names.get(adapter.node_guid.or_else(older)?))
    }
}

/// By convention a description is the host's name and then the adapter's, as in `n01 mlx5_0`.
fn host_name(description: &str) -> Option<&str> {
    let name = description.split_whitespace().next()?;
    let stem = name.split(['-', '_', '.']).next()?;
    let is_model =
        stem.strip_prefix("MT").is_some_and(|number| number.len() >= 4 && number.parse::<u32>().is_ok());
    // A host may be called Intel-01, but then its adapter's name follows, and nothing else.
    let is_default = NOT_HOSTS.contains(&stem)
        && (stem == short_name(name) || description.split_whitespace().count() != 2);
    (is_host_name(name) && !is_model && !is_default).then_some(name)
}
