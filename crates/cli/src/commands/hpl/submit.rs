//! `topo-order hpl submit`

use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::plan;
use crate::batch::Task;
use crate::commands::output::print;
use crate::hpl::options::Options;
use crate::hpl::report::Report;
use crate::hpl::results;
use crate::hpl::submit::{Submission, submit};
use crate::hpl::sweep::Sweep;

/// Failed requests in a row that `--wait` sits out, as when the controller restarts.
const PATIENCE: u32 = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The HPL program: xhpl, hpcc, or a script that starts one rank [default: xhpl]
    #[arg(long, value_name = "PATH")]
    xhpl: Option<PathBuf>,

    /// srun's --mpi [default: the site's, or else pmix or pmi2]
    #[arg(long, value_name = "TYPE")]
    mpi: Option<String>,

    /// The account to charge
    #[arg(long, value_name = "NAME")]
    account: Option<String>,

    /// Run at most this many cases at a time
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    max_running: Option<u32>,

    /// Run each case three times in one job: in Slurm's order, as a ring, and placed for its grid
    #[arg(long)]
    compare_order: bool,

    /// Forget the options that the sweep remembers
    #[arg(long)]
    reset_options: bool,

    /// Show progress, then the report; fail unless every case passes
    #[arg(long)]
    wait: bool,

    /// Further options for sbatch
    #[arg(last = true, value_name = "SBATCH_OPTION")]
    sbatch: Vec<String>,

    #[command(flatten)]
    plan: plan::Args,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let folder = self.folder()?;
        let Self { xhpl, mpi, account, max_running, compare_order, sbatch, .. } = self;
        let given = Options { xhpl, mpi, account, max_running, compare_order, sbatch, ..self.plan.options() };
        let (sweep, Submission { job, missing, passed, queued }) =
            submit(&folder, |earlier| if self.reset_options { given } else { given.or(earlier) })?;
        let cases = passed + queued + missing;
        let action = match job {
            Some(job) => format!("Submitted {missing} of {cases} cases as job {job}"),
            None => "Nothing was submitted".to_owned(),
        };
        _ = print(|out| writeln!(out, "{action} ({passed} passed before, {queued} already in the queue)"))?;
        if self.wait { wait(&sweep).and_then(|()| conclude(&sweep)) } else { Ok(ExitCode::SUCCESS) }
    }

    fn folder(&self) -> Result<PathBuf> {
        let root = &self.plan.dir;
        match &Sweep::find(root)?[..] {
            _ if self.plan.shapes_a_sweep() => Ok(self.plan.plan()?.folder),
            [] if self.plan.partition.is_some() => Ok(self.plan.plan()?.folder),
            [] => bail!("no sweep in {}: run `topo-order hpl plan`, or give its options", root.display()),
            [only] => Ok(only.clone()),
            several => bail!(
                "give --dir one of these sweeps: {}",
                several.iter().map(|path| path.display()).join(", ")
            ),
        }
    }
}

fn wait(sweep: &Sweep) -> Result<()> {
    let cases = sweep.planned().count();
    let style = ProgressStyle::with_template("{elapsed_precise} {bar:30} {msg}")?;
    let bar = ProgressBar::new(cases as u64).with_style(style);
    bar.enable_steady_tick(Duration::from_secs(1));
    let (start, mut failures) = (Instant::now(), 0);
    loop {
        match sweep.queue() {
            Ok(queue) if queue.is_empty() => break,
            Ok(queue) => {
                failures = 0;
                show_progress(&bar, cases, &queue);
            }
            Err(error) if failures == PATIENCE => return Err(error),
            Err(_) => failures += 1,
        }
        // Prompt for a short sweep, and light on the controller for a long one.
        let pause = start.elapsed() / 20 + Duration::from_secs(failures.into());
        thread::sleep(pause.clamp(Duration::from_millis(500), Duration::from_secs(30)));
    }
    bar.finish_and_clear();
    Ok(())
}

fn show_progress(bar: &ProgressBar, cases: usize, queue: &[Task]) {
    let reasons = queue.iter().filter_map(|task| task.waits_for.as_deref()).collect_vec();
    let (ended, running) = (cases.saturating_sub(queue.len()), queue.len() - reasons.len());
    let mut message = format!("{ended} of {cases} ended, {running} running, {} waiting", reasons.len());
    if let Some(reason) = reasons.iter().find(|&&reason| reason != "None") {
        message += &format!(" ({reason})");
    }
    if bar.is_hidden() && message != bar.message() {
        log::info!("{message}");
    }
    bar.set_position(ended as u64);
    bar.set_message(message);
}

fn conclude(sweep: &Sweep) -> Result<ExitCode> {
    let outcomes = results::of_sweep(sweep, Some(&[]))?;
    let failed = sweep.planned().filter(|&(index, _)| !outcomes[index].complete).count();
    let report = Report::new(outcomes.into_iter().flat_map(|outcome| outcome.rows).collect(), None);
    _ = print(|out| writeln!(out).and_then(|()| report.write_table(out)))?;
    ensure!(
        failed == 0,
        "{failed} of {} cases did not pass; submit again to repeat them",
        sweep.planned().count()
    );
    Ok(ExitCode::SUCCESS)
}
