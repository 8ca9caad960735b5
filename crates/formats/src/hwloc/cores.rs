//! Cores, caches, NUMA nodes and packages, from hwloc's objects.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use topo_order_core::machine::{Core, CpuSet, Machine};

use super::objects::Object;

pub(crate) fn read(objects: &[Object]) -> Result<Vec<Core>> {
    let of = |kind| objects.iter().copied().filter(move |object| object.kind() == kind);
    let mut cores = Vec::new();
    for (_, threads) in
        &of("PU").chunk_by(|&pu| pu.upwards().find(|above| above.kind() == "Core").unwrap_or(pu))
    {
        cores.push(threads.map(Object::id).collect::<Result<CpuSet>>()?);
    }
    if cores.is_empty() {
        // Some tools leave the cores out, and then only the machine's mask tells of its CPUs.
        let cpus = objects.first().context("the topology has no Machine object")?.cpus()?;
        cores.extend(cpus.iter().map(|cpu| CpuSet::from_iter([cpu])));
    }
    ensure!(!cores.is_empty(), "the topology has no PU object and an empty cpuset");
    if let Some(cpu) = cores.iter().flat_map(CpuSet::iter).duplicates().next() {
        anyhow::bail!("CPU {cpu} is described twice");
    }

    let by_lowest_cpu = |_: Object, cpus: &CpuSet| Ok(cpus.lowest());
    let (packages, caches) = (names(of("Package"), by_lowest_cpu)?, names(of("L3Cache"), by_lowest_cpu)?);
    let numa_nodes = names(of("NUMANode"), |node, _| node.id())?;
    let core = |cpus: CpuSet| {
        let name = |names: &Names| names.get(&cpus.lowest()).map(|&(_, name)| name);
        let package = name(&packages).unwrap_or(0);
        let (numa, cache) = (name(&numa_nodes).unwrap_or(0), name(&caches).unwrap_or(package));
        Core { package, numa, cache, cpus, is_efficiency_core: false }
    };
    Ok(cores.into_iter().map(core).collect())
}

/// Uses the first measure in which the `kinds` differ.
pub(crate) fn mark_efficiency_cores<'a>(
    kinds: impl Iterator<Item = Object<'a>>,
    machine: &mut Machine,
) -> Result<()> {
    let mut kind_of_cpu = FxHashMap::default();
    for kind in kinds {
        kind_of_cpu.extend(kind.cpus()?.iter().map(|cpu| (cpu, kind)));
    }
    let measures: [fn(Object) -> Option<u32>; 4] = [
        |kind| Some(matches!(kind.info("CoreType")?, "IntelCore" | "AMDPerformance").into()),
        |kind| kind.info("LinuxCapacity")?.parse().ok(),
        |kind| kind.info("FrequencyMaxMHz")?.parse().ok(),
        |kind| kind.attribute("forced_efficiency").parse().ok(),
    ];
    for measure in measures {
        machine.mark_efficiency_cores(|cpu| measure(*kind_of_cpu.get(&cpu)?));
    }
    Ok(())
}

/// For each CPU, the size and the name of its group.
type Names = FxHashMap<u32, (usize, u32)>;

/// hwloc lists fast and far memory beside a CPU's own NUMA node, which is the smallest and first.
fn names<'a>(
    groups: impl Iterator<Item = Object<'a>>,
    name: impl Fn(Object, &CpuSet) -> Result<u32>,
) -> Result<Names> {
    let mut names = Names::default();
    for group in groups {
        let cpus = group.cpus()?;
        let own = (cpus.len(), name(group, &cpus)?);
        cpus.iter()
            .for_each(|cpu| _ = names.entry(cpu).and_modify(|best| *best = own.min(*best)).or_insert(own));
    }
    Ok(names)
}
