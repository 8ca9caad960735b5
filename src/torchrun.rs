//! Puts the module that makes torchrun follow the plan on a task's `PYTHONPATH`.

use std::path::Path;

use anyhow::Result;
use topo_order_core::text;
use topo_order_core::torchrun::{self, ARCHIVE_FILE, PYTHON_PATH, WorkerBindings};

use crate::task::Task;

/// Removes the archive of the step in which this job or step was submitted.
pub fn remove_inherited_module(task: &Task) -> Result<()> {
    let Some(inherited) = task.spank.getenv_os(PYTHON_PATH)?.filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    match torchrun::remove_archive(&inherited) {
        Some(user_path) => Ok(task.spank.setenv(PYTHON_PATH, user_path, true)?),
        None => Ok(task.spank.unsetenv(PYTHON_PATH)?),
    }
}

/// `worker_bindings` exist only for a bound task that has its node to itself.
pub fn add_module(
    task: &Task,
    step_directory: &Path,
    worker_bindings: Option<&WorkerBindings>,
) -> Result<()> {
    let archive = step_directory.join(ARCHIVE_FILE);
    if !archive.exists() {
        let content = torchrun::build_archive(worker_bindings)?;
        text::write(&archive, |out| out.write_all(&content))?;
    }
    let python_path = torchrun::append_archive(task.spank.getenv_os(PYTHON_PATH)?.as_deref(), &archive)?;
    Ok(task.spank.setenv(PYTHON_PATH, python_path, true)?)
}
