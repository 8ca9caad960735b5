//! `--topo-bind`: a node's first task finds its resources, and then all its tasks divide them together.

mod binder;
mod cpuset;
mod resources;

pub use binder::NodeBinder;
pub use resources::{NodeResources, get_job_machine, read_machine};
