//! A configuration from a source that names switches: a cloud's, a table, or one of Slurm's own.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::hostlist::Hosts;
use topo_order_core::text::quoted;
use topo_order_core::topology::{
    Builder, Form, Nesting, SwitchNames, Topology, is_host_name, lost_leaves_note, second_network_note,
    some_of, sorted,
};
use topo_order_formats::topology::cabling::{Keep, Options};

use super::configuration::{Configuration, NO_TOPOLOGY, Remarks};

#[derive(Default)]
struct Draft {
    name: String,
    comments: Vec<String>,
    hosts: Vec<usize>,
    children: Vec<usize>,
}

impl Configuration {
    /// `as_blocks` keeps a block topology's empty blocks, since they hold the others in their places.
    pub fn of_topology(source: &Topology, options: &Options, as_blocks: bool) -> Result<Self> {
        ensure!(!source.has_tori(), "a ring or a torus cannot be written as a tree or as blocks");
        let (hosts, mut drafts) = drafts(source, &options.keep)?;
        let mut notes = source.notes().to_vec();
        if !options.physical {
            notes.extend(merge(&mut drafts, source, hosts.len()));
        }
        let keeps_places = as_blocks && matches!(source.form(), Form::Blocks { .. });
        let mut order = Vec::new();
        let mut is_kept = vec![false; drafts.len()];
        for index in (0..drafts.len()).sorted_by_key(|&index| source.switches()[index].level) {
            let draft = &mut drafts[index];
            draft.children.retain(|&child| is_kept[child]);
            is_kept[index] = keeps_places || !draft.hosts.is_empty() || !draft.children.is_empty();
            if !draft.hosts.is_empty() && !draft.children.is_empty() {
                let (name, hosts) = (format!("{}-hosts", draft.name), std::mem::take(&mut draft.hosts));
                let comments = vec!["Not a switch: Slurm allows no nodes beside switches.".into()];
                order.push(drafts.len());
                drafts[index].children.extend(order.last());
                drafts.push(Draft { name, comments, hosts, ..Draft::default() });
            }
            order.extend(is_kept[index].then_some(index));
        }
        if *source.form() != Form::Switches {
            add_top(&mut drafts, &mut order);
        }
        notes.extend(add_unplaced(&mut drafts, &mut order, &hosts)?);
        rename(&mut drafts, &order);

        let mut builder = Builder::default();
        for draft in order.iter().map(|&index| &drafts[index]) {
            let children = sorted(draft.children.iter().map(|&child| drafts[child].name.as_str()));
            builder.add(&draft.name, sorted(draft.hosts.iter().map(|&host| &hosts[host])), children)?;
        }
        let comments = order.iter().map(|&index| std::mem::take(&mut drafts[index].comments));
        let remarks = comments.map(|comments| Remarks { comments, ..Remarks::default() }).collect();
        Ok(Self { topology: builder.finish_as(source.form().clone())?, remarks, notes })
    }
}

/// The hosts to write, and each switch of the source with those that it has.
fn drafts(source: &Topology, keep: &Keep) -> Result<(Hosts, Vec<Draft>)> {
    let listed = sorted(keep.list().into_iter().flat_map(Hosts::iter));
    let mut index = source.index(&listed);
    let mut hosts = if keep.only().is_some() { listed.clone() } else { Hosts::default() };
    if keep.only().is_none() {
        let mut spellings = std::mem::take(&mut index);
        for name in source.nodes() {
            index.entry(name).or_insert_with(|| {
                hosts.push(spellings.remove(name).map_or(name, |place| &listed[place]));
                hosts.len() - 1
            });
        }
    }
    if let Some(name) = hosts.iter().find(|name| !is_host_name(name)) {
        bail!("{} is not a host's name", quoted(name));
    }
    let drafts = source.switches().iter().map(|switch| Draft {
        name: switch.name.clone(),
        comments: Vec::new(),
        hosts: switch.nodes.iter().filter_map(|name| index.get(name).copied()).collect(),
        children: switch.children.clone(),
    });
    Ok((hosts, drafts.collect()))
}

