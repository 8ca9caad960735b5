//! Submitting batch jobs, and asking after them.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use topo_order_core::slurm::{Controller, process_environment};
use topo_order_core::{subprocess, text};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Submitted {
    pub(crate) job: u32,
    /// Set if the options chose a cluster.
    pub(crate) cluster: Option<String>,
}

/// Runs sbatch, whose warnings and refusals go to stderr in full. `None` means that it made no job,
/// as with `--test-only`.
pub(crate) fn submit(options: &[String], script: &Path) -> Result<Option<Submitted>> {
    // There is no timeout: sbatch waits while the queue is full, and killing it might hide a job.
    let mut sbatch = Command::new("sbatch");
    sbatch.args(options).arg("--parsable").arg(script).stdin(Stdio::null()).stderr(Stdio::inherit());
    let output = sbatch.output().context("cannot run sbatch")?;
    ensure!(output.status.success(), "sbatch refused the job ({})", output.status);
    Ok(text::decode(&output.stdout).lines().rev().find_map(|line| {
        let mut parts = line.trim().split(';');
        Some(Submitted { job: parts.next()?.parse().ok()?, cluster: parts.next().map(str::to_owned) })
    }))
}

/// `option`, which has no line break in it, as it is written after `#SBATCH`.
pub(crate) fn in_directive(option: &str) -> String {
    if option.contains(|c: char| c.is_whitespace() || r##""'#\"##.contains(c)) {
        format!(r#""{}""#, option.replace('\\', r"\\").replace('"', r#"\""#))
    } else {
        option.to_owned()
    }
}

/// An element of a job array that has not ended.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Task {
    pub(crate) job: u32,
    pub(crate) index: usize,
    /// Slurm's reason, until the task starts.
    pub(crate) waits_for: Option<String>,
}

/// Everyone's array tasks that run `script`, an absolute path.
pub(crate) fn queue(script: &Path, cluster: Option<&str>) -> Result<Vec<Task>> {
    let mut squeue = Command::new("squeue");
    // These would hide jobs.
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        squeue.env_remove(name);
    }
    squeue.env_remove("SLURM_JSON").env_remove("SLURM_YAML");
    squeue.args(cluster.map(|name| format!("--clusters={name}")));
    squeue.args(["--noheader", "--all", "--array", "--format=%F\t%K\t%T\t%r\t%Z\t%o"]);
    let task = |line: &str| {
        let [job, index, state, reason, folder, command] = *line.splitn(6, '\t').collect::<Vec<_>>() else {
            return None;
        };
        // Slurm keeps a command such as `./script` as it was typed.
        let command = Path::new(command);
        let runs_script = command == script || Path::new(folder).join(command.file_name()?) == script;
        (runs_script && state != "COMPLETING").then_some(Task {
            job: job.parse().ok()?,
            index: index.parse().ok()?,
            waits_for: (!matches!(state, "RUNNING" | "SUSPENDED")).then(|| reason.to_owned()),
        })
    };
    Ok(subprocess::output(&mut squeue, Controller::default().timeout)?.lines().filter_map(task).collect())
}

/// Whether srun has the plugin's options.
pub(crate) fn has_plugin() -> Result<bool> {
    Ok(ask_srun("--help")?.contains("--topo-order"))
}

/// The best `--mpi` that srun offers, if neither the site nor the user has a default.
pub(crate) fn mpi_if_unset(controller: &Controller) -> Result<Option<&'static str>> {
    if process_environment("SLURM_MPI_TYPE").is_some()
        || controller.setting("MpiDefault")?.is_some_and(|kind| kind != "none")
    {
        return Ok(None);
    }
    let offered = ask_srun("--mpi=list")?;
    Ok(["pmix", "pmi2"].into_iter().find(|&kind| offered.split_whitespace().any(|word| word == kind)))
}

fn ask_srun(option: &str) -> Result<String> {
    subprocess::output(Command::new("srun").arg(option), Controller::default().timeout)
}
