//! From any source of a topology to Slurm's configuration: finding it, writing it, and checking it.

mod advice;
mod blocks;
mod cabled;
mod check;
mod configuration;
mod converted;
mod discover;
mod write;

pub(crate) use advice::advice;
pub use blocks::Blocks;
pub(crate) use check::Differences;
pub use configuration::Configuration;
pub(crate) use discover::discover;
pub use write::Writer;

#[cfg(test)]
mod tests;
