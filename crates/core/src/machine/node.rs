//! What a job has of one node.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::device::{Gpu, Location, Nic};
use super::set::CpuSet;

/// A node, or the part of it that a job or a process may use.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Machine {
    /// Those that the job may use. The cores of a package, a NUMA node or a cache are adjacent.
    pub cores: Vec<Core>,
    /// Every core of the cpuset cgroup, in the order that gives cores and threads their ids in hwloc.
    pub logical_order: Vec<CpuSet>,
    /// In the order in which programs see them.
    pub gpus: Vec<Gpu>,
    /// The NICs of the node's fabric.
    pub nics: Vec<Nic>,
}

/// A physical core, and the domains that it is in.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Core {
    /// Those of its hardware threads that the job may use.
    pub cpus: CpuSet,
    /// Packages and L3 caches are named by their lowest CPUs, and NUMA nodes by the system's ids.
    pub package: u32,
    /// The system's id of the core's NUMA node.
    pub numa: u32,
    /// The lowest CPU that shares the core's L3 cache.
    pub cache: u32,
    /// Whether it is one of a hybrid CPU's slower cores.
    pub is_efficiency_core: bool,
}

impl Machine {
    /// A whole machine without its devices. `cores` are in hwloc's order.
    pub fn from_cores(cores: Vec<Core>) -> Self {
        Self { logical_order: cores.iter().map(|core| core.cpus.clone()).collect(), cores, ..Self::default() }
    }

    /// Marks the cores whose `performance`, by any measure of their first CPU, is below 80% of the best.
    /// A smaller difference is only the boost of favored cores. It does nothing if an earlier measure has
    /// marked cores, or if this one is missing for a core.
    pub fn mark_efficiency_cores(&mut self, performance: impl Fn(u32) -> Option<u32>) {
        if self.cores.iter().any(|core| core.is_efficiency_core) {
            return;
        }
        let values = self.cores.iter().map(|core| performance(core.cpus.lowest()).map(u64::from));
        let values: Vec<_> = values.collect::<Option<_>>().unwrap_or_default();
        let best = values.iter().copied().max().unwrap_or(0);
        self.cores
            .iter_mut()
            .zip(values)
            .for_each(|(core, value)| core.is_efficiency_core = 5 * value < 4 * best);
    }

    /// The CPUs of all of its cores.
    pub fn cpus(&self) -> CpuSet {
        self.cores.iter().flat_map(|core| core.cpus.iter()).collect()
    }

    /// The cores that have any of `cpus`.
    pub fn cores_of(&self, cpus: &CpuSet) -> impl Iterator<Item = &Core> {
        self.cores.iter().filter(|core| core.cpus.overlaps(cpus))
    }

    /// Gives up every CPU that is not in `part`.
    pub fn confine(&mut self, part: &CpuSet) {
        self.cores.retain_mut(|core| {
            core.cpus.intersect_with(part);
            !core.cpus.is_empty()
        });
    }

    /// As [`Machine::confine`], and logical ids count from 0 within `cpuset`.
    pub fn enter_cgroup(&mut self, cpuset: &CpuSet) {
        self.confine(cpuset);
        self.logical_order.iter_mut().for_each(|core| core.intersect_with(cpuset));
        self.logical_order.retain(|core| !core.is_empty());
    }

    /// Removes all GPUs and NICs.
    pub fn forget_devices(&mut self) {
        (self.gpus, self.nics) = Default::default();
    }

    /// hwloc's logical ids of the hardware threads in `cpus`.
    pub fn logical_ids(&self, cpus: &CpuSet) -> CpuSet {
        self.logical_threads().positions(|cpu| cpus.contains(cpu)).map(|id| id as u32).collect()
    }

    /// hwloc's logical ids of the cores that have any of `cpus`.
    pub(crate) fn logical_cores(&self, cpus: &CpuSet) -> CpuSet {
        self.logical_order.iter().positions(|core| core.overlaps(cpus)).map(|id| id as u32).collect()
    }

    /// The CPUs that Slurm calls `ids`. It numbers a whole machine's threads as hwloc does.
    pub(crate) fn slurm_cpus(&self, ids: &CpuSet) -> CpuSet {
        self.logical_threads().zip(0..).filter(|&(_, id)| ids.contains(id)).map(|(cpu, _)| cpu).collect()
    }

    /// Whether any of `cpus` is beside `gpu`, or in its NUMA node.
    pub fn is_near(&self, cpus: &CpuSet, gpu: &Gpu) -> bool {
        cpus.overlaps(&gpu.location.cpus)
            || self.cores_of(cpus).any(|core| Some(core.numa) == gpu.location.numa)
    }

    /// Fails if the firmware does not tell which of the cores are beside a GPU.
    pub fn check_locality(&self) -> Result<()> {
        let has_choice = !self.cores.iter().map(|core| core.package).all_equal()
            || !self.cores.iter().map(|core| core.numa).all_equal();
        let cpus = self.cpus();
        for Gpu { number, location, .. } in &self.gpus {
            let is_anywhere = location.numa.is_none() && cpus.iter().all(|cpu| location.cpus.contains(cpu));
            ensure!(
                !(is_anywhere && has_choice),
                "GPU {number} ({}) has no NUMA node or local CPUs",
                location.address()
            );
        }
        Ok(())
    }

    /// The location of a device with this PCI `path`, local to `cpus`, or to every core if it has none of them.
    pub fn locate(&self, path: Vec<String>, cpus: &CpuSet) -> Location {
        let mut near = self.cores_of(cpus).collect_vec();
        if near.is_empty() {
            near.extend(&self.cores);
        }
        Location {
            path,
            cpus: near.iter().flat_map(|core| core.cpus.iter()).collect(),
            numa: near.iter().map(|core| core.numa).all_equal_value().ok(),
            package: near.iter().map(|core| core.package).all_equal_value().ok(),
        }
    }

    fn logical_threads(&self) -> impl Iterator<Item = u32> {
        self.logical_order.iter().flat_map(CpuSet::iter)
    }
}
