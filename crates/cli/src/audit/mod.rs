//! What ordering would have done for past jobs.

mod findings;
mod network;
mod replay;
mod ring;
mod totals;

pub use findings::{Findings, Gainer};
pub(crate) use findings::{Group, Kind, Named};
pub use network::Network;
pub use replay::Replay;
pub use ring::Verdict;
pub(crate) use totals::{Change, Totals};

#[cfg(test)]
mod tests;
