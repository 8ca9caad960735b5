//! `kubectl get nodes -o json`: the nodes' labels say where they are.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use topo_order_core::topology::Topology;

use crate::topology::json::{self, Members, Text};
use crate::topology::paths::Paths;

/// Who set a label of the network. On a node that has those of several, one holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Scheme {
    Topograph,
    OlderTopograph,
    Aws,
    Google,
    Oracle,
    Nebius,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    /// The number rises from the top down.
    Switch(Scheme, i32),
    Clique,
    /// An NVLink domain (0), and the part of it (1).
    Domain(u8),
}

/// A list of nodes, or one node.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Object<'a> {
    kind: Option<Text<'a>>,
    items: Option<Vec<Object<'a>>>,
    metadata: Option<Metadata<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Metadata<'a> {
    name: Option<Text<'a>>,
    #[serde(default)]
    labels: Labels<'a>,
}

/// Those of a node's labels that say where it is, in the order of their meanings.
#[derive(Deserialize, Default)]
#[serde(from = "Option<Members<'a, Text<'a>>>", bound(deserialize = "'de: 'a"))]
struct Labels<'a>(Vec<(Meaning, Text<'a>)>);

pub(crate) fn parse(text: &str) -> Result<Topology> {
    let documents: Vec<Object> = json::objects(text)?;
    let mut nodes = Vec::new();
    for object in
        documents.iter().flat_map(|list| list.items.as_deref().unwrap_or(std::slice::from_ref(list)))
    {
        let kind = object.kind.as_deref().unwrap_or("Node");
        ensure!(
            kind == "Node",
            "expected the output of kubectl get nodes, but found a {}",
            kind.escape_debug()
        );
        nodes.extend(object.metadata.as_ref().and_then(|node| Some((node.name.as_deref()?, &node.labels))));
    }
    // The scheme that most nodes have comes first, so that neighbours are named by the same one.
    let uses = nodes.iter().flat_map(|(_, labels)| labels.schemes()).counts();
    let switches = nodes.iter().map(|(_, labels)| {
        labels.switches(labels.schemes().min_by_key(|scheme| Reverse(uses[scheme]))).collect_vec()
    });
    let switches = switches.collect_vec();

    // NVLink is nearer than any switch, so a domain hangs below the lowest switch that has all of it.
    let mut above_domain = FxHashMap::<&str, &[&str]>::default();
    for ((_, labels), own) in nodes.iter().zip(&switches).filter(|(_, own)| !own.is_empty()) {
        let Some(domain) = labels.domains().next() else { continue };
        let common = above_domain.entry(domain).or_insert(own);
        *common = &common[..common.iter().zip(own).take_while(|(one, other)| one == other).count()];
    }
    let mut paths = Paths::default();
    for ((name, labels), own) in nodes.iter().zip(&switches) {
        let above = labels.domains().next().and_then(|domain| above_domain.get(domain).copied());
        paths.add(name, above.unwrap_or(own).iter().copied().chain(labels.domains()))?;
    }
    let mut topology = paths.finish("a topology label")?;
    if uses.is_empty() {
        topology
            .add_note("no node has a known label for its switches, so only NVLink domains are read".into());
    }
    Ok(topology)
}

fn meaning(label: &str) -> Option<Meaning> {
    use Meaning::{Clique, Domain, Switch};
    let number = |name: &str, prefix| name.strip_prefix(prefix)?.parse::<u16>().ok().map(i32::from);
    Some(match label.split_once('/')? {
        ("fabric.topograph.run", name) => Switch(Scheme::Topograph, -number(name, "tier-")?),
        ("accelerator.topograph.run", "domain") | ("network.topology.nvidia.com", "accelerator") => Domain(0),
        ("accelerator.topograph.run", "sub-domain") => Domain(1),
        ("network.topology.nvidia.com", "core" | "datacenter") => Switch(Scheme::OlderTopograph, -2),
        ("network.topology.nvidia.com", "spine") => Switch(Scheme::OlderTopograph, -1),
        ("network.topology.nvidia.com", "leaf" | "block") => Switch(Scheme::OlderTopograph, 0),
        ("network.topology.nvidia.com", name) => Switch(Scheme::OlderTopograph, -number(name, "tier-")?),
        ("topology.k8s.aws", name) => Switch(Scheme::Aws, number(name, "network-node-layer-")?),
        ("cloud.google.com", "gce-topology-block") => Switch(Scheme::Google, 1),
        ("cloud.google.com", "gce-topology-subblock") => Switch(Scheme::Google, 2),
        ("oci.oraclecloud.com", "rdma.hpc_island_id") => Switch(Scheme::Oracle, 1),
        ("oci.oraclecloud.com", "rdma.network_block_id") => Switch(Scheme::Oracle, 2),
        ("oci.oraclecloud.com", "rdma.local_block_id") => Switch(Scheme::Oracle, 3),
        ("topology.nebius.com", "gpu-cluster-id") => Switch(Scheme::Nebius, i32::MIN),
        ("topology.nebius.com", "tier-0") => Domain(0),
        ("topology.nebius.com", name) => Switch(Scheme::Nebius, -number(name, "tier-")?),
        ("nvidia.com", "gpu.clique") => Clique,
        _ => return None,
    })
}

impl<'a> From<Option<Members<'a, Text<'a>>>> for Labels<'a> {
    fn from(all: Option<Members<'a, Text<'a>>>) -> Self {
        // Oracle labels a node that has no place too.
        let is_set = |(_, value): &(Meaning, Text)| !matches!(&**value, "" | "no-imds-data");
        let all = all.into_iter().flat_map(|all| all.0);
        let mut labels =
            all.filter_map(|(key, value)| Some((meaning(&key)?, value))).filter(is_set).collect_vec();
        labels.sort_by_key(|&(meaning, _)| meaning);
        labels.dedup_by_key(|&mut (meaning, _)| meaning);
        Self(labels)
    }
}

impl Labels<'_> {
    fn schemes(&self) -> impl Iterator<Item = Scheme> {
        let scheme = |meaning| if let Meaning::Switch(scheme, _) = meaning { Some(scheme) } else { None };
        self.0.iter().filter_map(move |&(meaning, _)| scheme(meaning)).dedup()
    }

    fn switches(&self, scheme: Option<Scheme>) -> impl Iterator<Item = &str> {
        self.values(move |meaning| matches!(meaning, Meaning::Switch(own, _) if Some(own) == scheme))
    }

    /// From the top down. The driver's own clique holds over what topograph says.
    fn domains(&self) -> impl Iterator<Item = &str> {
        let has_clique = self.0.iter().any(|&(meaning, _)| meaning == Meaning::Clique);
        self.values(move |meaning| {
            meaning == Meaning::Clique || matches!(meaning, Meaning::Domain(_)) && !has_clique
        })
    }

    fn values(&self, is_wanted: impl Fn(Meaning) -> bool) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |&&(meaning, _)| is_wanted(meaning)).map(|(_, value)| &**value)
    }
}
