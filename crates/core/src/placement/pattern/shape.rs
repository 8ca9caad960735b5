//! The sizes and weights of a pattern's axes, as they are typed.

use std::fmt;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::flows::{Lattice, Links, nest};
use crate::limits;
use crate::text::quoted;

/// With this, no score can overflow.
pub const HEAVIEST: u64 = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Dimension {
    /// `None` is written `*`, and takes the rest.
    pub size: Option<usize>,
    pub weight: u64,
}

impl Dimension {
    /// Reads `SIZE` or `SIZE@WEIGHT`.
    pub fn parse(text: &str, default_weight: u64) -> Result<Self> {
        let (size, weight) = match text.split_once('@') {
            Some((size, weight)) => (size, parse_weight(weight)?),
            None => (text, default_weight),
        };
        let size = match size.trim() {
            "*" => None,
            "" => bail!("a size is missing"),
            text => match text.parse() {
                Ok(0) | Err(_) => {
                    bail!("the size {} is neither * nor a whole number from 1 up", quoted(text))
                }
                Ok(size) => Some(size),
            },
        };
        Ok(Self { size, weight })
    }

    fn size_text(&self) -> String {
        self.size.map_or("*".into(), |size| size.to_string())
    }
}

fn parse_weight(text: &str) -> Result<u64> {
    let weight = text.trim().parse().unwrap_or(u64::MAX);
    ensure!(weight <= HEAVIEST, "the weight {} is not a whole number from 0 to {HEAVIEST}", quoted(text));
    Ok(weight)
}

impl fmt::Display for Dimension {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}@{}", self.size_text(), self.weight)
    }
}

/// Dimensions whose sizes multiply to the number of ranks.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Shape(pub(super) Vec<Dimension>);

impl Shape {
    pub(super) fn new(dimensions: Vec<Dimension>) -> Result<Self> {
        let shape = Self(dimensions);
        ensure!(shape.0.iter().filter(|each| each.size.is_none()).count() <= 1, "only one size can be *");
        ensure!(
            shape.fixed() <= limits::RANKS,
            "the sizes give more than the limit of {} ranks",
            limits::RANKS
        );
        Ok(shape)
    }

    /// Reads `8x4x2` or `8@1x4@2x2@3`.
    pub(super) fn parse(text: &str) -> Result<Self> {
        Self::new(text.split(['x', 'X', '×', ',']).map(|each| Dimension::parse(each, 1)).try_collect()?)
    }

    /// All the ranks in one dimension.
    pub(super) fn line() -> Self {
        Self(vec![Dimension { size: None, weight: 1 }])
    }

    /// The product of the sizes other than `*`.
    pub(super) fn fixed(&self) -> usize {
        self.0.iter().filter_map(|each| each.size).fold(1, usize::saturating_mul)
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.iter().any(|each| each.size.is_none())
    }

    /// The size and weight of each dimension, for so many ranks.
    pub(super) fn fill(&self, ranks: usize) -> Result<Vec<(usize, u64)>> {
        let fixed = self.fixed();
        if self.is_open() {
            ensure!(
                ranks.is_multiple_of(fixed),
                "the pattern needs a multiple of {fixed} ranks, and the job has {ranks}"
            );
        } else {
            check_ranks(fixed, ranks)?;
        }
        Ok(self.0.iter().map(|each| (each.size.unwrap_or(ranks / fixed), each.weight)).collect())
    }

    /// The grid or torus in which the last dimension varies fastest.
    pub(super) fn lattice(&self, ranks: usize, links: Links) -> Result<Lattice> {
        let axes = nest(self.fill(ranks)?.into_iter().rev().map(|(size, weight)| (size, weight, links)));
        Ok(Lattice::new(axes, ranks, 1))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.iter().all(|each| each.weight == 1) {
            write!(out, "{}", self.0.iter().map(Dimension::size_text).format("x"))
        } else {
            write!(out, "{}", self.0.iter().format("x"))
        }
    }
}

pub fn check_ranks(pattern: usize, job: usize) -> Result<()> {
    ensure!(pattern == job, "the pattern has {pattern} ranks, and the job has {job}");
    Ok(())
}
