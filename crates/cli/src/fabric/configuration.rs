//! A topology in the form that Slurm accepts, and what there is to say about it.

use rustc_hash::FxHashMap;
use topo_order_core::topology::Topology;

/// The leaf for nodes whose place is not known. Slurm starts no job on a node that is on no switch.
pub(crate) const NO_TOPOLOGY: &str = "no-topology";

/// Its names hold only letters, digits and `._-`, no switch has both nodes and switches below it,
/// and children come before their parents.
pub struct Configuration {
    /// The switches to write.
    pub topology: Topology,
    /// For each switch.
    pub(crate) remarks: Vec<Remarks>,
    /// What was left out or looks wrong.
    pub(crate) notes: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Remarks {
    /// Lines of printable ASCII.
    pub(crate) comments: Vec<String>,
    /// How many physical switches it stands for, if that is known.
    pub(crate) parts: usize,
    /// The cables to each child, if the source lists cables.
    pub(crate) cables: Option<FxHashMap<usize, usize>>,
}
