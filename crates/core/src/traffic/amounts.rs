//! The numbers in a file of traffic.

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, getrlimit};

use super::matrix::{MAX_FLOW_COUNT, MAX_TOTAL, Traffic};
use crate::limits;
use crate::text::quoted;

/// Fractions are scaled up until their total is about this.
const FINE_TOTAL: f64 = 1e11;

/// The most memory that reading and planning take for one pair of ranks.
const PEAK_BYTES_PER_FLOW: u64 = 160;

/// The amounts as a file gives them.
pub struct Amounts {
    flows: Vec<(u32, u32, f64)>,
    max_flow_count: usize,
}

impl Default for Amounts {
    fn default() -> Self {
        Self::new()
    }
}

impl Amounts {
    /// Under `ulimit -v`, it accepts only as many flows as can then be planned.
    pub fn new() -> Self {
        let address_space = getrlimit(Resource::As).current.unwrap_or(u64::MAX);
        let max_flow_count = MAX_FLOW_COUNT.min((address_space / PEAK_BYTES_PER_FLOW) as usize);
        Self { flows: Vec::new(), max_flow_count }
    }

    /// Adds what rank `from` sends to rank `to`. Zeros and a rank's traffic to itself are ignored.
    pub fn add(&mut self, from: usize, to: usize, amount: f64) -> Result<()> {
        ensure!(
            from.max(to) < limits::RANKS,
            "rank {} needs more than the limit of {} ranks",
            from.max(to),
            limits::RANKS
        );
        if from != to && amount > 0.0 {
            self.check_flow_count(self.flows.len() + 1)?;
            self.flows.push((from as u32, to as u32, amount));
        }
        Ok(())
    }

    /// Fails if `flow_count` pairs of ranks exceed the limit.
    pub fn check_flow_count(&self, flow_count: usize) -> Result<()> {
        ensure!(
            flow_count <= self.max_flow_count,
            "more than the limit of {} pairs of ranks{}",
            self.max_flow_count,
            if self.max_flow_count < MAX_FLOW_COUNT {
                " for this address space; raise ulimit -v"
            } else {
                ""
            }
        );
        Ok(())
    }

    /// For a file that turns out to count its ranks from 1.
    pub fn decrement_ranks(&mut self) {
        self.flows.iter_mut().for_each(|flow| *flow = (flow.0 - 1, flow.1 - 1, flow.2));
    }

    /// Only the amounts' ratios matter, so they become whole numbers by a power of ten. IEEE 754
    /// defines each step exactly, so every machine gets the same ones.
    pub fn finish(self, ranks: usize) -> Result<Traffic> {
        let total: f64 = self.flows.iter().map(|flow| flow.2).sum();
        ensure!(
            total == 0.0 || (1e-200..1e200).contains(&total),
            "the total amount {total:e} is out of range"
        );
        let (mut scale, mut power) = (1.0, 0);
        while total * scale > MAX_TOTAL as f64 {
            (scale, power) = (scale / 10.0, power - 1);
        }
        while total * scale < FINE_TOTAL && self.flows.iter().any(|flow| (flow.2 * scale).fract() != 0.0) {
            (scale, power) = (scale * 10.0, power + 1);
        }
        let whole =
            |(from, to, amount): (u32, u32, f64)| (from, to, ((amount * scale).round() as u64).max(1));
        let mut traffic = Traffic::new(ranks, self.flows.into_iter().map(whole).collect())?;
        traffic.power_of_ten += power;
        Ok(traffic)
    }
}

/// Parses a finite number that is not negative.
pub fn parse_amount(text: &str) -> Result<f64> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    amount.with_context(|| format!("{} is not an amount of traffic: a plain number from 0 up", quoted(text)))
}

/// Parses a whole number. `None` is an error too.
pub fn parse_count(text: Option<&str>) -> Result<usize> {
    let text = text.context("too few fields, expected a whole number")?;
    text.parse().ok().with_context(|| format!("{} is not a whole number", quoted(text)))
}
