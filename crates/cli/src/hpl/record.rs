//! What the batch script records of each run, in `<order>.json` beside the run's log.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use topo_order_core::text;

/// Its version is that of the manifest.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Record {
    /// The array's job id and the index in it, such as `12_3`.
    pub(crate) job: Option<String>,
    pub(crate) nodes: Option<String>,
    /// srun's, unless the script has not got that far.
    pub(crate) status: Option<u8>,
    /// Whether the plugin was asked to order the ranks, and did not.
    pub(crate) unordered: bool,
}

impl Record {
    /// `text` is that of the log at `log`.
    pub(crate) fn of_log(log: &Path, text: &str) -> Result<Self> {
        let path = log.with_extension("json");
        if !path.exists() {
            return Ok(Self::of_version_1(text));
        }
        serde_json::from_str(&text::read(&path)?).with_context(|| path.display().to_string())
    }

    /// The script of version 1 kept all this in the log. These are the words of that release, for good.
    fn of_version_1(log: &str) -> Self {
        let first =
            log.lines().find_map(|line| line.strip_prefix("topo-order hpl: job ")?.split_once(" on "));
        let (job, nodes) = first.map(|(job, nodes)| (job.to_owned(), nodes.trim().to_owned())).unzip();
        let last = log.rsplit_once("\ntopo-order hpl: exit status ");
        let status = last.and_then(|(_, end)| end.lines().next()?.trim().parse().ok());
        Self { job, nodes, status, unordered: log.contains("ranks stay in Slurm's order") }
    }
}
