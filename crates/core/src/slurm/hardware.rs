//! How Slurm counts a job's cores.

use anyhow::Result;

use super::node_config::load_shapes;
use super::{Allocation, Controller};
use crate::hostlist::Hosts;
use crate::launch::rankfile::Cores;

impl Allocation {
    /// The CPUs and hardware threads of a core on the job's first node.
    pub fn query_cores(&self, controller: &Controller) -> Result<Cores> {
        let hosts = Hosts::from_iter([&self.hosts[0]]);
        let shape = load_shapes(&hosts, controller)?[&hosts[0]];
        let cpus_per_core =
            (shape.cpu_count / shape.get_core_count()).clamp(1, self.threads_per_core.unwrap_or(u32::MAX));
        Ok(Cores { cpus_per_core, threads_per_core: shape.threads_per_core })
    }
}
