//! Every source of a topology. The content of a file identifies its format.

pub mod cabling;
mod clouds;
mod gathered;
mod json;
mod kind;
mod paths;
mod read;
mod table;
pub mod xnames;
mod yaml;

pub use clouds::oci;
pub use kind::Kind;
pub(crate) use read::read_catalog;
pub use read::{parse_catalog, parse_topology};

#[cfg(test)]
mod tests;
