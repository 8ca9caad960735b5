//! Judges one case of a sweep by its logs and its place in the queue.

use itertools::Itertools;

use super::log::{CANCELLED, Log, Solve, Verdict};
use super::problem::Problem;
use super::row::{Order, Row, State};
use super::runs::Run;
use crate::batch::Task;

const UNORDERED: &str = "ranks stay in Slurm's order: the log says why";

pub(crate) struct History<'a> {
    pub(crate) problem: Problem,
    /// Oldest first.
    pub(crate) runs: &'a [Run],
    /// The case's task, if it is in the queue.
    pub(crate) task: Option<&'a Task>,
    /// The last job that was to run it.
    pub(crate) job: Option<u32>,
    pub(crate) queue_is_known: bool,
}

impl History<'_> {
    pub(crate) fn rows(&self, compare: bool) -> Vec<Row> {
        let orders = Order::ALL.into_iter().filter(|&order| compare || self.shown(order).is_some());
        let rows = orders.map(|order| self.row(Some(order))).collect_vec();
        if rows.is_empty() { vec![self.row(None)] } else { rows }
    }

    pub(crate) fn is_complete(&self, compare: bool) -> bool {
        let shown = Order::ALL.into_iter().filter_map(|order| self.shown(order));
        let attempts = shown.filter(|run| self.passed(run)).map(|run| run.attempt).collect_vec();
        if compare {
            attempts.len() == Order::ALL.len() && attempts.iter().all_equal()
        } else {
            !attempts.is_empty()
        }
    }

    /// The latest run, except that a pass stands until a later run has solved something.
    fn shown(&self, order: Order) -> Option<&Run> {
        let mut newest_first = self.runs.iter().rev().filter(|run| run.order == order);
        let solved = newest_first.clone().find(|run| !run.log.solves.is_empty());
        solved.filter(|run| self.passed(run)).or(newest_first.next())
    }

    fn row(&self, order: Option<Order>) -> Row {
        let run = order.and_then(|order| self.shown(order));
        let blank = Row { problem: Some(self.problem), order, ..Row::default() };
        let stands = |run: &&Run| self.task.is_none() || self.is_current(run) || self.passed(run);
        let Some(run) = run.filter(stands) else {
            let (state, note) = self.without_a_log();
            return Row { state, note, ..blank };
        };
        let (state, note) = self.judge(run);
        Row {
            state,
            note: note
                .or_else(|| self.other_failure(run))
                .or(run.record.unordered.then(|| UNORDERED.to_owned())),
            solve: telling_solve(&run.log, self.problem).cloned(),
            gain: self.gain(run).filter(|_| !run.record.unordered),
            nodelist: run.record.nodes.clone(),
            job: run.record.job.clone(),
            log: Some(run.path.clone()),
            ..blank
        }
    }

    fn without_a_log(&self) -> (State, Option<String>) {
        match (self.task, self.job.filter(|_| self.runs.is_empty())) {
            (Some(Task { waits_for: Some(reason), .. }), _) => {
                (State::Queued, Some(reason.clone()).filter(|reason| reason != "None"))
            }
            // The job is busy with another order.
            (Some(_), _) if self.runs.iter().any(|run| self.is_current(run)) => (State::Queued, None),
            (Some(_), _) => (State::Running, None),
            (None, Some(job)) if self.queue_is_known => {
                (State::Killed, Some(format!("the case left job {job} before HPL started")))
            }
            (None, Some(_)) => (State::Unfinished, None),
            (None, None) => (State::NotRun, None),
        }
    }

    /// Whether `run` is part of the task that is in the queue.
    fn is_current(&self, run: &Run) -> bool {
        self.task.is_some_and(|task| run.record.job == Some(format!("{}_{}", task.job, task.index)))
    }

    fn passed(&self, run: &Run) -> bool {
        self.judge(run).0 == State::Passed
    }

    fn judge(&self, run: &Run) -> (State, Option<String>) {
        let (log, solve) = (&run.log, telling_solve(&run.log, self.problem));
        let kill = log.kill.map(str::to_owned);
        match (run.record.status, solve) {
            (None, _) if self.is_current(run) => (State::Running, None),
            (_, Some(solve)) if solve.problem != self.problem => {
                let Problem { n, nb, .. } = solve.problem;
                (State::WrongProblem, Some(format!("solved N {n}, NB {nb} on {}", solve.problem.grid())))
            }
            (_, Some(solve)) if solve.verdict == Verdict::Failed => (State::FailedResidual, None),
            (None, _) if kill.is_none() && !self.queue_is_known => (State::Unfinished, None),
            (None, _) => (State::Killed, kill),
            (Some(0), Some(solve)) if log.damage().is_none() => State::of(solve),
            (Some(_), _) if log.kill.is_some_and(|cause| cause != CANCELLED) => (State::Killed, kill),
            // SIGKILL and SIGTERM, unless they only cleared up after HPL's own complaint.
            (Some(137 | 143), _) if log.fault.is_none() => (State::Killed, kill),
            (Some(0), _) if log.fault.is_none() => {
                let cause = log.damage().or(log.hint.as_deref()).unwrap_or("the log has no result");
                (State::Unreadable, Some(cause.to_owned()))
            }
            (Some(status), _) => {
                let cause = log.fault.as_deref().or(log.hint.as_deref()).unwrap_or("see the log");
                (State::Crashed, Some(format!("exit status {status}: {cause}")))
            }
        }
    }

    /// A pass does not clear nodes that once got the answer wrong.
    fn other_failure(&self, shown: &Run) -> Option<String> {
        let mut others =
            self.runs.iter().filter(|run| run.attempt <= shown.attempt && run.path != shown.path);
        let failed = others.rfind(|run| self.judge(run).0 == State::FailedResidual)?;
        let nodes = failed.record.nodes.as_ref().map(|nodes| format!(" on {nodes}")).unwrap_or_default();
        Some(format!("attempt {} failed its residual{nodes}", failed.attempt))
    }

    fn gain(&self, run: &Run) -> Option<f64> {
        let rate =
            |run: &Run| Some(telling_solve(&run.log, self.problem).filter(|_| self.passed(run))?.gflops);
        let base = self.runs.iter().find(|base| base.attempt == run.attempt && base.order == Order::Slurm);
        let base = rate(base.filter(|_| run.order != Order::Slurm)?).filter(|&rate| rate > 0.0)?;
        Some(rate(run)? / base - 1.0)
    }
}

/// A template can ask for several solves. The worst fault speaks for the run, or else the best rate.
fn telling_solve(log: &Log, planned: Problem) -> Option<&Solve> {
    let fault = |solve: &Solve| (solve.problem != planned, solve.verdict);
    log.solves.iter().max_by(|a, b| fault(a).cmp(&fault(b)).then(a.gflops.total_cmp(&b.gflops)))
}
