//! Sources that list cables, InfiniBand's and Ethernet's, and the topology that the cabling gives.

mod fabric;
mod hosts;
pub mod ibnetdiscover;
mod layout;
mod levels;
pub mod lldp;
mod lldpctl;
mod name_map;
mod options;
mod switch_names;

pub use fabric::{Fabric, Medium};
pub use layout::Layout;
pub use name_map::NameMap;
pub use options::{Keep, Options};

#[cfg(test)]
mod tests;
