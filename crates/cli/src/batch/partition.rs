//! What a partition has to offer.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use topo_order_core::slurm::fields::{field, value};
use topo_order_core::slurm::{Controller, process_environment};
use topo_order_core::text::quoted;
use topo_order_formats::time_limit::TimeLimit;

const UNUSABLE_STATES: [&str; 6] = ["DOWN", "DRAIN", "FAIL", "FUTURE", "INVALID_REG", "NOT_RESPONDING"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Partition {
    pub(crate) name: String,
    pub(crate) max_nodes: Option<u32>,
    pub(crate) max_time: TimeLimit,
    max_cpus: Option<u32>,
    max_mebibytes: Option<u64>,
}

/// What a job can have of a node.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Node {
    pub(crate) name: String,
    /// Not hardware threads.
    pub(crate) cores: u32,
    pub(crate) mebibytes: u64,
}

impl Partition {
    /// Without a name, the one that sbatch would take. Of a list such as `a,b`, the first.
    pub(crate) fn find(controller: &Controller, name: Option<&str>) -> Result<Self> {
        let listing = list_partitions(controller)?;
        let mut partitions = listing.lines().filter_map(|line| Some((field(line, "PartitionName")?, line)));
        let names = partitions.clone().map(|(name, _)| name).join(", ");
        let default = process_environment("SBATCH_PARTITION").filter(|name| !name.is_empty());
        let (name, line) = match name.or(default.as_deref()).and_then(|list| list.split(',').next()) {
            Some(requested) => partitions
                .find(|&(name, _)| name == requested)
                .with_context(|| format!("unknown partition {}; Slurm has: {names}", quoted(requested)))?,
            None => partitions
                .find(|(_, line)| field(line, "Default") == Some("YES"))
                .with_context(|| format!("no default partition found; Slurm has: {names}"))?,
        };
        Ok(Self {
            name: name.to_owned(),
            max_nodes: value(line, "MaxNodes"),
            max_time: value(line, "MaxTime").unwrap_or(TimeLimit::UNLIMITED),
            max_cpus: value(line, "MaxCPUsPerNode"),
            max_mebibytes: value(line, "MaxMemPerNode"),
        })
    }

    /// The nodes that can take jobs, now or once they are free. There is at least one.
    pub(crate) fn usable_nodes(&self, controller: &Controller) -> Result<Vec<Node>> {
        let listing = controller.show(&["--all", "--oneliner", "node"])?;
        let is_usable = |line: &&str| {
            let items = |key, separator| field(line, key).unwrap_or_default().split(separator);
            items("Partitions", ',').contains(&*self.name)
                && !items("State", '+').any(|state| UNUSABLE_STATES.contains(&state))
        };
        let node = |line| {
            self.node(line).with_context(|| {
                format!("cannot parse the core count and memory in scontrol's line {}", quoted(line))
            })
        };
        let nodes: Vec<Node> = listing.lines().filter(is_usable).map(node).try_collect()?;
        ensure!(!nodes.is_empty(), "partition {} has no node that is up", self.name);
        Ok(nodes)
    }

    fn node(&self, line: &str) -> Option<Node> {
        let cores = value::<u32>(line, "Sockets")?.saturating_mul(value(line, "CoresPerSocket")?);
        let cores = cores.saturating_sub(value(line, "CoreSpecCount").unwrap_or(0));
        let cpus = value::<u32>(line, "CPUEfctv").or(value(line, "CPUTot"))?;
        let memory =
            value::<u64>(line, "RealMemory")?.saturating_sub(value(line, "MemSpecLimit").unwrap_or(0));
        Some(Node {
            name: field(line, "NodeName")?.to_owned(),
            cores: cores.min(cpus).min(self.max_cpus.unwrap_or(u32::MAX)),
            mebibytes: memory.min(self.max_mebibytes.unwrap_or(u64::MAX)),
        })
    }
}

/// The partitions that name a topology, as they can from Slurm 25.05, each with that name.
pub(crate) fn own_topologies(controller: &Controller) -> Result<BTreeMap<String, String>> {
    let own = |line| Some((field(line, "PartitionName")?.to_owned(), field(line, "Topology")?.to_owned()));
    Ok(list_partitions(controller)?.lines().filter_map(own).collect())
}

fn list_partitions(controller: &Controller) -> Result<String> {
    controller.show(&["--all", "--oneliner", "partition"])
}
