//! Choosing N, NB, P and Q.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};
use topo_order_core::ranges;
use topo_order_core::text::quoted;

use super::size::Size;

/// Cases in one sweep. Slurm's default `MaxArraySize` allows as many.
pub(crate) const MOST_CASES: usize = 1000;
/// The largest block size.
const MOST_NB: u32 = 65_536;

/// A matrix of order `n`, in blocks of `nb`, on `p` rows and `q` columns of ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Problem {
    pub(crate) n: u64,
    pub(crate) nb: u32,
    pub(crate) p: u32,
    pub(crate) q: u32,
}

impl Problem {
    pub(crate) fn grid(&self) -> String {
        format!("{} x {}", self.p, self.q)
    }
}

/// The name of its folder.
impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "NB{}_N{}_P{}_Q{}", self.nb, self.n, self.p, self.q)
    }
}

/// Each block size on each of the `most_grids` best grids.
pub(crate) fn problems(
    size: Size,
    share: Share,
    blocks: &BlockSizes,
    most_grids: usize,
) -> Result<Vec<Problem>> {
    let ranks = size.ranks();
    let grids = grids(ranks);
    if grids.len() == 1 && ranks > 1 {
        log::warn!("{ranks} ranks allow only a 1 x {ranks} grid; HPL runs best on a nearly square one");
    } else if grids.len() < most_grids {
        log::warn!("{ranks} ranks allow only {} of the {most_grids} requested grids", grids.len());
    }
    let grids = &grids[..most_grids.min(grids.len())];
    let cases = grids.len() * blocks.0.len();
    ensure!(cases <= MOST_CASES, "{cases} cases are more than the limit of {MOST_CASES}");

    let order = share.largest_order(size.total_memory());
    ensure!(order <= i32::MAX as u64, "N = {order} exceeds HPL's maximum of {}", i32::MAX);
    let problem = |(&(p, q), &nb): (&(u32, u32), &u32)| {
        ensure!(order >= nb.into(), "the memory allows only N = {order}, which is less than NB = {nb}");
        Ok(Problem { n: order - order % u64::from(nb), nb, p, q })
    };
    iproduct!(grids, &blocks.0).map(problem).collect()
}

/// Every P x Q of `ranks` with P <= Q, the most nearly square first.
pub(crate) fn grids(ranks: u32) -> Vec<(u32, u32)> {
    (1..=ranks.isqrt()).rev().filter(|&p| ranks.is_multiple_of(p)).map(|p| (p, ranks / p)).collect()
}

/// The share of memory that the matrix fills. It is kept in millionths so that N is exact.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Share(u32);

impl Share {
    const WHOLE: u32 = 1_000_000;

    fn largest_order(self, bytes: u128) -> u64 {
        (bytes * u128::from(self.0) / u128::from(Self::WHOLE) / 8).isqrt() as u64
    }
}

impl Default for Share {
    /// N is then 0.90 of the order that would fill the memory.
    fn default() -> Self {
        Self(810_000)
    }
}

impl FromStr for Share {
    type Err = anyhow::Error;

    fn from_str(share: &str) -> Result<Self> {
        let (number, whole) = share.strip_suffix('%').map_or((share, 1.0), |percent| (percent, 100.0));
        let fraction = number.trim().parse().ok().map(|number: f64| number / whole);
        let fraction = fraction.filter(|&fraction| fraction > 0.0 && fraction <= 1.0);
        let fraction = fraction.with_context(|| {
            format!("{} is not a fraction above 0 and at most 1, such as 0.8 or 80%", quoted(share))
        })?;
        Ok(Self((fraction * f64::from(Self::WHOLE)).round() as u32))
    }
}

/// Rising values of NB. They parse from a list such as `192,256-512:64`.
#[derive(Debug, Clone, PartialEq)]
pub struct BlockSizes(Vec<u32>);

impl BlockSizes {
    const STEP: usize = 8;
}

impl Default for BlockSizes {
    fn default() -> Self {
        Self((96..=256).step_by(Self::STEP).collect())
    }
}

impl FromStr for BlockSizes {
    type Err = anyhow::Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut sizes = Vec::new();
        for item in list.split(',') {
            let (range, step) =
                item.split_once(':').map_or((item, None), |(range, step)| (range, Some(step)));
            let step = step.map_or(Some(Self::STEP), |step| step.trim().parse().ok());
            let step = step.filter(|&step| step > 0 && (range == item || range.contains('-')));
            let step = step.with_context(|| format!("{} is not FIRST-LAST:STEP", quoted(item)))?;
            for range in ranges::parse(range)? {
                ensure!(
                    *range.start() > 0 && *range.end() <= MOST_NB,
                    "NB is {}, expected 1 to {MOST_NB}",
                    quoted(item)
                );
                sizes.extend(range.step_by(step));
            }
            ensure!(
                sizes.len() <= MOST_CASES,
                "{} block sizes are more than the limit of {MOST_CASES}",
                sizes.len()
            );
        }
        ensure!(!sizes.is_empty(), "{} has no block size", quoted(list));
        Ok(Self(sizes.into_iter().sorted().dedup().collect()))
    }
}
