//! NCCL's and RCCL's traffic: the communicators of a run, and the bytes between ranks that they cause.

mod algorithms;
mod communicators;
mod groups;
mod protocol;
mod reader;

use std::path::Path;

pub use communicators::Communicators;
pub use groups::{Group, GroupsPattern};
pub use protocol::PROFILER_VARIABLE;

use crate::slurm::Environment;

/// Returns the variables that make NCCL load `recorder`, which must also be in `LD_PRELOAD`, as its
/// profiler. They are empty if `environment` already selects a profiler.
///
/// Only the process itself can tell whether a `nccl.conf` or a default library provides one, since it
/// may run in a container. The preloaded recorder then gives that one precedence.
pub fn get_profiler_variables(recorder: &Path, environment: Environment) -> Vec<(String, String)> {
    let path = recorder.to_str().filter(|_| environment(protocol::PROFILER_VARIABLE).is_none());
    path.map(|path| (protocol::PROFILER_VARIABLE.into(), path.into())).into_iter().collect()
}

#[cfg(test)]
mod tests;
