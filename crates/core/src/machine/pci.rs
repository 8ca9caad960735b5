//! Classifies PCI functions as GPUs and network ports, for the sysfs reader and the XML reader.

use std::cmp::Reverse;

use itertools::Itertools;

use super::device::{Fabric, Gpu, Location, Nic, Tiles, Vendor};

const AMAZON: u16 = 0x1d0f;
const CONNECTX_7: (u16, u16) = (0x15b3, 0x1021);
const FABRIC_CONTROLLER_CLASS: u16 = 0x0208;
/// The state of an RDMA port that carries traffic.
pub const ACTIVE_PORT_STATE: &str = "4";

/// The ids in a PCI function's configuration space.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PciId {
    /// The PCI class and subclass.
    pub class: u16,
    /// The PCI vendor id.
    pub vendor: u16,
    /// The PCI device id.
    pub device: u16,
}

/// A GPU as it is plugged in.
pub struct Card {
    /// The card's manufacturer.
    pub vendor: Vendor,
    is_display: bool,
    /// How many GPUs its runtime makes of it.
    pub part_count: u32,
    location: Location,
}

/// A network port, which may or may not be on the fabric.
#[derive(Debug, Clone)]
pub struct Port {
    pub(super) nic: Nic,
    pub(super) id: PciId,
    /// The lower of the link's and the PCIe slot's speed, in Gb/s. 0 if both are unknown.
    pub(super) gbits: u32,
    /// The PCI address of a virtual function's parent, where the reader knows it.
    pub(super) physical_function: Option<String>,
}

/// One port of a device in /sys/class/infiniband.
pub struct RdmaPort<'a> {
    /// The RDMA device's name, such as `mlx5_0`.
    pub device_name: &'a str,
    /// The port's number on its device.
    pub number: &'a str,
    /// Whether the link layer is Ethernet.
    pub is_ethernet: bool,
    /// Whether the port is active.
    pub is_up: bool,
}

pub(super) fn is_gpu_class(class: u16) -> bool {
    matches!(class, 0x0300 | 0x0302 | 0x0380 | 0x1200)
}

impl PciId {
    /// `None` unless it is a GPU that programs compute on.
    pub fn to_card(self, locate: impl FnOnce() -> Location) -> Option<Card> {
        let vendor = match (self.vendor, self.class) {
            (0x10de, 0x0300 | 0x0302) => Vendor::Nvidia,
            // The ES1000 is a management display.
            (0x1002, class) if is_gpu_class(class) && self.device != 0x515e => Vendor::Amd,
            (0x8086, 0x0300 | 0x0380) => Vendor::Intel,
            _ => return None,
        };
        let location = locate();
        let is_integrated = vendor == Vendor::Intel && location.address() == "0000:00:02.0";
        (!is_integrated).then_some(Card { vendor, is_display: self.class == 0x0300, part_count: 1, location })
    }

    /// Whether it is a Cassini NIC of either generation.
    pub fn is_slingshot(self) -> bool {
        matches!((self.vendor, self.device), (0x17db, 0x0501) | (0x1590, 0x0371))
    }
}

/// The GPUs of the vendor that the node was built for, numbered in the order of `cards`.
pub fn list_gpus(cards: &[Card]) -> Vec<Gpu> {
    let cards_of = |vendor| cards.iter().filter(move |card| card.vendor == vendor);
    let weight = |&vendor: &Vendor| {
        (cards_of(vendor).filter(|card| !card.is_display).count(), cards_of(vendor).count(), Reverse(vendor))
    };
    let Some(vendor) = cards.iter().map(|card| card.vendor).unique().max_by_key(weight) else {
        return Vec::new();
    };
    let parts = cards_of(vendor).flat_map(|card| (0..card.part_count).map(move |part| (card, part)));
    let to_gpu = |((card, part), number): ((&Card, _), _)| Gpu {
        vendor,
        number,
        part,
        tiles: Tiles::Flat,
        location: card.location.clone(),
    };
    parts.zip(0..).map(to_gpu).collect()
}

impl Port {
    /// `gbits` is 0 if the speed is unknown.
    pub fn from_rdma(port: RdmaPort, id: PciId, gbits: u32, location: Location) -> Self {
        let RdmaPort { device_name, number, is_ethernet, is_up } = port;
        let fabric = match id {
            PciId { vendor: AMAZON, .. } => Fabric::Efa,
            PciId { class: FABRIC_CONTROLLER_CLASS, .. } => Fabric::OmniPath,
            _ if device_name.starts_with("hfi1_") => Fabric::OmniPath,
            _ if is_ethernet => Fabric::Roce,
            _ => Fabric::InfiniBand,
        };
        let port = if fabric == Fabric::Efa { device_name.into() } else { format!("{device_name}:{number}") };
        let nic = Nic { fabric, name: device_name.into(), port, mpi_index: 0, is_up, location };
        Self { nic, id, gbits, physical_function: None }
    }

    /// An HGX board manages its NVSwitches through a ConnectX-7 on two PCIe 4 lanes, which reaches no other node.
    pub(super) fn is_nvswitch_bridge(&self) -> bool {
        (self.id.vendor, self.id.device) == CONNECTX_7
            && self.nic.fabric == Fabric::InfiniBand
            && (1..=32).contains(&self.gbits)
    }

    /// `name` is the network interface, and `port` the device in /sys/class/cxi. Without `slot_gbits`,
    /// the speed is that of the first generation.
    pub fn from_slingshot(
        name: String,
        port: String,
        is_up: bool,
        slot_gbits: Option<u32>,
        location: Location,
    ) -> Self {
        let nic = Nic { fabric: Fabric::Slingshot, name, port, mpi_index: 0, is_up, location };
        Self { nic, id: PciId::default(), gbits: slot_gbits.unwrap_or(200), physical_function: None }
    }
}
