//! What became of each case.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use topo_order_core::text;

use super::history::History;
use super::log::{CANCELLED, Gap, Log, Solve};
use super::row::{Row, State};
use super::sweep::Sweep;
use super::{dat, runs};
use crate::batch::Task;

/// A case of a sweep.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) rows: Vec<Row>,
    /// Whether it has passed in every order that the sweep asks for.
    pub(crate) complete: bool,
}

/// The rows of logs, sweeps and directories of sweeps. There is at least one.
pub(crate) fn gather(paths: &[PathBuf]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for path in paths {
        let found = if path.is_dir() { read_sweep_directory(path)? } else { of_log(path)? };
        if found.is_empty() {
            let complaint = format!("{} contains no HPL output", path.display());
            ensure!(paths.len() > 1, complaint);
            log::warn!("{complaint}");
        }
        rows.extend(found);
    }
    ensure!(!rows.is_empty(), "none of the {} paths contains HPL output", paths.len());
    Ok(rows)
}

fn read_sweep_directory(directory: &Path) -> Result<Vec<Row>> {
    let sweeps = Sweep::find(directory)?;
    ensure!(
        !sweeps.is_empty(),
        "no sweep in {}; for logs outside a sweep, name the files",
        directory.display()
    );
    let mut rows = Vec::new();
    for directory in sweeps {
        let sweep = Sweep::open(&directory)?;
        let mut outcomes = of_sweep(&sweep, None)?;
        if sweep.planned().any(|(index, _)| !outcomes[index].complete) {
            match sweep.queue() {
                Ok(queue) => outcomes = of_sweep(&sweep, Some(&queue))?,
                Err(error) => log::warn!("{}: {error:#}", directory.display()),
            }
        }
        rows.extend(outcomes.into_iter().flat_map(|outcome| outcome.rows));
    }
    Ok(rows)
}

/// One for each case in the manifest. `queue` is `None` if Slurm cannot be asked. Ask before calling
/// this, or a job that ends in between looks killed.
pub(crate) fn of_sweep(sweep: &Sweep, queue: Option<&[Task]>) -> Result<Vec<Outcome>> {
    let runs = runs::read(sweep)?;
    let outcomes = sweep.manifest.cases.iter().enumerate().map(|(index, case)| {
        let history = History {
            problem: case.problem,
            runs: runs.get(&case.problem).map_or(&[], Vec::as_slice),
            task: queue.and_then(|queue| queue.iter().find(|task| task.index == index)),
            job: sweep.manifest.jobs.iter().rfind(|job| job.cases.contains(&index)).map(|job| job.id),
            queue_is_known: queue.is_some(),
        };
        let compare = sweep.manifest.options.compare_order;
        let mut rows = history.rows(compare && case.planned);
        rows.retain(|row| case.planned || row.state != State::NotRun);
        for row in &mut rows {
            (row.nodes, row.input) = (Some(sweep.manifest.size.nodes), Some(sweep.input(case.problem)));
        }
        Outcome { rows, complete: history.is_complete(compare) }
    });
    Ok(outcomes.collect())
}

/// A row for each solve, and for each that the log lacks. There is none if the file has no sign of
/// HPL or of a kill.
fn of_log(path: &Path) -> Result<Vec<Row>> {
    let Log { solves, gaps, kill, fault, hint } = Log::parse(&text::read(path)?);
    let row = |(state, note), label| Row { state, note, label, log: Some(path.to_owned()), ..Row::default() };
    let solved = solves.into_iter().map(|solve| {
        let fallback = hpcc_fallback(&solve, path).map(|note| (State::WrongProblem, Some(note)));
        let row = row(fallback.unwrap_or_else(|| State::of(&solve)), solve.label.clone());
        Row { problem: Some(solve.problem), solve: Some(solve), ..row }
    });
    let mut rows: Vec<_> = solved.collect();
    // A crash has its own row, and is why Slurm cancels the other ranks.
    let has_crash = gaps.iter().any(|gap| gap.crash.is_some());
    let killed = kill.filter(|&cause| cause != CANCELLED || !has_crash);
    let killed = killed.map(|cause| (State::Killed, Some(cause.to_owned())));
    let end = killed.or(fault.filter(|_| !has_crash).map(|fault| (State::Crashed, Some(fault))));
    let needs_a_row = gaps.iter().all(|gap| gap.damage.is_some() || gap.crash.is_some());
    let hint = hint.filter(|_| !has_crash);
    rows.extend(gaps.into_iter().map(|Gap { label, damage, crash }| match (damage, crash) {
        (Some(damage), _) => row((State::Unreadable, Some(damage)), label),
        (None, Some(crash)) => row((State::Crashed, Some(crash)), label),
        (None, None) => row(end.clone().unwrap_or((State::Unfinished, hint.clone())), label),
    }));
    rows.extend(end.filter(|_| needs_a_row).map(|end| row(end, None)));
    Ok(rows)
}

/// When hpcc cannot use its input, it solves a problem of its own, always with these settings.
fn hpcc_fallback(solve: &Solve, log: &Path) -> Option<String> {
    let is_suspect = solve.variant == "WC11C2R4" && solve.problem.nb == 80;
    let prefix = log.file_name()?.to_str()?.strip_suffix("hpccoutf.txt").filter(|_| is_suspect)?;
    let name = format!("{prefix}hpccinf.txt");
    let input = text::read(&log.with_file_name(&name)).ok()?;
    (!dat::lists_order(&input, solve.problem.n))
        .then(|| format!("{name} does not list N = {}", solve.problem.n))
}
