//! manifest.json: a sweep's size, cases, options and jobs.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::options::Options;
use super::problem::{MOST_CASES, Problem};
use super::size::Size;

/// Version 1 has the same fields, but its runs have no records beside their logs.
const VERSION: u32 = 2;

/// A sweep's stored size, cases, options and jobs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    #[serde(flatten)]
    pub(crate) size: Size,
    /// A case's position is its index in the job array, so it is fixed once a job exists.
    pub(crate) cases: Vec<Case>,
    pub(crate) options: Options,
    /// Oldest first.
    pub(crate) jobs: Vec<Job>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Case {
    #[serde(flatten)]
    pub(crate) problem: Problem,
    /// Cases that only an earlier plan had are reported, but not run.
    pub(crate) planned: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) id: u32,
    pub(crate) cluster: Option<String>,
    /// The indexes of the cases that it was to run.
    pub(crate) cases: Vec<usize>,
    pub(crate) options: Options,
}

impl Manifest {
    pub(super) fn new(size: Size) -> Self {
        Self { version: VERSION, size, cases: Vec::new(), options: Options::default(), jobs: Vec::new() }
    }

    /// Parses a manifest's JSON, and checks its version and limits.
    pub fn parse(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Header { version } = serde_json::from_str(json)?;
        ensure!(
            (1..=VERSION).contains(&version),
            "format version {version} needs a later release of topo-order"
        );
        let manifest = Self { version: VERSION, ..serde_json::from_str(json)? };
        manifest.size.checked()?;
        ensure!(
            manifest.cases.len() <= MOST_CASES,
            "{} cases are more than the limit of {MOST_CASES}",
            manifest.cases.len()
        );
        Ok(manifest)
    }
}
