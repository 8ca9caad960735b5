//! The `topo-order` command. Besides [`main`], only what the fuzzers and the cluster tests call is public.

pub mod audit;
mod batch;
mod commands;
pub mod fabric;
pub mod hpl;
mod installation;
mod racks;
pub mod report;
pub mod run;

pub use commands::main;
