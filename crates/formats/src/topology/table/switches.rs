//! Builds the switches that the records of a table describe.

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use topo_order_core::hostlist::Hosts;
use topo_order_core::text::quoted;
use topo_order_core::topology::{Builder, Form, LinkCounter, Topology};

use super::records::{NameId, Record, Records};

struct Switch<'a> {
    name: String,
    /// The records that have this switch as their lowest, with their line numbers.
    records: Vec<(&'a Record, usize)>,
    children: IndexSet<usize, FxBuildHasher>,
}

pub(crate) fn build_topology(records: &Records) -> Result<Topology> {
    let switches = collect_switches(records);
    let get_members = |switch| {
        get_distinct_members(switch).map(|(record, line)| (records.get_name(record.hosts), record, line))
    };
    let mut link_counter = LinkCounter::default();
    for (hosts, _, line_number) in switches.iter().flat_map(get_members) {
        link_counter.add_hostlist(hosts).with_context(|| format!("line {line_number}"))?;
    }
    let switch_names: FxHashSet<&str> = switches.iter().map(|switch| switch.name.as_str()).collect();
    let mut builder = Builder::default();
    for switch in &switches {
        let mut children: Hosts = switch.children.iter().map(|&child| &switches[child].name).collect();
        let mut nodes = Hosts::default();
        for (hosts, record, line_number) in get_members(switch) {
            let is_switch = switch_names.contains(hosts) && !records.get_path(record).contains(&record.hosts);
            let list = if is_switch { &mut children } else { &mut nodes };
            list.push_expression(hosts).with_context(|| format!("line {line_number}"))?;
        }
        builder.add(&switch.name, nodes, children)?;
    }
    let mut topology = builder.finish_as(Form::Partial)?;
    let unplaced =
        records.line_numbers.iter().filter(|(record, _)| records.get_path(record).next().is_none());
    if let Some((_, line_number)) = unplaced.clone().next() {
        topology.add_note(format!(
            "rows without a switch left out: {}, from line {line_number}",
            unplaced.count()
        ));
    }
    Ok(topology)
}

fn get_distinct_members<'a>(switch: &'a Switch) -> impl Iterator<Item = (&'a Record, usize)> {
    switch.records.iter().copied().unique_by(|(record, _)| record.hosts)
}

fn collect_switches(records: &Records) -> Vec<Switch<'_>> {
    let reused_names = find_reused_names(records);
    let mut switches = IndexMap::<(Option<usize>, NameId), Switch, FxBuildHasher>::default();
    for (record, &line_number) in &records.line_numbers {
        let mut parent: Option<usize> = None;
        for id in records.get_path(record).rev() {
            let key = (parent.filter(|_| reused_names.contains(&id)), id);
            let index = switches.get_index_of(&key).unwrap_or_else(|| {
                let prefix = key.0.map(|parent| format!("{}/", switches[parent].name)).unwrap_or_default();
                let name = prefix + records.get_name(id);
                switches
                    .insert_full(key, Switch { name, records: Vec::new(), children: IndexSet::default() })
                    .0
            });
            if let Some(parent) = parent.replace(index) {
                switches[parent].children.insert(index);
            }
        }
        if let Some(leaf) = parent {
            switches[leaf].records.push((record, line_number));
        }
    }
    switches.into_values().collect()
}

/// The names that stand for several switches, as when every row of racks has a `rack1`: hosts
/// disagree on their ancestors. A host's further rows give a switch further parents.
fn find_reused_names(records: &Records) -> FxHashSet<NameId> {
    let depths = records.line_numbers.keys().map(|record| records.get_path(record).count());
    let has_uniform_depth = depths.filter(|&depth| depth > 0).all_equal();
    let (mut first_ancestors, mut seen) = (FxHashMap::default(), FxHashSet::default());
    let mut reused_names = FxHashSet::default();
    for record in records.line_numbers.keys() {
        let mut ancestors = records.get_path(record);
        while let Some(switch) = ancestors.next() {
            let depth = ancestors.clone().count();
            if depth == 0 && !has_uniform_depth {
                continue;
            }
            let (first, first_depth) =
                first_ancestors.entry(switch).or_insert_with(|| (ancestors.clone(), depth));
            let has_other_depth = has_uniform_depth && *first_depth != depth;
            let has_other_ancestors = depth > 0
                && seen.insert((record.hosts, switch))
                && first.clone().zip(ancestors.clone()).any(|(one, other)| one != other);
            reused_names.extend((has_other_depth || has_other_ancestors).then_some(switch));
        }
    }
    if let Some(&switch) = reused_names.iter().min() {
        let name = quoted(records.get_name(switch));
        log::warn!("{name} has several positions in the table's tree, and is read as several switches");
    }
    reused_names
}
