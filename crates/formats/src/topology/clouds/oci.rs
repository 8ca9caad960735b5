//! Oracle Cloud's topology, which each host reads from its own instance metadata.

use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use topo_order_core::hostlist::Hosts;
use topo_order_core::subprocess;
use topo_order_core::text::quoted;
use topo_order_core::topology::Topology;

use crate::topology::gathered;
use crate::topology::paths::Paths;

const AT_ONCE: usize = 64;
/// It sets the answer apart from what a login script prints.
const MARK: &str = "topo-order-host=";
const READ_METADATA: &str =
    "curl -sSfL --noproxy '*' -H 'Authorization: Bearer Oracle' http://169.254.169.254/opc/v2/host";
/// How the metadata says that a host is in no block.
const ABSENT: [&str; 4] = ["", "None", "none", "(null)"];
const PLACE: &str = "a customerLocalBlock or a rackId";

/// Asks each host for the instance metadata.
pub struct Ssh {
    /// `None` leaves it to ssh's own configuration.
    pub port: Option<u16>,
    /// For each host.
    pub timeout: Duration,
}

/// What one host says of itself.
#[derive(Debug, PartialEq)]
pub struct Instance {
    /// The output of `hostname` on the instance.
    pub hostname: String,
    /// From the top down.
    pub blocks: Vec<String>,
}

/// A host's metadata, or its `rdmaTopologyData`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    rack_id: Option<String>,
    network_block_id: Option<String>,
    rdma_topology_data: Option<Box<Metadata>>,
    #[serde(rename = "customerHPCIslandId")]
    customer_hpc_island_id: Option<String>,
    customer_network_block: Option<String>,
    customer_local_block: Option<String>,
    /// An NVLink domain.
    customer_gpu_memory_fabric: Option<String>,
}

impl Ssh {
    /// Returns the topology and each host's own hostname. `logins` are the hosts as ssh gets them.
    /// `progress` is called as each host ends.
    pub fn survey(
        &self,
        hosts: &Hosts,
        logins: &Hosts,
        progress: impl Fn() + Sync,
    ) -> Result<(Topology, Hosts)> {
        let waiting = Mutex::new(logins.iter().enumerate());
        let next = || waiting.lock().ok()?.next();
        let work = || {
            let answers = std::iter::from_fn(next).map(|(index, host)| (index, self.ask(host)));
            answers.inspect(|_| progress()).collect_vec()
        };
        let mut answers = thread::scope(|scope| {
            let workers = (0..AT_ONCE.min(hosts.len())).map(|_| scope.spawn(work)).collect_vec();
            workers.into_iter().flat_map(|worker| worker.join().expect("asking does not panic")).collect_vec()
        });
        answers.sort_by_key(|&(index, _)| index);
        let (instances, failures): (Vec<_>, Vec<_>) = answers
            .into_iter()
            .map(|(index, answer)| answer.map_err(|error| format!("  {}: {error:#}", &hosts[index])))
            .partition_result();
        let (failed, all) = (failures.len(), hosts.len());
        ensure!(failed == 0, "cannot read the metadata of {failed} of {all} hosts:\n{}", failures.join("\n"));
        let topology = topology(hosts.iter().zip(instances.iter().map(|instance| &instance.blocks)))?;
        Ok((topology, instances.iter().map(|instance| &instance.hostname).collect()))
    }

    fn ask(&self, host: &str) -> Result<Instance> {
        ensure!(!host.starts_with('-'), "{} is not a host's name", quoted(host));
        let mut ssh = Command::new("ssh");
        // A prompt cannot be answered while many run at once.
        ssh.args(["-o", "BatchMode=yes", "-o", "LogLevel=ERROR"]);
        ssh.args(self.port.iter().flat_map(|port| ["-p".into(), port.to_string()]));
        ssh.arg(host).arg(format!("echo {MARK}`hostname` && {READ_METADATA}"));
        Instance::parse(&subprocess::output(&mut ssh, self.timeout)?)
    }
}

impl Instance {
    /// Reads a host's answer: a line with its hostname, then the instance metadata.
    pub fn parse(answer: &str) -> Result<Self> {
        let (_, answer) = answer
            .split_once(MARK)
            .with_context(|| format!("the response has no hostname: {}", quoted(answer)))?;
        let (hostname, json) = answer.split_once('\n').unwrap_or((answer, ""));
        let hostname = hostname.split_whitespace().exactly_one().ok().with_context(|| {
            format!("the response has no hostname: expected one word, but found {}", quoted(hostname))
        })?;
        let first_value = serde_json::Deserializer::from_str(json).into_iter().next().and_then(Result::ok);
        let metadata: Metadata =
            first_value.with_context(|| format!("the instance metadata is not JSON: {}", quoted(json)))?;
        let blocks = metadata.blocks();
        ensure!(!blocks.is_empty(), "the instance metadata has no customerLocalBlock and no rackId");
        Ok(Self { hostname: hostname.into(), blocks })
    }
}

/// Reads the hosts' metadata as pdsh or clush gathered it.
pub(in crate::topology) fn parse(text: &str) -> Result<Topology> {
    let mut answers = Vec::new();
    let note = gathered::each_object(text, |hosts, json| {
        answers.push((hosts.clone(), serde_json::from_str::<Metadata>(json)?.blocks()));
        Ok(())
    })?;
    let mut topology =
        topology(answers.iter().flat_map(|(hosts, blocks)| hosts.iter().map(move |host| (host, blocks))))?;
    note.into_iter().for_each(|note| topology.add_note(note));
    Ok(topology)
}

fn topology<'a>(hosts: impl Iterator<Item = (&'a str, &'a Vec<String>)>) -> Result<Topology> {
    let mut paths = Paths::default();
    for (host, blocks) in hosts {
        paths.add(host, blocks.iter().map(String::as_str))?;
    }
    paths.finish(PLACE)
}

impl Metadata {
    /// From the top down, or none if the host has no local block and no rack.
    fn blocks(&self) -> Vec<String> {
        let rdma = self.rdma_topology_data.as_deref().unwrap_or(self);
        let id = |id: &Option<String>| id.clone().filter(|id| !ABSENT.contains(&id.as_str()));
        let network = id(&rdma.customer_network_block).or_else(|| id(&self.network_block_id));
        let local = id(&rdma.customer_local_block).or_else(|| id(&self.rack_id));
        match (local, id(&rdma.customer_gpu_memory_fabric)) {
            (None, None) => Vec::new(),
            (local, nvlink) => {
                [id(&rdma.customer_hpc_island_id), network, local, nvlink].into_iter().flatten().collect()
            }
        }
    }
}
