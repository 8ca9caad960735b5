//! Submitting the cases that have not passed.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use topo_order_core::slurm::Controller;
use topo_order_core::text::quoted;

use super::manifest::Job;
use super::options::{DEFAULT_PROGRAM, DEFAULT_TIME, Options};
use super::sweep::{self, OUTPUT, SCRIPT, Sweep};
use super::{results, script};
use crate::batch::{self, Partition, Submitted};

/// What became of the planned cases.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Submission {
    /// `None` if no job was made.
    pub(crate) job: Option<u32>,
    pub(crate) missing: usize,
    pub(crate) passed: usize,
    pub(crate) queued: usize,
}

/// Submits one job array. `choose` makes the options out of those that the sweep remembers.
pub(crate) fn submit(folder: &Path, choose: impl FnOnce(Options) -> Options) -> Result<(Sweep, Submission)> {
    let _lock = sweep::lock(folder)?;
    let mut sweep = Sweep::open(folder)?;
    let mut options = choose(sweep.manifest.options.clone());
    options.xhpl = Some(find_program(options.xhpl.as_deref().unwrap_or(Path::new(DEFAULT_PROGRAM)))?);
    sweep.manifest.options = options;

    let queue = sweep.queue()?;
    let outcomes = results::of_sweep(&sweep, Some(&queue))?;
    let (passed, open): (Vec<_>, Vec<_>) =
        sweep.planned().map(|(index, _)| index).partition(|&index| outcomes[index].complete);
    let missing =
        open.iter().copied().filter(|&index| queue.iter().all(|task| task.index != index)).collect_vec();
    let (passed, queued) = (passed.len(), open.len() - missing.len());

    let Sweep { manifest, .. } = &sweep;
    if passed + queued > 0
        && manifest.jobs.last().is_some_and(|job| !job.options.measure_the_same(&manifest.options))
    {
        let warning = "cases that have passed or are queued keep their partition, program and sbatch options; \
                       to measure anew, give another --dir";
        ensure!(!missing.is_empty(), "nothing was submitted: {warning}");
        log::warn!("{warning}");
    }
    let job = if missing.is_empty() { None } else { start(&mut sweep, &missing)? };
    Ok((sweep, Submission { job, missing: missing.len(), passed, queued }))
}

fn start(sweep: &mut Sweep, indexes: &[usize]) -> Result<Option<u32>> {
    let options = &with_site_defaults(sweep.manifest.options.clone());
    ensure!(
        !options.compare_order || batch::has_plugin()?,
        "--compare-order needs the plugin, and `srun --help` does not list --topo-order"
    );
    sweep::make_folder(&sweep.folder.join(OUTPUT))?;
    script::write(sweep, options)?;
    // The script has these too, but there SBATCH_* variables would override them.
    let mut arguments = script::sbatch_options(sweep, options)?;
    arguments.extend(options.sbatch.iter().cloned());
    arguments.push(script::array(indexes.iter().copied(), options));
    let Some(Submitted { job, cluster }) = batch::submit(&arguments, &sweep.real_folder()?.join(SCRIPT))?
    else {
        return Ok(None);
    };
    let (cases, options) = (indexes.to_vec(), sweep.manifest.options.clone());
    sweep.manifest.jobs.push(Job { id: job, cluster, cases, options });
    sweep.save().with_context(|| format!("job {job} was submitted"))?;
    Ok(Some(job))
}

/// If Slurm does not answer here, sbatch will say why.
fn with_site_defaults(mut options: Options) -> Options {
    let controller = Controller::default();
    if options.time.is_none()
        && let Ok(partition) = Partition::find(&controller, options.partition.as_deref())
        && partition.max_time < DEFAULT_TIME
    {
        log::info!("using partition {}'s time limit of {}", partition.name, partition.max_time);
        options.time = Some(partition.max_time);
    }
    if options.mpi.is_none()
        && let Ok(Some(mpi)) = batch::mpi_if_unset(&controller)
    {
        log::info!("using --mpi {mpi}, since Slurm has no MpiDefault");
        options.mpi = Some(mpi.to_owned());
    }
    options
}

/// A bare name is looked up on `PATH`, and then in the current folder.
fn find_program(program: &Path) -> Result<PathBuf> {
    let found = which::which(program).or_else(|_| which::which(Path::new(".").join(program))).ok();
    let found = found.with_context(|| {
        format!("no program {}: give --xhpl the path of xhpl or hpcc", quoted(&program.to_string_lossy()))
    })?;
    Ok(path::absolute(found)?)
}
