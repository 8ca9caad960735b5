//! Sums over jobs, each weighted by its node-hours.

use std::ops::AddAssign;

use super::ring::Verdict;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) jobs: usize,
    pub(crate) node_hours: f64,
    weighted_leaves: f64,
    weighted_fewest: f64,
    /// What ordering would do to the audited release's order, and to nodes that Slurm has grouped by leaf.
    pub(crate) from_original: Change,
    pub(crate) from_grouped: Change,
}

/// The jobs whose ranks would move.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Change {
    pub(crate) jobs: usize,
    pub(crate) node_hours: f64,
    /// Their node-hours, each times the job's gain.
    pub(crate) weighted_gain: f64,
}

impl Totals {
    /// Without the fewest leaves, which are not known until all jobs have been seen.
    pub(super) fn of_job(verdict: &Verdict, node_hours: f64) -> Self {
        let change = |before| match verdict.gain(before) {
            0.0 => Change::default(),
            gain => Change { jobs: 1, node_hours, weighted_gain: gain * node_hours },
        };
        Self {
            jobs: 1,
            node_hours,
            weighted_leaves: f64::from(verdict.leaves) * node_hours,
            weighted_fewest: 0.0,
            from_original: change(verdict.original),
            from_grouped: change(verdict.grouped),
        }
    }

    /// For jobs of one size.
    pub(super) fn with_fewest_leaves(self, fewest: usize) -> Self {
        Self { weighted_fewest: fewest as f64 * self.node_hours, ..self }
    }

    /// The mean of the leaves that the jobs used.
    pub(crate) fn leaves(&self) -> f64 {
        mean(self.weighted_leaves, self.node_hours)
    }

    /// The mean of the fewest leaves that could have held them.
    pub(crate) fn fewest_leaves(&self) -> f64 {
        mean(self.weighted_fewest, self.node_hours)
    }
}

impl Change {
    /// The mean share of their hop-bytes that they would save.
    pub(crate) fn gain(&self) -> f64 {
        mean(self.weighted_gain, self.node_hours)
    }
}

fn mean(sum: f64, weight: f64) -> f64 {
    if weight > 0.0 { sum / weight } else { 0.0 }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.jobs += other.jobs;
        self.node_hours += other.node_hours;
        self.weighted_leaves += other.weighted_leaves;
        self.weighted_fewest += other.weighted_fewest;
        self.from_original += other.from_original;
        self.from_grouped += other.from_grouped;
    }
}

impl AddAssign for Change {
    fn add_assign(&mut self, other: Self) {
        self.jobs += other.jobs;
        self.node_hours += other.node_hours;
        self.weighted_gain += other.weighted_gain;
    }
}
