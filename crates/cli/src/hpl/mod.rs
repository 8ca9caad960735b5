//! Sweeps of the HPL benchmark.

pub mod dat;
mod history;
pub mod log;
pub mod manifest;
pub(crate) mod options;
mod planning;
pub mod problem;
mod record;
pub mod report;
pub(crate) mod results;
pub(crate) mod row;
mod runs;
mod script;
pub mod size;
pub(crate) mod submit;
pub(crate) mod sweep;

#[cfg(test)]
mod tests;
