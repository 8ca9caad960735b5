//! Places the ranks of a Slurm job by the network's topology.
//!
//! Errors follow one rule: the innermost message names the cause, and each caller that knows more
//! of the place (a file, a line, an option) adds it as context. Print them with `{:#}`. An error
//! has a type of its own only where a caller must tell it from the others.

pub mod binding;
pub mod container;
pub mod hostlist;
pub mod input;
pub mod internal;
pub mod job;
pub mod launch;
pub mod limits;
pub mod machine;
pub mod packing;
pub mod placement;
pub mod ranges;
pub mod recording;
pub mod slurm;
mod sorting;
pub mod subprocess;
pub mod text;
pub mod timeout;
pub mod topology;
pub mod torchrun;
pub mod traffic;
