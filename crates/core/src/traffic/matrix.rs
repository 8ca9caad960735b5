//! What each rank sends to each other one.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::limits;

/// Two ranks, or two sets of ranks, and the traffic between them.
pub type Flow = (u32, u32, u64);

/// A larger total is scaled down to this, so that sums of hop-bytes fit in 64 bits.
pub(crate) const MAX_TOTAL: u64 = 10u64.pow(17);
/// Pairs of ranks with traffic: all to all on 10,000 ranks.
pub(crate) const MAX_FLOW_COUNT: usize = 100_000_000;

/// A sparse matrix of the amounts that ranks send to each other.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Traffic {
    ranks: usize,
    flows: Vec<Flow>,
    pub(super) power_of_ten: i32,
}

impl Traffic {
    /// Takes senders, receivers and bytes in any order, and adds up repeats. The bytes stay exact,
    /// unless there are more than 10^17 in all.
    pub fn new(ranks: usize, mut flows: Vec<Flow>) -> Result<Self> {
        ensure!((1..=limits::RANKS).contains(&ranks), "{ranks} ranks are not from 1 to {}", limits::RANKS);
        if let Some(rank) = flows.iter().map(|flow| flow.0.max(flow.1)).find(|&rank| rank as usize >= ranks) {
            bail!("rank {rank} is not one of {ranks} ranks");
        }
        flows.retain(|&(from, to, amount)| from != to && amount > 0);
        let total: u128 = flows.iter().map(|flow| u128::from(flow.2)).sum();
        let excess =
            (total.saturating_sub(1) / u128::from(MAX_TOTAL)).checked_ilog10().map_or(0, |log| log + 1);
        if excess > 0 {
            flows.iter_mut().for_each(|flow| flow.2 = (flow.2 / 10u64.pow(excess)).max(1));
        }
        add_up_repeats(&mut flows);
        ensure!(flows.len() <= MAX_FLOW_COUNT, "more than the limit of {MAX_FLOW_COUNT} pairs of ranks");
        Ok(Self { ranks, flows, power_of_ten: -(excess as i32) })
    }

    /// The number of ranks, including silent ones.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// The sender, the receiver and the amount, in rising order. No two have the same ranks, no
    /// amount is 0, and no rank sends to itself.
    pub fn flows(&self) -> &[Flow] {
        &self.flows
    }

    /// By which the amounts given were multiplied, since they had fractions or were too large.
    pub fn power_of_ten(&self) -> i32 {
        self.power_of_ten
    }

    /// The sum of all amounts.
    pub fn total(&self) -> u64 {
        self.flows.iter().map(|flow| flow.2).sum()
    }

    /// Each two ranks that talk, the lower first, with their traffic both ways; in rising order.
    pub fn pairs(&self) -> Vec<Flow> {
        let lower_first = |&(from, to, amount): &Flow| (from.min(to), from.max(to), amount);
        let mut pairs = self.flows.iter().map(lower_first).collect();
        add_up_repeats(&mut pairs);
        pairs
    }
}

fn add_up_repeats(flows: &mut Vec<Flow>) {
    let ends = |&(from, to, _): &Flow| u64::from(from) << 32 | u64::from(to);
    // Most sources already go sender by sender, and many short sorts are quicker than a long one.
    if flows.is_sorted_by_key(|flow| flow.0) {
        flows.chunk_by_mut(|one, other| one.0 == other.0).for_each(|row| row.sort_unstable_by_key(ends));
    } else {
        flows.sort_unstable_by_key(ends);
    }
    flows.dedup_by(|next, kept| {
        let is_repeat = ends(next) == ends(kept);
        if is_repeat {
            kept.2 += next.2;
        }
        is_repeat
    });
}
