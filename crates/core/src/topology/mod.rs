//! The network: switches as a source describes them, and the tree that they form over one job.

mod blocks;
mod catalog;
pub mod conf;
mod graph;
mod links;
mod matching;
mod names;
mod nest;
mod spanning;
mod torus;
mod tree;

pub use blocks::{Blocks, check_block_sizes};
pub use catalog::Catalog;
pub use graph::{Builder, Form, Switch, Topology};
pub use links::LinkCounter;
pub use matching::{SlurmNode, is_instance_id};
pub use names::{
    MAX_SUFFIX_DIGITS, MAX_SWITCH_NAME_BYTES, SwitchNames, final_digits, is_address, is_host_name, is_number,
    natural, short_name, some_of, sorted,
};
pub use nest::Nesting;
pub use spanning::{lost_leaves_note, remove_second_networks, second_network_note};
pub use torus::{Point, Torus};
pub use tree::{Start, Tree, Vertex};

#[cfg(test)]
mod tests;
