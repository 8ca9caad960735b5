//! GPUs and NICs, and where they are attached.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::set::CpuSet;

/// Where a device is attached.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The PCI addresses from the host bridge down to the device itself.
    pub(crate) path: Vec<String>,
    /// The local CPUs, whether or not the job has them.
    pub cpus: CpuSet,
    /// The NUMA node of those CPUs, if they all have the same.
    pub numa: Option<u32>,
    /// Their package, likewise.
    pub(crate) package: Option<u32>,
}

impl Location {
    /// The PCI address, such as `0000:c1:00.1`.
    pub(crate) fn address(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// The PCI domain and bus, such as `0000:c1`, which the functions of one card share.
    pub(crate) fn bus(&self) -> &str {
        self.address().rsplit_once(':').map_or("", |(bus, _)| bus)
    }

    /// The PCI address without the function number.
    pub fn slot(&self) -> &str {
        self.address().rsplit_once('.').map_or("", |(slot, _)| slot)
    }

    /// The number of PCI bridges above both devices, including the host bridge.
    pub(crate) fn count_shared_bridges(&self, other: &Self) -> usize {
        self.path.iter().zip(&other.path).take_while(|(own, other)| own == other).count()
    }

    /// A sort key: the same package, then the same NUMA node, then the most shared bridges come first.
    pub(crate) fn distance_to(&self, other: &Self) -> impl Ord + Copy + use<> {
        let differ = |own: Option<u32>, other| own.is_none() || own != other;
        // A virtual machine may have all its devices below one host bridge, whatever their NUMA nodes.
        let shared_bridge_count = self.count_shared_bridges(other);
        (differ(self.package, other.package), differ(self.numa, other.numa), Reverse(shared_bridge_count))
    }
}

/// The maker of a GPU, which determines its runtime.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Vendor {
    Nvidia,
    Amd,
    Intel,
}

impl Vendor {
    /// The variable that lists the GPUs which a process sees.
    pub(crate) fn visibility_variable(self) -> &'static str {
        match self {
            Self::Nvidia => "CUDA_VISIBLE_DEVICES",
            Self::Amd => "ROCR_VISIBLE_DEVICES",
            Self::Intel => "ZE_AFFINITY_MASK",
        }
    }
}

/// What a runtime counts as one GPU: a card, or a partition or tile of one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gpu {
    /// The GPU's manufacturer.
    pub vendor: Vendor,
    /// Its index in the vendor's runtime.
    pub number: u32,
    /// The index of this partition or tile within its card.
    pub(crate) part: u32,
    pub(crate) tiles: Tiles,
    /// The GPU's position in the machine.
    pub location: Location,
}

/// The tiles of a card that a [`Gpu`] consists of under Level Zero's `COMPOSITE` hierarchy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Tiles {
    /// Any other hierarchy or runtime, in which a GPU has no sub-devices.
    Flat,
    All {
        count: u32,
    },
    One {
        index: u32,
    },
}

impl Gpu {
    /// The entry that selects it in the vendor's variable: `2`, or `2.1` for a sub-device.
    pub(crate) fn format_selector(&self) -> String {
        match self.tiles {
            Tiles::One { index } => format!("{}.{index}", self.number),
            Tiles::Flat | Tiles::All { .. } => self.number.to_string(),
        }
    }
}

/// A kind of network. The order breaks ties between otherwise equal networks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Fabric {
    Slingshot,
    Efa,
    OmniPath,
    InfiniBand,
    Roce,
}

/// One port on the fabric that the node's jobs communicate over.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Nic {
    pub(crate) fabric: Fabric,
    /// As users know it: `mlx5_0` or `hsn0`.
    pub name: String,
    /// As communication libraries know it: `mlx5_0:1` or `cxi0`.
    pub port: String,
    /// MPICH's index for it: its position by name among the fabric's active ports, excluded ones too.
    pub(crate) mpi_index: usize,
    /// Whether the link is active.
    pub is_up: bool,
    /// The NIC's position in the machine.
    pub location: Location,
}

impl Nic {
    /// Whether `name` is that of the device or of this port.
    pub fn has_name(&self, name: &str) -> bool {
        self.name == name || self.port == name
    }
}
