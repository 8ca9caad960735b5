//! Starting a program ordered and pinned.
//!
//! A [`Size`] picks nodes and counts of ranks, which make a request. Its plan and the nodes' bindings
//! are a [`Launch`], which a [`Script`] writes as bash. The script's launcher starts this command again
//! for each rank, which checks its node and CPUs and then becomes the program.

mod commands;
mod launch;
mod launcher;
pub mod merger;
mod pinning;
mod planning;
pub mod probe;
pub mod rank;
mod script;
mod shell;
mod size;

pub use launch::Launch;
pub use launcher::{Launcher, LauncherParser};
pub use pinning::{Pinning, Share};
pub use planning::Run;
pub use script::{BaseEnv, Script};
pub use size::Size;

#[cfg(test)]
mod tests;
