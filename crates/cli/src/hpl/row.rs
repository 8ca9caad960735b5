//! A row of the report: what became of a case, or of a solve in a loose log.

use std::path::PathBuf;

use super::log::{Solve, Verdict};
use super::problem::Problem;

/// How the ranks were placed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Slurm,
    Ring,
    Grid,
}

impl Order {
    pub(crate) const ALL: [Self; 3] = [Self::Slurm, Self::Ring, Self::Grid];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Slurm => "slurm",
            Self::Ring => "ring",
            Self::Grid => "grid",
        }
    }
}

/// In the order of a report.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Passed,
    FailedResidual,
    WrongProblem,
    Unchecked,
    /// HPL has printed a result, but not in a form that can be trusted.
    Unreadable,
    Crashed,
    Killed,
    /// The log has no end, and there is no telling whether its job still runs.
    Unfinished,
    Running,
    Queued,
    #[default]
    NotRun,
}

impl State {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::FailedResidual => "failed residual",
            Self::WrongProblem => "wrong problem",
            Self::Unchecked => "unchecked",
            Self::Unreadable => "unreadable",
            Self::Crashed => "crashed",
            Self::Killed => "killed",
            Self::Unfinished => "unfinished",
            Self::Running => "running",
            Self::Queued => "queued",
            Self::NotRun => "not run",
        }
    }

    /// Going by its residual alone, with a note if the state needs one.
    pub(super) fn of(solve: &Solve) -> (Self, Option<String>) {
        match solve.verdict {
            Verdict::Passed => (Self::Passed, None),
            Verdict::Unchecked => (Self::Unchecked, None),
            Verdict::Failed => (Self::FailedResidual, None),
            Verdict::Unknown => {
                let note = "the residual check cannot be distinguished from another run's: use srun --label";
                (Self::Unreadable, Some(note.to_owned()))
            }
        }
    }
}

/// A case in one order, or a solve in a loose log.
#[derive(Debug, Clone, Default)]
pub(crate) struct Row {
    pub(crate) state: State,
    pub(crate) note: Option<String>,
    /// As planned; for a loose log, as solved.
    pub(crate) problem: Option<Problem>,
    pub(crate) order: Option<Order>,
    pub(crate) solve: Option<Solve>,
    /// As a share of the rate in Slurm's order on the same nodes.
    pub(crate) gain: Option<f64>,
    pub(crate) nodes: Option<u32>,
    pub(crate) nodelist: Option<String>,
    /// What stands in front of its lines, in a log of several runs.
    pub(crate) label: Option<String>,
    pub(crate) job: Option<String>,
    pub(crate) input: Option<PathBuf>,
    pub(crate) log: Option<PathBuf>,
}
