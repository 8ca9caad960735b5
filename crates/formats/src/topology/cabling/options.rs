//! What to keep of a fabric.

use topo_order_core::hostlist::Hosts;

use super::name_map::NameMap;

/// What to keep of a fabric, and how to name it.
#[derive(Debug, Default)]
pub struct Options {
    /// The hosts to include.
    pub keep: Keep,
    /// Names by GUID, which replace the descriptions.
    pub names: NameMap,
    /// Adapters to leave out, by the name in their description, such as `mlx5_2` or `eno1`.
    pub exclude: Hosts,
    /// Keep rails and parallel spines as the separate switches that they are.
    pub physical: bool,
}

/// The hosts to put in the topology. Those that are listed are spelt as in the list.
#[derive(Debug)]
pub enum Keep {
    All,
    /// Those on leaves or named like them, and those in the list.
    LeavesAnd(Hosts),
    Only(Hosts),
}

impl Default for Keep {
    fn default() -> Self {
        Self::LeavesAnd(Hosts::default())
    }
}

impl Keep {
    /// The hosts that the user listed, if any.
    pub fn list(&self) -> Option<&Hosts> {
        match self {
            Self::All => None,
            Self::LeavesAnd(list) | Self::Only(list) => Some(list),
        }
    }

    /// The hosts that the user listed, if no others are kept.
    pub fn only(&self) -> Option<&Hosts> {
        self.list().filter(|_| matches!(self, Self::Only(_)))
    }
}
