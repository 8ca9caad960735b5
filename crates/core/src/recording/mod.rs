//! Recording a program's traffic, and placing its next run by that.
//!
//! A [`Workload`] has the keys that identify a launch. A [`Recording`] of it recalls the matching runs
//! from the [`Store`], configures the recorder, and merges the ranks' counts into a new [`Run`].

mod active;
mod counts;
mod entry;
mod eviction;
mod forecast;
mod history;
mod merge;
pub mod nccl;
mod output_file;
mod preload;
mod protocol;
mod recall;
mod run;
mod store;
mod workload;

pub use active::{NO_COUNTS_CAUSE, NOT_LEARNED_FILE, PLANNED_VARIABLE, Recording};
pub use counts::{Counts, list_world_sizes, read_counts};
pub use merge::Measurement;
pub use output_file::check_writable;
pub use preload::{PRELOAD, command_beside, has_recorder, preloading, recorder_beside, without_recorder};
pub use protocol::{RECORDING_VARIABLE, RecorderConfig};
pub use recall::{Recall, recall_by_name};
pub use run::Run;
pub use store::{RunSummary, Store};
pub use workload::{Invocation, Workload};

#[cfg(test)]
mod tests;