/// Makes one switch of rails and of parallel spines, and gives everything one parent. Returns notes.
fn merge(drafts: &mut [Draft], source: &Topology, hosts: usize) -> Vec<String> {
    let levels = source.switches().iter().map(|switch| switch.level).collect_vec();
    let below = |index: usize| {
        let Draft { hosts: own, children, .. } = &drafts[index];
        own.iter().copied().chain(children.iter().map(|child| hosts + child)).collect()
    };
    let nesting = Nesting::new(hosts, &levels, below);
    let name = |&switch: &usize| drafts[switch].name.as_str();
    let lost = lost_leaves_note(nesting.lost_leaves(|switch| &drafts[switch].hosts).iter().map(name));
    let notes =
        second_network_note(nesting.second_network.iter().map(name)).into_iter().chain(lost).collect();
    for (index, group) in nesting.groups.iter().enumerate() {
        (drafts[index].hosts, drafts[index].children) = Default::default();
        if let Some(group) = group.filter(|&group| group != index) {
            let comment = format!("Merged with \"{}\".", drafts[index].name.escape_default());
            drafts[group].comments.push(comment);
        }
    }
    for (vertex, parent) in nesting.parents.into_iter().enumerate() {
        match (parent, vertex.checked_sub(hosts)) {
            (Some(parent), None) => drafts[parent].hosts.push(vertex),
            (Some(parent), Some(child)) => drafts[parent].children.push(child),
            (None, _) => {}
        }
    }
    notes
}

/// Slurm runs a job only below one switch, and such a source stops short of the network's top.
fn add_top(drafts: &mut Vec<Draft>, order: &mut Vec<usize>) {
    let mut is_child = vec![false; drafts.len()];
    order.iter().flat_map(|&index| &drafts[index].children).for_each(|&child| is_child[child] = true);
    let children = order.iter().copied().filter(|&index| !is_child[index]).collect_vec();
    if children.len() > 1 {
        let comments = vec!["Not a switch: it lets a job span those below it.".into()];
        order.push(drafts.len());
        drafts.push(Draft { name: "top".into(), comments, children, ..Draft::default() });
    }
}

/// Gives a leaf to the hosts that were asked for and are not in the source, and returns a note on them.
fn add_unplaced(drafts: &mut Vec<Draft>, order: &mut Vec<usize>, hosts: &Hosts) -> Result<Option<String>> {
    let mut is_placed = vec![false; hosts.len()];
    drafts.iter().flat_map(|draft| &draft.hosts).for_each(|&host| is_placed[host] = true);
    let unplaced = is_placed.iter().positions(|is_placed| !is_placed).collect_vec();
    let names = some_of(&unplaced.iter().map(|&host| &hosts[host]).collect());
    ensure!(!hosts.is_empty(), "no hosts found");
    ensure!(unplaced.len() < hosts.len(), "no hosts found: the source has none of {names}");
    if unplaced.is_empty() {
        return Ok(None);
    }
    let comments = vec!["Not a switch: the source does not say where these nodes are.".into()];
    order.push(drafts.len());
    drafts.push(Draft { name: NO_TOPOLOGY.into(), comments, hosts: unplaced, ..Draft::default() });
    Ok(Some(format!("not found in the source, and put on {NO_TOPOLOGY}: {names}")))
}

fn rename(drafts: &mut [Draft], order: &[usize]) {
    let mut names = SwitchNames::default();
    for &index in order {
        let draft = &mut drafts[index];
        let name = names.unused(&SwitchNames::acceptable(&draft.name));
        if name != draft.name {
            draft.comments.insert(0, format!("{name} is \"{}\".", draft.name.escape_default()));
            draft.name = name;
        }
    }
}
