//! The cores that a job has on each of its nodes, for the rankfile. A node itself knows only its own.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::hostlist::Hosts;
use crate::machine::CpuSet;
use crate::slurm::node_config::{NodeConfig, Shape};
use crate::slurm::{Allocation, Controller};
use crate::sorting::OrderedByKey;

/// What the controller has allocated to a job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobCores {
    /// Whether a cpuset cgroup confines the job, which makes Open MPI count its cores from 0.
    pub(super) is_confined: bool,
    /// That of most nodes.
    default: NodeCores,
    exceptions: Vec<(NodeCores, Hosts)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct NodeCores {
    /// In Slurm's numbering, in which the threads of a core are adjacent.
    pub ids: CpuSet,
    pub shape: Shape,
}

impl JobCores {
    /// `None` if the cores follow from the CPU counts of `allocation`, or after it has logged an error.
    pub fn query(controller: &Controller, job_id: u32, allocation: &Allocation) -> Option<Self> {
        let query = || {
            let config = NodeConfig::load(&allocation.hosts, controller)?;
            if are_cores_implied(allocation, &config) {
                return Ok(None);
            }
            Self::new(controller.get_cpu_ids(job_id)?, &config).map(Some)
        };
        query()
            .inspect_err(|error| log::warn!("the rankfile has the first cores of other nodes: {error:#}"))
            .ok()?
    }

    pub(super) fn new(cpu_ids: Vec<(Hosts, CpuSet)>, config: &NodeConfig) -> Result<Self> {
        let mut groups = IndexMap::<NodeCores, Vec<&str>>::new();
        for (hosts, ids) in &cpu_ids {
            for (shape, names) in &hosts.iter().chunk_by(|&name| config.shapes.get(name).copied()) {
                // A script may have narrowed its list of nodes.
                let Some(shape) = shape else { continue };
                groups.entry(NodeCores { ids: ids.clone(), shape }).or_default().extend(names);
            }
        }
        let mut groups = groups.into_iter().ordered_by_key(|(_, names)| names.len());
        let (default, _) = groups.next_back().context("scontrol lists no CPU_IDs for the job")?;
        let exceptions = groups.map(|(cores, names)| (cores, names.into_iter().collect())).collect();
        Ok(Self { is_confined: config.is_confined, default, exceptions })
    }

    /// Each distinct allocation of a node.
    pub(super) fn list_kinds(&self) -> Vec<&NodeCores> {
        [&self.default].into_iter().chain(self.exceptions.iter().map(|(cores, _)| cores)).collect()
    }

    /// Each host's index into [`JobCores::list_kinds`], unless that is 0.
    pub(super) fn index_hosts(&self) -> FxHashMap<&str, usize> {
        let groups = self.exceptions.iter().zip(1..);
        groups.flat_map(|((_, hosts), index)| hosts.iter().map(move |name| (name, index))).collect()
    }
}

/// Whether the nodes are alike, and Open MPI numbers the job's cores from 0 on each.
fn are_cores_implied(allocation: &Allocation, config: &NodeConfig) -> bool {
    config.shapes.values().all_equal_value().is_ok_and(|shape| {
        config.is_confined || allocation.cpus.iter().all(|&count| count >= shape.cpu_count)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::config_file::ConfigText;
    use crate::slurm::job;
    use crate::slurm::node_config::find_shapes;

    #[test]
    fn only_like_nodes_that_are_whole_or_confined_need_no_request() {
        let slurm_conf = "NodeName=a,b Sockets=2 CoresPerSocket=2 ThreadsPerCore=2\nNodeName=c,d CPUs=8";
        for (nodelist, cpu_counts, is_confined, expected) in [
            ("a,b", "8,8", false, true),
            ("c,d", "8,8", false, true),
            ("a,b", "8,4", false, false),
            ("a,b", "8,4", true, true),
            ("a,c", "8,8", true, false),
        ] {
            let variables =
                FxHashMap::from_iter([(job::NODELIST, nodelist), (job::CPUS_PER_NODE, cpu_counts)]);
            let allocation =
                Allocation::from_environment(&|name| variables.get(name).map(|&value| value.into()));
            let allocation = allocation.unwrap().unwrap();
            let shapes = find_shapes(&ConfigText::parse(slurm_conf), &allocation.hosts).unwrap();
            let actual = are_cores_implied(&allocation, &NodeConfig { is_confined, shapes });
            assert_eq!(actual, expected, "{nodelist} {cpu_counts} {is_confined}");
        }
    }
}
