//! From a request, a topology and a pattern to the node of every rank.

mod constraint;
mod distribution;
pub mod pattern;
mod plan;
mod planner;
mod request;
mod score;
mod search;
mod slurm_order;

pub use constraint::{LauncherConstraint, Pmi, format_process_map, renumber_by_lowest_rank};
pub use distribution::Distribution;
pub use pattern::Pattern;
pub use plan::{Node, Plan, Score};
pub(crate) use planner::compute_score;
pub use planner::place_ranks;
pub use request::Request;
pub use score::Loads;
pub use search::arrange;
pub use slurm_order::SlurmOrder;

#[cfg(test)]
mod tests;
