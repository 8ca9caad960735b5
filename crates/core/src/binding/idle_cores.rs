//! Moves tasks that share a core to the cores that nobody has.

use std::cmp::Reverse;
use std::iter;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::machine::{Core, CpuSet, Gpu, Machine};
use crate::sorting::OrderedByKey;

/// After this, no core is shared while another is idle. Each task keeps its count of CPUs.
pub(crate) fn put_to_use(machine: &Machine, gpus: &[Vec<Gpu>], shares: &[CpuSet]) -> Vec<CpuSet> {
    let owned = shares.iter().enumerate().flat_map(|(task, cpus)| cpus.iter().map(move |cpu| (cpu, task)));
    let mut owners = Owners(owned.collect());
    // Moves inside a cache come first, then those inside a NUMA node, a package and the machine.
    for levels in (0..=3).rev() {
        let domain = |core: &Core| [core.package, core.numa, core.cache][..levels].to_vec();
        let idle = machine.cores.iter().rev().filter(|core| owners.tasks_on(core).is_empty());
        let mut idle = idle.into_group_map_by(|core| domain(core));
        for (task, core) in owners.in_order_of_leaving(machine, gpus) {
            if let Some(idle) = idle.get_mut(&domain(core))
                && owners.tasks_on(core).len() > 1
            {
                owners.move_off(task, core, iter::from_fn(|| idle.pop()));
            }
        }
    }
    let mut moved = vec![Vec::new(); shares.len()];
    owners.0.into_iter().for_each(|(cpu, task)| moved[task].push(cpu));
    moved.into_iter().map(CpuSet::from_iter).collect()
}

/// The task of each CPU that has one.
struct Owners(FxHashMap<u32, usize>);

impl Owners {
    fn tasks_on(&self, core: &Core) -> Vec<usize> {
        core.cpus.iter().filter_map(|cpu| self.0.get(&cpu).copied()).sorted().dedup().collect()
    }

    /// Each task with each of its cores. Those that are not beside their GPU there lose least by leaving.
    fn in_order_of_leaving<'a>(&self, machine: &'a Machine, gpus: &[Vec<Gpu>]) -> Vec<(usize, &'a Core)> {
        let seats =
            machine.cores.iter().flat_map(|core| self.tasks_on(core).into_iter().zip(iter::repeat(core)));
        let is_near =
            |task: usize, core: &Core| gpus[task].iter().any(|gpu| core.cpus.overlaps(&gpu.location.cpus));
        seats.ordered_by_key(|&(task, core)| (is_near(task, core), Reverse(task))).collect()
    }

    /// Takes no more of `idle` than it needs.
    fn move_off<'a>(&mut self, task: usize, core: &Core, idle: impl Iterator<Item = &'a Core>) {
        let own = core.cpus.iter().filter(|cpu| self.0.get(cpu) == Some(&task)).collect_vec();
        for (old, new) in own.into_iter().zip(idle.flat_map(|core| core.cpus.iter())) {
            self.0.remove(&old);
            self.0.insert(new, task);
        }
    }
}
