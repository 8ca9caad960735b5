//! Which CPUs of its nodes the controller gave a job. Only nodes that confine tasks show that themselves.

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::controller::Controller;
use super::fields::{field, value};
use super::node_config::load_shapes;
use crate::hostlist::Hosts;
use crate::machine::{CpuSet, Machine};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GivenCpus {
    /// In Slurm's own numbering.
    pub ids: CpuSet,
    /// How many ids Slurm has for the whole node.
    pub on_node: usize,
}

impl GivenCpus {
    /// The system's ids on `machine`. Slurm numbers hardware threads, unless it was told only of cores.
    pub fn on(&self, machine: &Machine) -> CpuSet {
        let cores = &machine.logical_order;
        if self.ids.len() == self.on_node {
            machine.cpus()
        } else if self.on_node <= cores.len() {
            self.ids.iter().filter_map(|id| cores.get(id as usize)).flat_map(CpuSet::iter).collect()
        } else {
            machine.slurm_cpus(&self.ids)
        }
    }
}

impl Controller {
    /// The CPUs of `job` on each group of its nodes, in Slurm's own numbering.
    pub(crate) fn get_cpu_ids(&self, job: u32) -> Result<Vec<(Hosts, CpuSet)>> {
        // scontrol would request the nodes once for each of the job's, and may crash when that is denied.
        ensure!(!self.is_private("node"), "PrivateData=nodes hides a job's CPU_IDs");
        let jobs = self.show(&["--details", "job", &job.to_string()])?;
        // The response also has the other jobs of an array, or the other components.
        let record = jobs.split("\n\n").find(|record| value(record, "JobId") == Some(job));
        let lines = record.unwrap_or_default().lines().filter(|line| line.trim_start().starts_with("Nodes="));
        let lists = lines.filter_map(|line| field(line, "Nodes").zip(field(line, "CPU_IDs")));
        lists.map(|(nodes, ids)| Ok((nodes.parse()?, ids.parse()?))).collect()
    }

    /// What `job` has of each of `hosts`.
    pub fn given_cpus(&self, job: u32, hosts: &Hosts) -> Result<Vec<GivenCpus>> {
        let shapes = load_shapes(hosts, self)?;
        let mut ids = FxHashMap::<String, CpuSet>::default();
        for (nodes, list) in self.get_cpu_ids(job)? {
            ids.extend(nodes.iter().map(|node| (node.into(), list.clone())));
        }
        let find_cpus = |host| {
            let ids = ids
                .get(host)
                .with_context(|| format!("scontrol does not list job {job}'s CPUs on {host}"))?;
            let id_count = shapes[host].get_core_count() as usize * shapes[host].threads_per_core as usize;
            Ok(GivenCpus { ids: ids.clone(), on_node: id_count })
        };
        hosts.iter().map(find_cpus).collect()
    }
}
