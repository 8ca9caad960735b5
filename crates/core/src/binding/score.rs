//! The score's level inside a node.

use itertools::Itertools;

use super::task::Binding;
use crate::machine::Machine;
use crate::traffic::Traffic;

/// The traffic among a node's tasks that leaves a NUMA node, and that which leaves an L3 cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Crossings {
    /// The amount between NUMA nodes.
    pub numa: u64,
    /// The amount between L3 caches.
    pub cache: u64,
}

impl Crossings {
    /// `traffic` has a rank for each of `bindings`.
    pub fn of(machine: &Machine, bindings: &[Binding], traffic: &Traffic) -> Self {
        let homes = bindings.iter().map(|binding| Self::home(machine, binding)).collect_vec();
        let mut sums = Self::default();
        for &(from, to, amount) in traffic.flows() {
            // Each level counts alone: a cache may span NUMA nodes, and a NUMA node packages.
            let ([_, numa, cache], [_, other_numa, other_cache]) = (homes[from as usize], homes[to as usize]);
            sums.numa += if numa == other_numa { 0 } else { amount };
            sums.cache += if cache == other_cache { 0 } else { amount };
        }
        sums
    }

    /// A line for a report. `self` is with the ranks in order.
    pub(super) fn compared_with(self, bound: Self) -> String {
        let level = |before: u64, after: u64| {
            let change = if before == 0 { 0.0 } else { 100.0 * (after as f64 / before as f64 - 1.0) };
            format!("{before} -> {after} ({change:+.0}%)")
        };
        format!(
            "traffic between NUMA nodes {}, between L3 caches {}",
            level(self.numa, bound.numa),
            level(self.cache, bound.cache)
        )
    }

    /// The package, NUMA node and cache that a task counts as being in: those of its middle core.
    pub(super) fn home(machine: &Machine, binding: &Binding) -> [u32; 3] {
        let middle = machine.cores_of(&binding.cpus).nth(binding.cores / 2);
        middle.map_or([0; 3], |core| [core.package, core.numa, core.cache])
    }
}
