//! Gives each result its own residual check, among the lines that have one label.
//!
//! Runs that print at the same time mix their lines. So results and checks are gathered until they
//! pair up, and where there are several, a result has a verdict only if all of them have the same.

use itertools::Itertools;

use super::line::{Check, Columns, Line, mixed_precision_solve};
use super::progress::Progress;
use super::solve::{Gap, Solve, Verdict};
use crate::hpl::problem::Problem;

#[derive(Default)]
pub(crate) struct Stream {
    solves: Vec<Solve>,
    damage: Vec<String>,
    progress: Progress,
    /// The latest heading's columns, which are `None` if they are strange.
    heading: Option<Option<Columns>>,
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    headings: usize,
    /// `None` for one that cannot be read.
    rows: Vec<Option<Solve>>,
    checks: Vec<Check>,
    /// HPL-MxP's, each of which awaits a rate.
    problems: Vec<Problem>,
}

impl Stream {
    pub(crate) fn add(&mut self, line: Line) {
        let opens = match line {
            Line::Banner { .. } | Line::Heading(_) => true,
            Line::Row(_) => self.batch.rows.len() >= self.batch.headings,
            Line::Check(check) => check.leads && !self.batch.rows.is_empty(),
            _ => false,
        };
        // A new run ends whatever an earlier one in the same file left open.
        if opens && self.batch.is_paired() || matches!(line, Line::Banner { .. }) {
            self.settle();
        }
        self.progress.add(&line);
        let batch = &mut self.batch;
        match line {
            Line::Banner { .. } | Line::Error { .. } | Line::Complaint(_) | Line::Signal(_) => {}
            Line::Heading(columns) => {
                self.heading = Some(columns);
                batch.headings += 1;
            }
            Line::Row(_) if matches!(self.heading, Some(None)) => batch.rows.push(None),
            Line::Row(row) => batch.rows.push(row.read(self.heading.flatten())),
            Line::Check(check) => match batch.checks.last_mut().filter(|_| check.is_further) {
                Some(first) if first.passed && !check.passed => *first = check,
                Some(_) => {}
                None => batch.checks.push(check),
            },
            Line::Problem(problem) => batch.problems.push(problem),
            Line::Rate(gflops) => {
                let problem = batch
                    .problems
                    .get(batch.rows.len()..)
                    .and_then(|open| open.iter().all_equal_value().ok());
                batch.rows.push(problem.and_then(|&problem| mixed_precision_solve(problem, gflops)));
            }
        }
    }

    fn settle(&mut self) {
        let batch = std::mem::take(&mut self.batch);
        let runs = batch.runs().max(batch.checks.len());
        self.progress.count_results(runs);
        let failures = batch.checks.iter().filter(|check| !check.passed).count();
        let verdict = match (batch.checks.len(), failures) {
            (0, _) => Verdict::Unchecked,
            (checks, 0) if checks == runs => Verdict::Passed,
            (_, failures) if failures == runs => Verdict::Failed,
            _ => Verdict::Unknown,
        };
        let residual = batch.checks.first().filter(|_| runs == 1).and_then(|check| check.residual);
        let before = self.solves.len();
        self.solves.extend(batch.rows.into_iter().flatten().map(|solve| Solve {
            verdict,
            residual,
            ..solve
        }));
        let damage = match verdict {
            Verdict::Failed => "the result row cannot be read, and the residual check failed",
            _ => "the result row cannot be read",
        };
        self.damage.extend((self.solves.len() - before..runs).map(|_| damage.to_owned()));
    }

    pub(crate) fn finish(mut self, label: Option<String>) -> (Vec<Solve>, Vec<Gap>) {
        self.settle();
        self.solves.iter_mut().for_each(|solve| solve.label.clone_from(&label));
        let damaged = self.damage.into_iter().map(|damage| (Some(damage), None));
        let gaps = damaged.chain(self.progress.finish().into_iter().map(|crash| (None, crash)));
        (self.solves, gaps.map(|(damage, crash)| Gap { label: label.clone(), damage, crash }).collect())
    }
}

impl Batch {
    /// How many results there should be, going by all but the checks.
    fn runs(&self) -> usize {
        self.headings.max(self.rows.len()).max(self.problems.len())
    }

    fn is_paired(&self) -> bool {
        let awaits_a_rate = self.rows.len() < self.problems.len();
        let awaits_a_problem = !self.problems.is_empty() && self.problems.len() < self.checks.len();
        self.checks.len() >= self.runs() && !awaits_a_rate && !awaits_a_problem
    }
}
