//! Cores, caches, NUMA nodes and packages, from /sys/devices/system.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::files::{read_cpu_set, read_text};
use crate::machine::node::{Core, Machine};
use crate::machine::set::CpuSet;
use crate::sorting::OrderedByKey;

#[derive(Clone, Copy)]
struct Group {
    size: usize,
    lowest: u32,
}

/// The group of one kind that each CPU is in.
#[derive(Default)]
struct Groups(FxHashMap<u32, Group>);

/// In hwloc's order.
pub(crate) fn read(system: &Path) -> Result<Vec<Core>> {
    let online = read_cpu_set(system.join("cpu/online"))?;
    ensure!(!online.is_empty(), "{} lists no CPU", system.join("cpu/online").display());
    let threads = Groups::read(system, "topology/thread_siblings_list", &online, 0)?;
    let core_of = |cpu| threads.lowest(cpu).unwrap_or(cpu);
    let cores = online.iter().into_group_map_by(|&cpu| core_of(cpu)).into_values().map(CpuSet::from_iter);
    let cores = cores.collect_vec();
    let core_size = cores.iter().map(CpuSet::len).max().unwrap_or(1);

    let packages = Groups::read(system, "topology/core_siblings_list", &online, 0)?;
    let caches = Groups::read(system, "cache/index3/shared_cpu_list", &online, 0)?;
    let others = ["topology/die_cpus_list", "topology/cluster_cpus_list", "cache/index2/shared_cpu_list"];
    let others: Vec<_> =
        others.iter().map(|file| Groups::read(system, file, &online, core_size)).try_collect()?;
    let (mut numa_nodes, mut numa_ids) = (Groups::default(), FxHashMap::default());
    for id in read_cpu_set(system.join("node/online"))?.iter() {
        let cpus = read_cpu_set(system.join(format!("node/node{id}/cpulist")))?;
        numa_nodes.add(&cpus);
        cpus.iter().for_each(|cpu| _ = numa_ids.entry(cpu).or_insert(id));
    }

    // hwloc nests the groups by size, and orders those of one parent by their lowest ids.
    let path = |core: &CpuSet| {
        let levels = [&packages, &numa_nodes, &caches].into_iter().chain(&others);
        let groups = levels.filter_map(|groups| groups.0.get(&core.lowest()));
        let outermost_first = groups.ordered_by_key(|group| Reverse(group.size));
        outermost_first.map(|group| group.lowest).chain([core.lowest()]).collect_vec()
    };
    let core = |cpus: CpuSet| {
        let package = packages.lowest(cpus.lowest()).unwrap_or(0);
        let cache = caches.lowest(cpus.lowest()).unwrap_or(package);
        Core {
            package,
            numa: numa_ids.get(&cpus.lowest()).copied().unwrap_or(0),
            cache,
            cpus,
            is_efficiency_core: false,
        }
    };
    Ok(cores.into_iter().ordered_by_key(path).map(core).collect())
}

impl Groups {
    /// Reads one file for each group. If the first has no more than `too_few` CPUs, the machine has
    /// no such level, and the kernel lists each core or thread alone.
    fn read(system: &Path, file: &str, cpus: &CpuSet, too_few: usize) -> Result<Self> {
        let mut groups = Self::default();
        for cpu in cpus.iter() {
            if !groups.0.contains_key(&cpu) {
                let group = read_cpu_set(system.join(format!("cpu/cpu{cpu}/{file}")))?;
                if groups.0.is_empty() && group.len() <= too_few {
                    break;
                }
                groups.add(&group);
            }
        }
        Ok(groups)
    }

    fn add(&mut self, cpus: &CpuSet) {
        self.0.extend(cpus.iter().map(|cpu| (cpu, Group { size: cpus.len(), lowest: cpus.lowest() })));
    }

    fn lowest(&self, cpu: u32) -> Option<u32> {
        self.0.get(&cpu).map(|group| group.lowest)
    }
}

/// Intel's hybrid CPUs list their efficiency cores. Arm's give a capacity, and AMD's only a frequency.
pub(crate) fn mark_efficiency_cores(root: &Path, machine: &mut Machine) -> Result<()> {
    let atom_cpus = read_cpu_set(root.join("sys/devices/cpu_atom/cpus"))?;
    machine.mark_efficiency_cores(|cpu| Some((!atom_cpus.contains(cpu)).into()));
    for file in ["cpu_capacity", "cpufreq/cpuinfo_max_freq"] {
        let path = |cpu| root.join(format!("sys/devices/system/cpu/cpu{cpu}/{file}"));
        machine.mark_efficiency_cores(|cpu| read_text(path(cpu)).parse().ok());
    }
    Ok(())
}
