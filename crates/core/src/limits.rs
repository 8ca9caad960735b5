//! The largest inputs accepted. Anything larger is refused before memory is spent on it.

/// Names in one hostlist or hostfile.
pub const HOSTS: usize = 2_000_000;
/// Nodes and switches listed below the switches of one topology.
pub const LINKS: usize = 16_000_000;
/// Bytes in the names of those nodes and switches.
pub const LINK_BYTES: usize = 512 << 20;
/// Bytes in one host or switch name.
pub const NAME_BYTES: usize = 255;
/// Bytes in all the names of one hostlist.
pub const HOSTLIST_BYTES: usize = 128 << 20;
/// Ranks in one plan.
pub const RANKS: usize = 20_000_000;
/// Levels of switches above a node.
pub const TREE_DEPTH: usize = 64;
/// `Include` lines inside included files.
pub const INCLUDE_DEPTH: usize = 16;
/// Bytes in one input file.
pub const FILE_BYTES: u64 = 2 << 30;
