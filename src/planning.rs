//! What srun and the job's first process both need around `plan_job`. All of it runs as the user.

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use topo_order_core::job::{Settings, StepId};
use topo_order_core::launch::files::Files;
use topo_order_core::slurm::Controller;
use topo_order_core::timeout::run_with_timeout;

use crate::ffi;

/// Uses the scontrol that is installed with the running Slurm program, never one from `PATH`.
pub fn create_controller(settings: &Settings) -> Result<Controller> {
    let program = env::current_exe().context("cannot find the running Slurm program")?;
    let scontrol = program.ancestors().nth(2).unwrap_or(Path::new("/")).join("bin/scontrol");
    Ok(Controller::new(scontrol, ffi::get_remote_cluster(), settings.timeout, ffi::SLURM_RELEASE >= (25, 5)))
}

/// Writes the files for `--topo-dir`.
pub fn export_files(files: &Files, parent: &Path, step: StepId, settings: &Settings) -> Result<()> {
    let (files, directory) = (files.to_static(), parent.join(step.to_string()));
    let description = format!("writing in {}", parent.display());
    run_with_timeout(&description, settings.timeout, move || files.write_all(&directory))
        .context("--topo-dir")
}
