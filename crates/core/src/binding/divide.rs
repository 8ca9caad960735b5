//! The one function that binds, for the plugin, `run`, the rankfile and `bind`.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::score::Crossings;
use super::task::Binding;
use super::{cores, devices};
use crate::machine::{CpuSet, Gpu, Machine};
use crate::placement;
use crate::traffic::Traffic;

/// The tasks of one node, lowest rank first.
#[derive(Default, Clone, Copy)]
pub struct Tasks<'a> {
    /// The number of tasks on the machine.
    pub count: usize,
    /// The CPUs that each asked for. Without it, they get equal shares.
    pub cpus: Option<usize>,
    /// What they send each other.
    pub traffic: Option<&'a Traffic>,
    /// The GPUs that each sees, where that need not be all of the machine's.
    pub seen_gpus: Option<&'a [Vec<Gpu>]>,
    /// The CPUs of each, where they are settled already.
    pub given_cpus: Option<&'a [CpuSet]>,
}

/// Gives each task its GPUs, the cores beside them, and the NICs nearest to those. It fails only if
/// the machine has too few CPUs.
pub fn bind(machine: &Machine, tasks: &Tasks) -> Result<Vec<Binding>> {
    if tasks.given_cpus.is_none() {
        let (has, needs) = (machine.cpus().len(), tasks.count.saturating_mul(tasks.cpus.unwrap_or(1)));
        ensure!(needs <= has, "{} tasks need {needs} CPUs, but only {has} are available", tasks.count);
    }
    let all = || vec![machine.gpus.as_slice(); tasks.count];
    let gpus = devices::assign_gpus(
        &tasks.seen_gpus.map_or_else(all, |seen| seen.iter().map(Vec::as_slice).collect()),
    );
    let cpus = tasks.given_cpus.map_or_else(|| cores::divide(machine, &gpus, tasks.cpus), <[_]>::to_vec);
    let mut bindings = cpus.into_iter().map(|cpus| Binding::to_cpus(machine, cpus, tasks.cpus)).collect_vec();
    let may_move = tasks.given_cpus.is_none() && gpus.iter().all(Vec::is_empty);
    if let Some(traffic) = tasks.traffic.filter(|traffic| may_move && traffic.ranks() == tasks.count) {
        bindings = follow(traffic, machine, bindings);
    }
    bindings.iter_mut().zip(gpus).for_each(|(binding, gpus)| binding.gpus = gpus);
    devices::assign_nics(machine, &mut bindings);
    Ok(bindings)
}

/// Lets the tasks change places, so that those that talk most share a NUMA node and a cache.
fn follow(traffic: &Traffic, machine: &Machine, in_order: Vec<Binding>) -> Vec<Binding> {
    let path = |binding: &Binding| Crossings::home(machine, binding).to_vec();
    let slots = placement::arrange(traffic, &in_order.iter().map(path).collect_vec());
    let moved = slots.into_iter().map(|slot| in_order[slot].clone()).collect_vec();
    let crossings = |bindings| Crossings::of(machine, bindings, traffic);
    if crossings(&moved) < crossings(&in_order) { moved } else { in_order }
}

/// A line for a report: what `bindings` gain over the same `tasks` in order.
pub fn gain(machine: &Machine, tasks: &Tasks, bindings: &[Binding]) -> Result<Option<String>> {
    let Some(traffic) = tasks.traffic else { return Ok(None) };
    let in_order = bind(machine, &Tasks { traffic: None, ..*tasks })?;
    let [before, after] = [&in_order, bindings].map(|bindings| Crossings::of(machine, bindings, traffic));
    Ok(Some(before.compared_with(after)))
}
