//! Divides a machine's cores, GPUs and NICs among the tasks that run on it.

mod cores;
mod devices;
mod divide;
mod idle_cores;
mod local_traffic;
mod nic_variables;
mod pool;
mod rank_status;
mod score;
mod task;
#[cfg(test)]
pub(crate) mod tests;
mod variables;

pub use divide::{Tasks, bind, gain};
pub use local_traffic::LocalTraffic;
pub use rank_status::RankStatus;
pub use score::Crossings;
pub use task::Binding;
#[cfg(test)]
pub(crate) use variables::GPUS;
pub(crate) use variables::{BIND_LIST, BIND_MASK};
pub use variables::{Mode, THREADS};
