//! Reads a machine from Linux's files. `root` is the directory that holds sys, proc and dev.

mod cores;
mod devices;
pub(super) mod files;

use std::path::Path;

use anyhow::Result;

use super::network::select_nics;
use super::node::Machine;

impl Machine {
    /// The whole machine, without the NICs in `excluded_nics`. Its GPUs are in the order of their addresses.
    pub fn from_sysfs(root: &Path, excluded_nics: &[String]) -> Result<Self> {
        let mut machine = Self::cores_from_sysfs(root)?;
        cores::mark_efficiency_cores(root, &mut machine)?;
        machine.gpus = devices::read_gpus(root, &machine);
        machine.nics = select_nics(&devices::read_ports(root, &machine), &machine.gpus, excluded_nics);
        Ok(machine)
    }

    /// Without the devices and the kinds of cores, which take hundreds of files on a large node.
    pub fn cores_from_sysfs(root: &Path) -> Result<Self> {
        Ok(Self::from_cores(cores::read(&root.join("sys/devices/system"))?))
    }
}
