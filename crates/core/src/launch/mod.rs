//! What each launcher needs in order to follow a plan.

pub mod daemons;
pub mod files;
mod job_cores;
pub mod plan_json;
pub mod rankfile;
mod task_environment;
pub mod variables;

pub use job_cores::JobCores;
pub use task_environment::{Changes, TaskEnvironment};
