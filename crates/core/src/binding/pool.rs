//! Cuts compact parts out of a set of free cores.

use std::cmp::Reverse;

use itertools::Itertools;

/// A package, a NUMA node, an L3 cache, and the core of a hardware thread.
pub type Path = [u32; 4];

/// A domain of the machine, and what is free in it.
pub(crate) struct Pool {
    free: usize,
    /// The domains of the next level. The last level has `units` in their place.
    parts: Vec<Pool>,
    units: Vec<usize>,
}

impl Pool {
    /// The units of one domain are adjacent.
    pub(crate) fn new(units: impl Iterator<Item = (usize, Path)>) -> Self {
        Self::at_level(0, &units.collect_vec())
    }

    fn at_level(level: usize, units: &[(usize, Path)]) -> Self {
        let mut pool = Self { free: units.len(), parts: Vec::new(), units: Vec::new() };
        if level == Path::default().len() {
            pool.units.extend(units.iter().map(|&(unit, _)| unit));
        } else {
            let parts = units.chunk_by(|(_, one), (_, other)| one[level] == other[level]);
            pool.parts.extend(parts.map(|part| Self::at_level(level + 1, part)));
        }
        pool
    }

    /// Takes `count` units, in order, from as few domains as it can. Of equally good places it takes
    /// the emptiest, so that tasks spread over the caches and the memory's bandwidth.
    pub(crate) fn take(&mut self, count: usize) -> Vec<usize> {
        let mut taken = Vec::with_capacity(count);
        self.take_spreading(count, &mut taken);
        taken.sort_unstable();
        taken
    }

    fn take_spreading(&mut self, count: usize, taken: &mut Vec<usize>) {
        let fitting = self.parts.iter_mut().filter(|part| part.free >= count);
        match fitting.min_by_key(|part| Reverse((part.levels_that_hold(count), part.free))) {
            Some(part) => {
                part.take_spreading(count, taken);
                self.free -= count;
            }
            None => self.take_tightly(count, taken),
        }
    }

    /// Takes the largest parts whole, and the rest from the smallest that has it.
    fn take_tightly(&mut self, mut count: usize, taken: &mut Vec<usize>) {
        self.free -= count;
        if self.parts.is_empty() {
            taken.extend(self.units.drain(..count));
            return;
        }
        let fit = |part: &Self, count| {
            if part.free >= count {
                (0, Reverse(part.levels_that_hold(count)), part.free)
            } else {
                (1, Reverse(part.free), 0)
            }
        };
        while count > 0
            && let Some(part) = self.parts.iter_mut().min_by_key(|part| fit(part, count))
        {
            let some = count.min(part.free);
            part.take_tightly(some, taken);
            count -= some;
        }
    }

    /// How far down from here `count` units still fit into one domain.
    fn levels_that_hold(&self, count: usize) -> usize {
        if self.free < count {
            return 0;
        }
        1 + self.parts.iter().map(|part| part.levels_that_hold(count)).max().unwrap_or(0)
    }
}
