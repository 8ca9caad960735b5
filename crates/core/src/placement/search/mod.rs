//! Looks for placements with few hop-bytes.

mod arrange;
mod bisect;
mod branch;
mod cut;
mod effort;
mod graph;
mod mapping;
mod methods;
mod queue;
mod swap;
mod tidy;
mod tiles;

pub use arrange::arrange;
pub use methods::Search;
pub use swap::swap_nodes;
pub use tiles::Grid;
