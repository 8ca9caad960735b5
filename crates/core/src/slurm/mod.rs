//! The only place that asks Slurm or reads its environment.

mod allocation;
pub mod config_file;
mod controller;
mod environment;
pub mod fields;
mod given_cpus;
pub mod gpus;
mod hardware;
pub mod instances;
pub mod job;
pub(crate) mod node_config;
pub mod pmi;
mod source;
pub mod step;

pub use allocation::Allocation;
pub use controller::Controller;
pub use environment::{Environment, process_environment};
pub use given_cpus::GivenCpus;
pub use source::Source;
