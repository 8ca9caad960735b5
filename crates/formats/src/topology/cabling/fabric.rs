//! Physical switches, and the cables between them and to the hosts' adapters.

use std::borrow::Cow;

/// Physical switches and their cables, before they are arranged in levels.
#[derive(Debug)]
pub struct Fabric<'a> {
    /// The kind of network.
    pub medium: Medium,
    /// In the order of their GUIDs or chassis ids.
    pub switches: Vec<PhysicalSwitch<'a>>,
    /// What the reader left out.
    pub notes: Vec<String>,
}

/// The kind of network.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Medium {
    /// Every cable is listed.
    InfiniBand,
    /// Only the cables of those that were asked are listed, and every switch may reach every other.
    Ethernet,
}

/// One switch and its cables.
#[derive(Debug, Default)]
pub struct PhysicalSwitch<'a> {
    /// On Ethernet, the chassis id if that is a MAC address, and else 0.
    pub guid: u64,
    /// The name that the switch reports.
    pub description: Cow<'a, str>,
    /// The other switch at the end of each cable, in rising order.
    pub links: Vec<usize>,
    /// The ports of hosts that are cabled to the switch.
    pub adapters: Vec<Adapter<'a>>,
}

/// One port of a host. On Ethernet it has only a description.
#[derive(Debug, Default)]
pub struct Adapter<'a> {
    /// `ibnetdiscover -p` does not give it.
    pub(crate) node_guid: Option<u64>,
    /// The port's GUID.
    pub(crate) port_guid: u64,
    /// The port's number on its adapter.
    pub port: u16,
    /// By convention the host's name and then the adapter's, as in `n01 mlx5_0`.
    pub description: Cow<'a, str>,
}

impl Medium {
    /// How the names start that are made up for switches.
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::InfiniBand => "ib",
            Self::Ethernet => "",
        }
    }
}
