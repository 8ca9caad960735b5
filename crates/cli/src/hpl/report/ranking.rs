//! The rows in their order, and the best of them.

use std::path::PathBuf;

use itertools::Itertools;

use super::peak::Peak;
use crate::hpl::row::{Row, State};

pub(crate) struct Report {
    /// Those that passed come first, the fastest at the top.
    pub(super) rows: Vec<Row>,
    peak: Option<Peak>,
}

impl Report {
    pub(crate) fn new(mut rows: Vec<Row>, peak: Option<Peak>) -> Self {
        let gflops = |row: &Row| row.solve.as_ref().map_or(0.0, |solve| solve.gflops);
        rows.sort_by(|a, b| a.state.cmp(&b.state).then(gflops(b).total_cmp(&gflops(a))));
        let report = Self { rows, peak };
        if let Some(efficiency) =
            report.rows.iter().filter_map(|row| report.efficiency(row)).find(|&efficiency| efficiency > 1.0)
        {
            log::warn!(
                "a result is above the peak, at {:.0}%; --peak is for all nodes together, --node-peak for one",
                efficiency * 100.0
            );
        }
        report
    }

    pub(crate) fn best(&self) -> Option<&Row> {
        self.rows.first().filter(|row| row.state == State::Passed)
    }

    pub(super) fn efficiency(&self, row: &Row) -> Option<f64> {
        let peak = match self.peak? {
            Peak::Whole(gflops) => gflops,
            Peak::PerNode(gflops) => gflops * f64::from(row.nodes?),
        };
        Some(row.solve.as_ref().filter(|_| row.state == State::Passed)?.gflops / peak)
    }

    pub(super) fn summary(&self) -> Vec<String> {
        let states = self.rows.iter().map(|row| row.state).dedup_with_count();
        let mut lines = vec![states.map(|(count, state)| format!("{count} {}", state.name())).join(", ")];
        let Some(best @ Row { solve: Some(solve), .. }) = self.best() else {
            lines.push("Nothing has passed, so there is no best HPL.dat.".to_owned());
            return lines;
        };
        let (problem, gflops) = (solve.problem, rate(solve.gflops));
        let order = best.order.map(|order| format!(", in {} order", order.name())).unwrap_or_default();
        lines.push(format!(
            "Best: {gflops} Gflop/s with N {}, NB {} on {}{order}",
            problem.n,
            problem.nb,
            problem.grid()
        ));
        lines.extend(path(&best.input).map(|input| format!("Best HPL.dat: {input}")));
        lines.extend(path(&best.log).map(|log| format!("Best log: {log}")));
        lines
    }
}

pub(crate) fn rank(index: usize, row: &Row) -> Option<usize> {
    (row.state == State::Passed).then_some(index + 1)
}

/// With at least four digits, as HPL gives.
pub(crate) fn rate(gflops: f64) -> String {
    let decimals = (3.0 - gflops.log10().floor()).clamp(2.0, 6.0) as usize;
    format!("{gflops:.decimals$}")
}

pub(crate) fn path(path: &Option<PathBuf>) -> Option<String> {
    path.as_ref().map(|path| path.display().to_string())
}
