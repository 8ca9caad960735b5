//! Sets of CPUs, by the operating system's ids.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::ranges;

/// Far above the 8,192 CPUs that Linux can be built for.
const ID_LIMIT: u32 = 1 << 16;

/// A set of CPU or NUMA node ids, in ascending order.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CpuSet(Vec<u32>);

impl CpuSet {
    /// The number of CPUs.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the set has no CPU.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the set has the id `cpu`.
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }

    /// Whether a CPU is in both sets.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.iter().any(|cpu| other.contains(cpu))
    }

    /// Drops the CPUs that are not in `part`.
    pub(crate) fn intersect_with(&mut self, part: &Self) {
        self.0.retain(|&cpu| part.contains(cpu));
    }

    /// 0 if there is none.
    pub fn lowest(&self) -> u32 {
        self.0.first().copied().unwrap_or(0)
    }

    /// The CPU ids in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied()
    }

    /// Every id: `0,1,8,9`.
    pub fn list(&self) -> String {
        self.iter().join(",")
    }

    /// Upper-case hexadecimal, as wide as it needs to be: `303`.
    pub fn mask(&self) -> String {
        let mut digits = vec![0u8; self.0.last().map_or(0, |last| *last as usize / 4) + 1];
        self.iter().for_each(|cpu| digits[cpu as usize / 4] |= 1 << (cpu % 4));
        digits.iter().rev().map(|digit| format!("{digit:X}")).collect()
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self(cpus.into_iter().sorted_unstable().dedup().collect())
    }
}

impl fmt::Display for CpuSet {
    /// Writes `0-3,8`.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&ranges::fold(self.iter()))
    }
}

impl FromStr for CpuSet {
    type Err = anyhow::Error;

    /// Reads `0-3,8`.
    fn from_str(list: &str) -> Result<Self> {
        let spans = ranges::parse(list)?;
        ensure!(
            spans.iter().all(|span| *span.end() < ID_LIMIT),
            "CPU ids must be below {ID_LIMIT}, but the list is {}",
            crate::text::quoted(list)
        );
        let count: usize = spans.iter().map(|span| span.size_hint().0).sum();
        ensure!(count <= ID_LIMIT as usize, "the list has {count} CPUs, expected at most {ID_LIMIT}");
        Ok(spans.into_iter().flatten().collect())
    }
}

impl From<CpuSet> for String {
    fn from(cpus: CpuSet) -> Self {
        cpus.to_string()
    }
}

impl TryFrom<String> for CpuSet {
    type Error = anyhow::Error;

    fn try_from(list: String) -> Result<Self> {
        list.parse()
    }
}
