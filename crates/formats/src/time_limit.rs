//! Time limits.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use topo_order_core::text::quoted;

/// In minutes. It parses from a bare number of hours or from Slurm's other forms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimeLimit(u32);

impl TimeLimit {
    /// No time limit.
    pub const UNLIMITED: Self = Self(u32::MAX);
    /// Slurm counts a limit's seconds in a signed 32-bit number.
    const MOST_SECONDS: f64 = i32::MAX as f64;

    /// A limit of whole hours.
    pub const fn hours(hours: u32) -> Self {
        Self(hours * 60)
    }
}

impl FromStr for TimeLimit {
    type Err = anyhow::Error;

    fn from_str(time: &str) -> Result<Self> {
        if ["unlimited", "infinite"].contains(&&*time.to_lowercase()) {
            return Ok(Self::UNLIMITED);
        }
        let seconds =
            parse_seconds(time.trim()).filter(|seconds| (1.0..=Self::MOST_SECONDS).contains(seconds));
        seconds.map(|seconds| Self((seconds.round() / 60.0).ceil() as u32)).with_context(|| {
            format!("{} is not a time limit: give hours, MM:SS, HH:MM:SS or D-HH[:MM[:SS]]", quoted(time))
        })
    }
}

/// Parses a bare number of hours, or one of Slurm's other forms.
pub(crate) fn parse_seconds(time: &str) -> Option<f64> {
    let units: &[f64] = match (time.split(':').next()?.matches('-').count(), time.matches(':').count()) {
        (0, 0) => return time.parse().ok().map(|hours: f64| hours * 3600.0),
        (0, 1) => &[60.0, 1.0],
        (0, 2) => &[3600.0, 60.0, 1.0],
        (1, colons @ ..=2) => &[86400.0, 3600.0, 60.0, 1.0][..colons + 2],
        _ => return None,
    };
    let numbers: Vec<u32> = time.split(['-', ':']).map(str::parse).try_collect().ok()?;
    (numbers.len() == units.len())
        .then(|| numbers.iter().zip(units).map(|(&n, unit)| f64::from(n) * unit).sum())
}

impl fmt::Display for TimeLimit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.0 / 1440, self.0 / 60 % 24, self.0 % 60) {
            _ if *self == Self::UNLIMITED => out.write_str("UNLIMITED"),
            (0, hours, minutes) => write!(out, "{hours:02}:{minutes:02}:00"),
            (days, hours, minutes) => write!(out, "{days}-{hours:02}:{minutes:02}:00"),
        }
    }
}
