//! `aws ec2 describe-instance-topology`, and `describe-instances` for the instances' names.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use topo_order_core::topology::{Topology, is_host_name, short_name};

use crate::topology::json::{self, Text};
use crate::topology::paths::Paths;

/// A page, a reservation or an instance: `--query` may have taken the outer ones off.
/// Its lists are boxed, since a `Vec` of one would keep room for four.
#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default, bound(deserialize = "'de: 'a"))]
struct Object<'a> {
    next_token: Option<Text<'a>>,
    reservations: Option<Box<[Object<'a>]>>,
    instances: Option<Box<[Object<'a>]>>,
    instance_id: Option<Text<'a>>,
    /// From the top down.
    network_nodes: Option<Box<[Text<'a>]>>,
    /// The NVLink domain of an UltraServer.
    capacity_block_id: Option<Text<'a>>,
    private_dns_name: Option<Text<'a>>,
    private_ip_address: Option<Text<'a>>,
    tags: Option<Box<[Tag<'a>]>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", bound(deserialize = "'de: 'a"))]
struct Tag<'a> {
    key: Text<'a>,
    value: Option<Text<'a>>,
}

pub(crate) fn parse(text: &str) -> Result<Topology> {
    let pages: Vec<Object> = json::objects(text)?;
    check_last_page(pages.iter().filter(|page| page.instances.is_some()), "describe-instance-topology")?;
    check_last_page(pages.iter().filter(|page| page.reservations.is_some()), "describe-instances")?;
    let reservations = pages.iter().flat_map(|page| page.reservations.iter().flatten());
    let inner = pages.iter().chain(reservations).flat_map(|outer| outer.instances.iter().flatten());
    let (described, placed): (Vec<_>, Vec<_>) = inner
        .chain(&pages)
        .filter_map(|instance| Some((instance.instance_id.as_deref()?, instance)))
        .partition(|(_, instance)| instance.network_nodes.is_none() && instance.private_dns_name.is_some());
    ensure!(
        !placed.is_empty() || described.is_empty(),
        "describe-instances has only names; add the output of aws ec2 describe-instance-topology"
    );

    let described: FxHashMap<&str, &Object> = described.into_iter().collect();
    let in_network = placed.iter().filter(|(_, instance)| instance.path().next().is_some());
    let known = in_network.filter_map(|&(id, _)| Some((id, *described.get(id)?)));
    let known = known.unique_by(|&(id, _)| id).collect_vec();
    let names = names(&known);
    let has_domains = domains_divide_leaves(&placed);
    let mut paths = Paths::default();
    for &(id, instance) in &placed {
        let domain = instance.capacity_block_id.as_deref().filter(|_| has_domains);
        let path = instance.path().chain(instance.path().next().and(domain));
        paths.add(names.get(id).unwrap_or(&id), path)?;
    }
    let mut topology = paths.finish("NetworkNodes")?;
    for &(id, instance) in &known {
        let aliases = [Some(id), instance.dns_name(), instance.private_ip_address.as_deref()];
        for alias in aliases.into_iter().flatten().filter(|alias| is_host_name(alias)) {
            topology.add_alias(alias, names.get(id).unwrap_or(&id));
        }
    }
    Ok(topology)
}

/// Every page but the last has a token for the next. Files of pages may be joined in any order.
fn check_last_page<'a>(pages: impl Iterator<Item = &'a Object<'a>>, command: &str) -> Result<()> {
    let is_last = pages.map(|page| page.next_token.as_deref().is_none_or(str::is_empty)).max();
    ensure!(is_last != Some(false), "the last page of {command} is missing: every page has a NextToken");
    Ok(())
}

/// By instance id: the `Name` tags if they tell the instances apart, and else the private DNS names.
fn names<'a>(instances: &[(&'a str, &'a Object)]) -> FxHashMap<&'a str, &'a str> {
    let tags = instances.iter().map(|&(id, instance)| Some((id, instance.name_tag()?)));
    let tags = tags.collect::<Option<Vec<_>>>().filter(|tags| tags.iter().map(|(_, tag)| tag).all_unique());
    let dns_names =
        || instances.iter().filter_map(|&(id, instance)| Some((id, instance.dns_name()?))).collect();
    tags.map_or_else(dns_names, FxHashMap::from_iter)
}

/// Whether the capacity blocks say more than the network nodes do.
fn domains_divide_leaves(instances: &[(&str, &Object)]) -> bool {
    let mut first = FxHashMap::default();
    instances.iter().any(|(_, instance)| {
        let domain = instance.capacity_block_id.as_deref();
        *first.entry(instance.path().next_back()).or_insert(domain) != domain
            && instance.path().next().is_some()
    })
}

impl Object<'_> {
    fn path(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.network_nodes.iter().flatten().map(|node| &**node)
    }

    fn name_tag(&self) -> Option<&str> {
        let tag = self.tags.iter().flatten().find(|tag| &*tag.key == "Name")?;
        tag.value.as_deref().filter(|name| is_host_name(name))
    }

    fn dns_name(&self) -> Option<&str> {
        self.private_dns_name.as_deref().map(short_name).filter(|name| is_host_name(name))
    }
}
