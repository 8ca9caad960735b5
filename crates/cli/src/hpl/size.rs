//! How much of the cluster a sweep takes.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use topo_order_core::limits;
use topo_order_core::slurm::Controller;
use topo_order_core::text::quoted;

use crate::batch::Partition;

const GIB: u64 = 1 << 30;
/// Bytes of memory in one node. More than this is MiB given as GiB.
const MOST_MEMORY: u64 = 48 << 40;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Size {
    pub(crate) nodes: u32,
    /// Ranks on each node.
    pub(crate) procs: u32,
    /// Bytes on each node.
    pub(crate) memory: u64,
}

impl Size {
    /// Asks Slurm only if something is left out, and goes by the partition's smallest node. It then
    /// sets `partition`, so that the job runs on the nodes that it was sized for.
    pub(crate) fn complete(
        nodes: Option<u32>,
        procs: Option<u32>,
        memory: Option<u64>,
        partition: &mut Option<String>,
    ) -> Result<Self> {
        if let (Some(nodes), Some(procs), Some(memory)) = (nodes, procs, memory) {
            return Self { nodes, procs, memory }.checked();
        }
        let controller = Controller::default();
        let found = Partition::find(&controller, partition.as_deref())
            .context("without all of --nodes, --procs and --mem, the size must come from Slurm")?;
        let usable = found.usable_nodes(&controller)?;
        let smallest = usable.iter().min_by_key(|node| node.mebibytes).context("no nodes")?;
        ensure!(
            memory.is_some() || smallest.mebibytes > 1,
            "Slurm has no memory size for {} (RealMemory=1): give --mem",
            smallest.name
        );
        let size = Self {
            nodes: nodes.unwrap_or((usable.len() as u32).min(found.max_nodes.unwrap_or(u32::MAX))),
            procs: procs.or(usable.iter().map(|node| node.cores).min()).unwrap_or(0),
            memory: memory.unwrap_or(smallest.mebibytes.saturating_mul(1 << 20)),
        };
        if size.nodes as usize > usable.len() {
            log::warn!("partition {} has only {} nodes that are up", found.name, usable.len());
        }
        partition.get_or_insert(found.name);
        size.checked()
    }

    pub(super) fn checked(self) -> Result<Self> {
        let (ranks, most) = (u64::from(self.nodes) * u64::from(self.procs), limits::RANKS as u64);
        ensure!((1..=most).contains(&ranks), "{ranks} ranks are outside the limits of 1 and {most}");
        Ok(self)
    }

    pub(crate) fn ranks(self) -> u32 {
        self.nodes * self.procs
    }

    pub(crate) fn total_memory(self) -> u128 {
        u128::from(self.nodes) * u128::from(self.memory)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let gibibytes = (self.memory as f64 / GIB as f64 * 1000.0).round() / 1000.0;
        write!(out, "nodes: {}, ranks a node: {}, memory a node: {gibibytes} GiB", self.nodes, self.procs)
    }
}

/// Bytes, from a number of GiB or a number with a unit. As in Slurm, every unit is a power of 1024.
pub fn parse_memory(memory: &str) -> Result<u64> {
    let bytes = parse_size::Config::new().with_binary().with_default_factor(GIB).parse_size(memory).ok();
    let bytes = bytes.filter(|&bytes| bytes > 0);
    let bytes =
        bytes.with_context(|| format!("{} is not a size such as 128, 0.5 or 1800M", quoted(memory)))?;
    ensure!(
        bytes <= MOST_MEMORY,
        "{} is more than the limit of {} TiB; a bare number is GiB",
        quoted(memory),
        MOST_MEMORY >> 40
    );
    Ok(bytes)
}
