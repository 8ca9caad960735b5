//! One node's hardware: cores, caches, NUMA nodes, GPUs and NICs, and how near they are to each other.
//!
//! [`Machine::from_sysfs`] reads it. A reader of another format builds the same [`Machine`] from
//! [`Core`]s, [`Card`]s and [`Port`]s.

mod affinity;
mod device;
mod level_zero;
mod network;
mod node;
mod pci;
mod runtime;
mod set;
mod share;
mod sysfs;

pub(crate) use device::{Fabric, Tiles};
pub use device::{Gpu, Location, Nic, Vendor};
pub(crate) use level_zero::HIERARCHY_VARIABLE;
pub use network::select_nics;
pub use node::{Core, Machine};
pub use pci::{ACTIVE_PORT_STATE, Card, PciId, Port, RdmaPort, list_gpus};
pub use set::CpuSet;
pub use share::deal_evenly;
