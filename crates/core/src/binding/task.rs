//! What one task gets.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::machine::{CpuSet, Gpu, Machine, Nic};

/// The CPUs and devices of one task.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Binding {
    /// The task's affinity mask.
    pub cpus: CpuSet,
    /// The NUMA nodes of those CPUs.
    pub numa: CpuSet,
    /// How many cores they are on.
    pub cores: usize,
    /// How many threads the task should run.
    pub threads: usize,
    /// The task's GPUs.
    pub gpus: Vec<Gpu>,
    /// The task's NICs.
    pub nics: Vec<Nic>,
    /// The NICs of all of the node's tasks, on Slingshot.
    pub(super) cray_nic_mapping: Option<String>,
}

impl Binding {
    /// It has no devices, and a thread for each core unless the task asked for so many CPUs.
    pub(crate) fn to_cpus(machine: &Machine, cpus: CpuSet, asked: Option<usize>) -> Self {
        let numa = machine.cores_of(&cpus).map(|core| core.numa).collect_vec();
        let cores = numa.len();
        let threads = asked.unwrap_or(cores).min(cpus.len()).max(1);
        Self { cpus, numa: numa.into_iter().collect(), cores, threads, ..Self::default() }
    }

    /// The numbers of the task's GPUs.
    pub fn gpu_numbers(&self) -> Vec<u32> {
        self.gpus.iter().map(|gpu| gpu.number).dedup().collect()
    }

    /// The names of the task's NICs.
    pub fn nic_names(&self) -> Vec<&str> {
        self.nics.iter().map(|nic| nic.name.as_str()).dedup().collect()
    }
}
