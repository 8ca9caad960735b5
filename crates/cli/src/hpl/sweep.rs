//! A sweep's folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use topo_order_core::text;

use super::dat;
use super::manifest::Manifest;
use super::problem::Problem;
use crate::batch::{self, Task};

const MANIFEST: &str = "manifest.json";
pub(super) const SCRIPT: &str = "hpl.sbatch";
pub(super) const OUTPUT: &str = "output";

#[derive(Debug)]
pub(crate) struct Sweep {
    /// As the user gave it.
    pub(crate) folder: PathBuf,
    pub(crate) manifest: Manifest,
}

impl Sweep {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let manifest = Manifest::parse(&text::read(&path)?).with_context(|| path.display().to_string())?;
        Ok(Self { folder: folder.to_owned(), manifest })
    }

    /// `folder` if it is a sweep, and otherwise the sweeps in it.
    pub(crate) fn find(folder: &Path) -> Result<Vec<PathBuf>> {
        if is_sweep(folder) {
            return Ok(vec![folder.to_owned()]);
        }
        Ok(entries(folder)?.into_iter().filter(|folder| is_sweep(folder)).sorted().collect())
    }

    pub(super) fn save(&self) -> Result<()> {
        text::write(&self.folder.join(MANIFEST), |out| {
            serde_json::to_writer_pretty(&mut *out, &self.manifest)?;
            writeln!(out)
        })
    }

    /// The planned cases, with their indexes in the job array.
    pub(crate) fn planned(&self) -> impl Iterator<Item = (usize, Problem)> {
        self.manifest
            .cases
            .iter()
            .enumerate()
            .filter(|(_, case)| case.planned)
            .map(|(i, case)| (i, case.problem))
    }

    /// A case's HPL.dat.
    pub(crate) fn input(&self, problem: Problem) -> PathBuf {
        self.folder.join(problem.to_string()).join(dat::FILE)
    }

    /// The same however the folder was reached, so that its jobs can be told by it.
    pub(super) fn real_folder(&self) -> Result<PathBuf> {
        self.folder.canonicalize().with_context(|| self.folder.display().to_string())
    }

    pub(super) fn was_submitted(&self) -> Result<bool> {
        Ok(!self.manifest.jobs.is_empty() || !entries(&self.folder.join(OUTPUT))?.is_empty())
    }

    /// The tasks that wait or run. A sweep with no sign of a job does without Slurm's answer.
    pub(crate) fn queue(&self) -> Result<Vec<Task>> {
        let cluster = self.manifest.jobs.last().and_then(|job| job.cluster.as_deref());
        match batch::queue(&self.real_folder()?.join(SCRIPT), cluster) {
            Err(_) if !self.was_submitted()? => Ok(Vec::new()),
            answer => answer.context("cannot list the queued cases"),
        }
    }
}

pub(super) fn is_sweep(folder: &Path) -> bool {
    folder.join(MANIFEST).exists()
}

/// Keeps other commands from changing the sweep, on file systems that have locks.
pub(super) fn lock(folder: &Path) -> Result<File> {
    let path = folder.join(".lock");
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    if let Err(error) = file.lock() {
        log::debug!("{}: {error}", path.display());
    }
    Ok(file)
}

pub(super) fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create the directory {}", folder.display()))
}

/// What is in a folder; nothing if there is no such folder.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing
            .and_then(|listing| listing.map_ok(|entry| entry.path()).collect())
            .with_context(|| folder.display().to_string()),
    }
}
