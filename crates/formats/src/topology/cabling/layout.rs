//! From a fabric to the switches of its topology.

use std::mem::take;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use topo_order_core::hostlist::Hosts;
use topo_order_core::topology::{
    Builder, Nesting, SwitchNames, Topology, lost_leaves_note, natural, second_network_note, sorted,
};

use super::fabric::{Fabric, Medium};
use super::hosts::Census;
use super::levels::{Levels, islands};
use super::options::{Keep, Options};
use super::switch_names::name_switches;

/// The topology of a fabric, and the physical switches behind each of its switches.
pub struct Layout {
    /// Leaves first, each level in the order of its names.
    pub topology: Topology,
    /// For each switch of the topology, the physical ones that it stands for. Those that are added
    /// to join an island or to hold a spine's hosts have none.
    pub parts: Vec<Vec<usize>>,
    /// The name of each physical switch.
    pub names: Vec<String>,
    /// What was left out or looks wrong.
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Unit {
    name: String,
    parts: Vec<usize>,
    /// A physical switch that it is, or is cabled to.
    site: usize,
    level: usize,
    /// Once for each cable, like `children`.
    hosts: Vec<usize>,
    children: Vec<usize>,
}

/// The topology in the making. Its first units are the physical switches. An empty unit is gone.
struct Draft<'a> {
    units: Vec<Unit>,
    census: Census<'a>,
    /// From [`name_switches`].
    physical: Vec<(bool, String)>,
    names: SwitchNames,
    notes: Vec<String>,
}

impl Layout {
    /// Arranges the switches of `fabric` in levels.
    pub fn new(fabric: &Fabric, options: &Options) -> Result<Self> {
        let mut census = Census::new(fabric, options)?;
        let mut names = SwitchNames::default();
        let physical = name_switches(fabric, &options.names, &mut names);
        let mut notes = [fabric.notes.clone(), census.notes(&options.keep)].concat();
        let second = if options.physical { Vec::new() } else { census.remove_second_networks(fabric) };
        notes.extend(second_network_note(second.iter().map(|&switch| physical[switch].1.as_str())));
        let levels = Levels::new(fabric, &census.adapters_on, &islands(fabric, &[]));
        let mut draft = Draft { units: Vec::new(), census, physical, names, notes };
        draft.add_physical(&levels);
        draft.add_hosts_of_spines(&options.keep);
        if !options.physical {
            draft.merge(&options.keep);
        }
        draft.prune(&options.keep);
        draft.join_islands(fabric, options.physical);
        draft.finish()
    }
}

