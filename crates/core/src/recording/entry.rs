//! The name of a stored run. It holds what selection and eviction need, so that they open no file.

use std::fmt;
use std::time::SystemTime;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::run::Run;

/// Identifies one recording. Ordered by start time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordingId {
    /// Since the Unix epoch.
    pub start_micros: u64,
    pub nonce: u32,
}

impl RecordingId {
    pub fn generate() -> Self {
        let start_micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        Self { start_micros, nonce: fastrand::u32(..) }
    }

    pub fn parse(start_micros: &str, nonce: &str) -> Option<Self> {
        Some(Self { start_micros: start_micros.parse().ok()?, nonce: u32::from_str_radix(nonce, 16).ok()? })
    }
}

impl fmt::Display for RecordingId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:08x}", self.start_micros, self.nonce)
    }
}

/// Displays as `NAME.RANKS.START.NONCE.JOB.TASKS.BYTES.run`. Format 1 lacks `JOB.TASKS.BYTES`.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub name: String,
    pub rank_count: usize,
    pub id: RecordingId,
    pub job_hash: u64,
    pub task_count: usize,
    pub byte_count: u64,
    pub format: Format,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Version2,
    Version1,
    /// A counts directory that a release with format 1 left unmerged.
    Version1Counts,
}

impl Entry {
    pub fn from_run(id: RecordingId, run: &Run) -> Result<Self> {
        let workload = &run.header.workload;
        Ok(Self {
            name: workload.name.clone(),
            rank_count: run.header.rank_count,
            id,
            job_hash: workload.job_hash,
            task_count: workload.task_count,
            byte_count: run.get_traffic()?.total(),
            format: Format::Version2,
        })
    }

    pub fn parse(file_name: &str) -> Option<Self> {
        let (byte_count, task_count, job_hash, prefix) =
            file_name.strip_suffix(".run")?.rsplitn(4, '.').collect_tuple()?;
        Some(Self {
            job_hash: u64::from_str_radix(job_hash, 16).ok()?,
            task_count: task_count.parse().ok()?,
            byte_count: byte_count.parse().ok()?,
            ..Self::parse_prefix(prefix, Format::Version2)?
        })
    }

    /// Format 1 has no job id, so each run is a job of its own.
    pub fn parse_version_1(file_name: &str) -> Option<Self> {
        match file_name.rsplit_once('.')? {
            (prefix, "run") => Self::parse_prefix(prefix, Format::Version1),
            (prefix, "counts") => Self::parse_prefix(prefix, Format::Version1Counts),
            _ => None,
        }
    }

    fn parse_prefix(prefix: &str, format: Format) -> Option<Self> {
        let (nonce, start_micros, rank_count, name) = prefix.rsplitn(4, '.').collect_tuple()?;
        let (id, rank_count) = (RecordingId::parse(start_micros, nonce)?, rank_count.parse().ok()?);
        Some(Self {
            name: name.into(),
            rank_count,
            id,
            job_hash: id.start_micros,
            task_count: rank_count,
            byte_count: 0,
            format,
        })
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}.{}", self.name, self.rank_count, self.id)?;
        match self.format {
            Format::Version2 => {
                write!(out, ".{:016x}.{}.{}.run", self.job_hash, self.task_count, self.byte_count)
            }
            Format::Version1 => out.write_str(".run"),
            Format::Version1Counts => out.write_str(".counts"),
        }
    }
}
