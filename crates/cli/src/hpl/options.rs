//! How a sweep's cases are run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use topo_order_formats::time_limit::TimeLimit;

pub(crate) const DEFAULT_TIME: TimeLimit = TimeLimit::hours(4);
pub(crate) const DEFAULT_PROGRAM: &str = "xhpl";

/// What the user has chosen. A sweep remembers it, so that a repeated case runs like the others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    #[serde(rename = "minutes")]
    pub(crate) time: Option<TimeLimit>,
    pub(crate) partition: Option<String>,
    pub(crate) account: Option<String>,
    pub(crate) mpi: Option<String>,
    pub(crate) xhpl: Option<PathBuf>,
    pub(crate) max_running: Option<u32>,
    pub(crate) compare_order: bool,
    /// Passed on to sbatch.
    pub(crate) sbatch: Vec<String>,
}

impl Options {
    /// Takes what is left out from `earlier`.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self {
            time: self.time.or(earlier.time),
            partition: self.partition.or(earlier.partition),
            account: self.account.or(earlier.account),
            mpi: self.mpi.or(earlier.mpi),
            xhpl: self.xhpl.or(earlier.xhpl),
            max_running: self.max_running.or(earlier.max_running),
            compare_order: self.compare_order || earlier.compare_order,
            sbatch: if self.sbatch.is_empty() { earlier.sbatch } else { self.sbatch },
        }
    }

    /// Whether both run the same program on the same kind of node, as far as options can tell.
    pub(crate) fn measure_the_same(&self, other: &Self) -> bool {
        (&self.partition, &self.xhpl, &self.sbatch) == (&other.partition, &other.xhpl, &other.sbatch)
    }
}