impl Draft<'_> {
    fn add_physical(&mut self, levels: &Levels) {
        for (switch, is_joining) in levels.joining().into_iter().enumerate() {
            self.units.push(Unit {
                name: self.physical[switch].1.clone(),
                parts: vec![switch],
                site: switch,
                level: levels.of(switch),
                hosts: if levels.is_leaf(switch) {
                    take(&mut self.census.hosts_on[switch])
                } else {
                    Vec::new()
                },
                children: levels.children(switch).filter(|_| is_joining).collect(),
            });
        }
    }

    /// Slurm allows no nodes on a switch that has switches below it, so they get a leaf of their own.
    /// By default only those are kept that are named like hosts on leaves, as n17 is like n01.
    fn add_hosts_of_spines(&mut self, keep: &Keep) {
        let on_leaves: FxHashSet<usize> = self.units.iter().flat_map(|unit| &unit.hosts).copied().collect();
        let all = &self.census.hosts;
        let series = |host: usize| natural(all[host].name).0;
        let known_series: FxHashSet<&str> = on_leaves.iter().map(|&host| series(host)).collect();
        let is_wanted = |&host: &usize| {
            matches!(keep, Keep::All) || all[host].is_listed || known_series.contains(series(host))
        };
        let mut left_out = Vec::new();
        for (spine, hosts) in self.census.hosts_on.iter().enumerate() {
            let (hosts, others): (Vec<_>, Vec<_>) =
                hosts.iter().filter(|host| !on_leaves.contains(host)).partition(|host| is_wanted(host));
            left_out.extend(others);
            if !hosts.is_empty() {
                let name = self.names.unused(&format!("{}-hosts", self.units[spine].name));
                let leaf = self.units.len();
                self.units.push(Unit { name, site: spine, hosts, ..Unit::default() });
                self.units[spine].children.push(leaf);
            }
        }
        if !left_out.is_empty() && !matches!(keep, Keep::Only(_)) {
            let hosts = self.host_names(&left_out);
            self.notes
                .push(format!("left out as hosts of a spine (name them in --nodes to keep them): {hosts}"));
        }
    }

    fn merge(&mut self, keep: &Keep) {
        let hosts = self.census.hosts.len();
        let below = |unit: usize| {
            let Unit { hosts: own, children, .. } = &self.units[unit];
            own.iter().copied().chain(children.iter().map(|child| hosts + child)).collect()
        };
        let nesting = Nesting::new(hosts, &self.units.iter().map(|unit| unit.level).collect_vec(), below);
        self.note_lost_leaves(&nesting);
        let mut strays = Vec::new();
        for (index, group) in nesting.groups.iter().copied().enumerate() {
            self.units[index].children.clear();
            strays.extend(
                take(&mut self.units[index].hosts).into_iter().filter(|&host| nesting.parents[host] != group),
            );
            if let Some(group) = group.filter(|&group| group != index) {
                let parts = take(&mut self.units[index].parts);
                self.units[group].parts.extend(parts);
            }
        }
        for (vertex, parent) in nesting.parents.into_iter().enumerate() {
            match (parent, vertex.checked_sub(hosts)) {
                (Some(parent), None) => self.units[parent].hosts.push(vertex),
                (Some(parent), Some(child)) => self.units[parent].children.push(child),
                (None, _) => {}
            }
        }
        for unit in &mut self.units {
            let rank = |&part: &usize| (self.physical[part].0, natural(&self.physical[part].1));
            unit.parts.sort_by_key(rank);
            unit.parts.first().inspect(|&&first| unit.name.clone_from(&self.physical[first].1));
        }
        strays.retain(|&host| self.is_kept(host, keep));
        if !strays.is_empty() {
            let hosts = self.host_names(&strays);
            self.notes.push(format!(
                "also cabled to other hosts' leaves (a stray cable, or a second fabric): {hosts}"
            ));
        }
    }

    /// The cabling alone does not prove that the wider switches are the ones that jobs use.
    fn note_lost_leaves(&mut self, nesting: &Nesting) {
        let name = |&unit: &usize| self.units[unit].name.as_str();
        self.notes.extend(second_network_note(nesting.second_network.iter().map(name)));
        let lost = lost_leaves_note(nesting.lost_leaves(|unit| &self.units[unit].hosts).iter().map(name));
        let fix = "if those are a second network, leave it out with --exclude-adapter";
        self.notes.extend(lost.map(|note| format!("{note}; {fix}")));
    }

    fn is_kept(&self, host: usize, keep: &Keep) -> bool {
        self.census.hosts[host].is_listed || !matches!(keep, Keep::Only(_))
    }

    /// Drops repeats, the hosts that are not wanted, and then the switches that are left empty.
    fn prune(&mut self, keep: &Keep) {
        for index in self.bottom_up() {
            let Unit { hosts, children, .. } = &self.units[index];
            let hosts = hosts
                .iter()
                .copied()
                .filter(|&host| self.is_kept(host, keep))
                .sorted_unstable()
                .dedup()
                .collect();
            let children =
                children.iter().copied().filter(|&child| !self.units[child].is_empty()).dedup().collect();
            (self.units[index].hosts, self.units[index].children) = (hosts, children);
        }
    }

    /// Slurm runs a job only below one switch. So an island gets a top if links within a level are
    /// all that holds it together.
    fn join_islands(&mut self, fabric: &Fabric, physical: bool) {
        let mut merged = vec![Vec::new(); fabric.switches.len()];
        for (&one, &other) in self.units.iter().flat_map(|unit| unit.parts.iter().circular_tuple_windows()) {
            merged[one].push(other);
        }
        let islands = match fabric.medium {
            Medium::InfiniBand => islands(fabric, &merged),
            Medium::Ethernet => vec![0; merged.len()],
        };
        let mut is_root = self.units.iter().map(|unit| !unit.is_empty()).collect_vec();
        self.units.iter().flat_map(|unit| &unit.children).for_each(|&child| is_root[child] = false);
        let mut roots = is_root.into_iter().positions(|is_root| is_root).collect_vec();
        for root in roots.iter_mut().filter(|_| !physical) {
            while let [only] = self.units[*root].children[..] {
                self.units[std::mem::replace(root, only)].children.clear();
            }
        }
        let by_island = roots.into_iter().into_group_map_by(|&root| islands[self.units[root].site]);
        let apart =
            by_island.into_iter().sorted().filter(|(_, roots)| !self.one_reaches_all(roots)).collect_vec();
        for ((site, children), number) in apart.into_iter().zip(1..) {
            let level = children.iter().map(|&root| self.units[root].level + 1).max().unwrap_or(0);
            let name = self.names.unused(&format!("{}top{number}", fabric.medium.prefix()));
            self.units.push(Unit { name, site, level, children, ..Unit::default() });
        }
    }

    fn one_reaches_all(&self, roots: &[usize]) -> bool {
        let widest =
            roots.iter().max_by_key(|&&root| (self.units[root].level, self.units[root].children.len()));
        roots.len() == 1 || self.hosts_below(widest.copied()) == self.hosts_below(roots.iter().copied())
    }

    fn hosts_below(&self, roots: impl IntoIterator<Item = usize>) -> usize {
        let (mut pending, mut units, mut hosts) =
            (Vec::from_iter(roots), FxHashSet::default(), FxHashSet::default());
        while let Some(unit) = pending.pop() {
            hosts.extend(self.units[unit].hosts.iter().copied());
            pending.extend(self.units[unit].children.iter().filter(|&&child| units.insert(child)));
        }
        hosts.len()
    }

    fn finish(mut self) -> Result<Layout> {
        let order = self.bottom_up().into_iter().filter(|&unit| !self.units[unit].is_empty()).collect_vec();
        if order.is_empty() {
            bail!("no hosts found{}", self.notes.iter().map(|note| format!("; {note}")).join(""));
        }
        let mut builder = Builder::default();
        for unit in order.iter().map(|&unit| &self.units[unit]) {
            let children = sorted(unit.children.iter().map(|&child| self.units[child].name.as_str()));
            builder.add(&unit.name, self.host_names(&unit.hosts), children)?;
        }
        Ok(Layout {
            topology: builder.finish()?,
            parts: order.into_iter().map(|unit| take(&mut self.units[unit].parts)).collect(),
            names: self.physical.into_iter().map(|(_, name)| name).collect(),
            notes: self.notes,
        })
    }

    fn bottom_up(&self) -> Vec<usize> {
        (0..self.units.len())
            .sorted_by_key(|&unit| (self.units[unit].level, natural(&self.units[unit].name)))
            .collect()
    }

    fn host_names(&self, hosts: &[usize]) -> Hosts {
        sorted(hosts.iter().map(|&host| self.census.hosts[host].name))
    }
}

impl Unit {
    fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.children.is_empty()
    }
}
