//! Past jobs, as sacct lists them.

mod columns;
mod job;
mod json;
mod listing;
mod run_time;
mod sacct;

pub use job::{Entry, PastJob};
pub use listing::read;
pub use sacct::ask;

#[cfg(test)]
mod tests;
