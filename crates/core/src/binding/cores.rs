//! How many cores each task gets, and which of them it has first claim to.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use super::idle_cores;
use super::pool::{Path, Pool};
use crate::machine::{Core, CpuSet, Gpu, Location, Machine, deal_evenly};
use crate::sorting::OrderedByKey;

/// Ever wider circles round a GPU.
const CIRCLES: [fn(&Location, &Core) -> bool; 3] = [
    |location, core| core.cpus.overlaps(&location.cpus),
    |location, core| location.numa == Some(core.numa),
    |location, core| location.package == Some(core.package),
];

/// The CPUs of tasks that have these `gpus`. The machine must have `asked` CPUs, or one, for each.
pub(crate) fn divide(machine: &Machine, gpus: &[Vec<Gpu>], asked: Option<usize>) -> Vec<CpuSet> {
    let (units, width) = units_and_width(machine, gpus.len().max(1), asked);
    let mut shares =
        Shares { is_free: vec![true; units.len()], of_task: vec![Vec::new(); gpus.len()], width };
    // The tasks of one GPU are neighbours.
    let first_gpu = |task: usize| gpus[task].first().map(|gpu| (gpu.location.address(), gpu.part));
    let tasks = (0..gpus.len()).ordered_by_key(|&task| first_gpu(task)).collect_vec();
    for is_inside in CIRCLES {
        let mut rivals = IndexMap::<Vec<usize>, Vec<usize>>::new();
        for &task in tasks.iter().filter(|&&task| shares.missing(task) > 0 && !gpus[task].is_empty()) {
            let is_near = |unit: &Unit| gpus[task].iter().any(|gpu| is_inside(&gpu.location, unit.core));
            rivals.entry(units.iter().positions(is_near).collect()).or_default().push(task);
        }
        // Those with the least choice choose first.
        rivals.sort_by_cached_key(|near, _| near.len());
        rivals.iter().for_each(|(near, tasks)| shares.deal(&units, near, tasks));
    }
    shares.deal(&units, &(0..units.len()).collect_vec(), &tasks);
    let cpus = |own: &Vec<usize>| own.iter().flat_map(|&unit| units[unit].cpus.iter()).collect();
    let cpus = shares.of_task.iter().map(cpus).collect_vec();
    let are_whole_cores = units.len() == machine.cores.len();
    if are_whole_cores { cpus } else { idle_cores::put_to_use(machine, gpus, &cpus) }
}

/// What is handed out whole: a core, or where those are too few, a hardware thread.
struct Unit<'a> {
    core: &'a Core,
    cpus: CpuSet,
    path: Path,
}

impl<'a> Unit<'a> {
    fn whole(core: &'a Core) -> Self {
        Self { core, cpus: core.cpus.clone(), path: [core.package, core.numa, core.cache, 0] }
    }

    fn threads(core: &'a Core) -> impl Iterator<Item = Self> {
        let path = [core.package, core.numa, core.cache, core.cpus.lowest()];
        core.cpus.iter().map(move |cpu| Self { core, cpus: CpuSet::from_iter([cpu]), path })
    }
}

/// Slurm's CPUs may be cores or hardware threads. A task gets as many cores as it has CPUs if all
/// then fit, else the cores that hold that many threads, else just the threads.
fn units_and_width(machine: &Machine, tasks: usize, asked: Option<usize>) -> (Vec<Unit<'_>>, usize) {
    let cores = &machine.cores;
    let siblings = cores.iter().map(|core| core.cpus.len()).min().unwrap_or(1).max(1);
    let widths = asked.map_or([cores.len() / tasks; 2], |cpus| [cpus, cpus.div_ceil(siblings)]);
    if let Some(width) = widths.into_iter().find(|width| (1..=cores.len()).contains(&(tasks * width))) {
        return (cores.iter().map(Unit::whole).collect(), width);
    }
    let threads = cores.iter().flat_map(Unit::threads).collect_vec();
    let width = asked.unwrap_or(threads.len() / tasks);
    (threads, width)
}

/// The units handed out so far, by their indices.
struct Shares {
    is_free: Vec<bool>,
    of_task: Vec<Vec<usize>>,
    width: usize,
}

impl Shares {
    fn missing(&self, task: usize) -> usize {
        self.width - self.of_task[task].len()
    }

    /// Divides what is free of `near` evenly among `tasks`, until they have enough. So each task of a GPU
    /// gets some of its nearest cores, even if it then straddles domains: a domain of its own would be far.
    /// Efficiency cores come last.
    fn deal(&mut self, units: &[Unit], near: &[usize], tasks: &[usize]) {
        let performance_cores = near.iter().copied().filter(|&unit| !units[unit].core.is_efficiency_core);
        self.deal_free(units, &performance_cores.collect_vec(), tasks);
        self.deal_free(units, near, tasks);
    }

    fn deal_free(&mut self, units: &[Unit], near: &[usize], tasks: &[usize]) {
        let free = near.iter().copied().filter(|&unit| self.is_free[unit]).collect_vec();
        let counts = deal_evenly(free.len(), &tasks.iter().map(|&task| self.missing(task)).collect_vec());
        let mut pool = Pool::new(free.into_iter().map(|unit| (unit, units[unit].path)));
        let largest_first = counts.into_iter().zip(tasks).ordered_by_key(|&(count, _)| Reverse(count));
        for (count, equals) in &largest_first.filter(|&(count, _)| count > 0).chunk_by(|&(count, _)| count) {
            let equals = equals.collect_vec();
            // In the machine's order, so that consecutive tasks are neighbours.
            let parts = equals.iter().map(|_| pool.take(count)).sorted();
            for (part, &(_, &task)) in parts.zip(&equals) {
                part.iter().for_each(|&unit| self.is_free[unit] = false);
                self.of_task[task].extend(part);
            }
        }
    }
}
