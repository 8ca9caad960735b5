//! `gcloud compute instances list --format=json`, and the responses of the REST API.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use topo_order_core::topology::Topology;

use crate::topology::json::{self, Members, Text};
use crate::topology::paths::Paths;

/// An instance, or a response that holds instances.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Instance<'a> {
    items: Option<Items<'a>>,
    next_page_token: Option<Text<'a>>,
    kind: Option<Text<'a>>,
    name: Option<Text<'a>>,
    resource_status: Option<Status<'a>>,
}

/// The responses of `instances.list`, and of `instances.aggregatedList`.
#[derive(Deserialize)]
#[serde(untagged, bound(deserialize = "'de: 'a"))]
enum Items<'a> {
    List(Vec<Instance<'a>>),
    ByZone(Members<'a, Zone<'a>>),
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Zone<'a> {
    #[serde(default)]
    instances: Vec<Instance<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Status<'a> {
    physical_host_topology: Option<Place<'a>>,
    /// The older form: ids with `/` between, from the top down to the host's own.
    physical_host: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Place<'a> {
    cluster: Option<Text<'a>>,
    block: Option<Text<'a>>,
    /// The API spells it in lower case, and Google's manual in camel case.
    #[serde(alias = "subBlock")]
    subblock: Option<Text<'a>>,
}

pub(crate) fn parse(text: &str) -> Result<Topology> {
    let objects: Vec<Instance> = json::objects(text)?;
    let mut pages = objects.iter().filter(|object| object.is_page()).peekable();
    ensure!(
        pages.peek().is_none() || pages.any(|page| page.next_page_token.is_none()),
        "the last page of the instances is missing: every response has a nextPageToken"
    );
    let instances = objects.iter().flat_map(|object| match &object.items {
        None if object.is_page() => Vec::new(),
        None => vec![object],
        Some(Items::List(instances)) => instances.iter().collect(),
        Some(Items::ByZone(zones)) => zones.0.iter().flat_map(|(_, zone)| &zone.instances).collect(),
    });
    let mut paths = Paths::default();
    for (instance, number) in instances.zip(1..) {
        let name = instance.name.as_deref().with_context(|| format!("instance {number} has no name"))?;
        paths.add(name, instance.resource_status.iter().flat_map(Status::path))?;
    }
    paths.finish("a physicalHostTopology")
}

impl Instance<'_> {
    /// An empty page has no `items`.
    fn is_page(&self) -> bool {
        self.items.is_some() || self.kind.as_deref().is_some_and(|kind| kind.ends_with("List"))
    }
}

impl Status<'_> {
    fn path(&self) -> Vec<&str> {
        let ids = self
            .physical_host_topology
            .iter()
            .flat_map(|place| [&place.cluster, &place.block, &place.subblock]);
        let path: Vec<&str> = ids.filter_map(Option::as_deref).filter(|id| !id.is_empty()).collect();
        match self.physical_host.as_deref().and_then(|host| host.trim_matches('/').rsplit_once('/')) {
            Some((above_host, _)) if path.is_empty() => above_host.split('/').collect(),
            _ => path,
        }
    }
}
