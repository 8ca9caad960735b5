//! What a log says of each system of equations.

use crate::hpl::problem::Problem;

/// One result, with the residual check that belongs to it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Solve {
    /// What srun, pdsh or the like has put in front of its lines, if they come from several runs.
    pub(crate) label: Option<String>,
    /// HPL's code for the settings, such as `WR00R2L4`.
    pub(crate) variant: String,
    pub(crate) problem: Problem,
    pub(crate) seconds: f64,
    pub(crate) gflops: f64,
    pub(crate) verdict: Verdict,
    pub(crate) residual: Option<f64>,
}

/// The worst comes last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Passed,
    Unchecked,
    /// Its lines are mixed with those of other runs, which did not all end alike.
    Unknown,
    Failed,
}

/// A result that a log should have, but does not.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Gap {
    pub(crate) label: Option<String>,
    /// Why it cannot be read. It is `None` if the run did not get as far as a result.
    pub(crate) damage: Option<String>,
    /// The error or the signal that ended the run, if the log tells.
    pub(crate) crash: Option<String>,
}

impl Solve {
    pub(super) fn new(variant: &str, problem: Problem, seconds: f64, gflops: f64) -> Self {
        let variant = variant.to_owned();
        Self { label: None, variant, problem, seconds, gflops, verdict: Verdict::Unchecked, residual: None }
    }
}
