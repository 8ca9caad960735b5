//! Submitting batch jobs, and asking after partitions and jobs.

mod jobs;
mod partition;

pub(crate) use jobs::{Submitted, Task, has_plugin, in_directive, mpi_if_unset, queue, submit};
pub(crate) use partition::{Partition, own_topologies};
