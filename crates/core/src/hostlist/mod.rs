//! Slurm's lists of names (`n[01-03,7]`) and of counts (`72(x2),36`).

pub mod counts;
mod expand;
mod fold;
mod hosts;
mod index;
mod syntax;

pub use fold::fold;
pub use hosts::Hosts;
pub use index::{Found, NameIndex};
pub(crate) use syntax::for_each_term;
pub use syntax::{is_hostlist, stem};

#[cfg(test)]
mod tests;
