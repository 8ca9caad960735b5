//! GPUs and network ports, from /sys/bus/pci and /sys/class.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::files::{list_directory, read_cpu_set, read_text};
use crate::machine::device::{Gpu, Location, Vendor};
use crate::machine::node::Machine;
use crate::machine::pci::{self, PciId, Port, RdmaPort};

pub(super) fn read_gpus(root: &Path, machine: &Machine) -> Vec<Gpu> {
    let devices = root.join("sys/bus/pci/devices");
    let read_card = |address: &String| {
        let device = devices.join(address);
        pci::is_gpu_class(read_class(&device)).then_some(())?;
        let mut card = read_id(&device).to_card(|| locate(&device, machine))?;
        if card.vendor == Vendor::Intel {
            card.part_count = count_tiles(&device);
        }
        Some(card)
    };
    pci::list_gpus(&list_directory(&devices).iter().filter_map(read_card).collect_vec())
}

pub(super) fn read_ports(root: &Path, machine: &Machine) -> Vec<Port> {
    let (rdma, cxi) = (root.join("sys/class/infiniband"), root.join("sys/class/cxi"));
    let rdma_ports =
        list_directory(&rdma).into_iter().flat_map(|name| read_rdma_ports(&rdma.join(&name), &name, machine));
    let cxi_ports =
        list_directory(&cxi).into_iter().map(|name| read_cxi_port(&cxi.join(&name), name, machine));
    // Devices that are only software have no PCI address.
    rdma_ports.chain(cxi_ports).filter(|port| !port.nic.location.path.is_empty()).collect()
}

fn read_rdma_ports(directory: &Path, device_name: &str, machine: &Machine) -> Vec<Port> {
    let device = directory.join("device");
    let (id, location, slot_gbits) = (read_id(&device), locate(&device, machine), read_slot_gbits(&device));
    let parent = fs::read_link(device.join("physfn")).ok();
    let physical_function = parent.and_then(|parent| Some(parent.file_name()?.to_str()?.to_owned()));
    let read_port = |number: &String| {
        let read = |name| read_text(directory.join("ports").join(number).join(name));
        // The files read `4: ACTIVE` and `200 Gb/sec (4X HDR)`. The rate of a port that is down is arbitrary.
        let is_up = read("state").split(':').next() == Some(pci::ACTIVE_PORT_STATE);
        let link_gbits = parse_leading_number(&read("rate")).filter(|_| is_up).map(|gbits| gbits as u32);
        let gbits = link_gbits.into_iter().chain(slot_gbits).min().unwrap_or(0);
        let port = RdmaPort { device_name, number, is_ethernet: read("link_layer") == "Ethernet", is_up };
        Port {
            physical_function: physical_function.clone(),
            ..Port::from_rdma(port, id, gbits, location.clone())
        }
    };
    list_directory(directory.join("ports")).iter().map(read_port).collect()
}

fn read_cxi_port(directory: &Path, port: String, machine: &Machine) -> Port {
    let device = directory.join("device");
    let name = list_directory(device.join("net")).into_iter().next().unwrap_or_else(|| port.clone());
    let is_up = read_text(device.join("net").join(&name).join("operstate")) != "down";
    Port::from_slingshot(name, port, is_up, read_slot_gbits(&device), locate(&device, machine))
}

/// From `16.0 GT/s PCIe` and the lane count. Since PCIe 3, 128 of 130 bits are data.
fn read_slot_gbits(device: &Path) -> Option<u32> {
    let read = |name| parse_leading_number(&read_text(device.join(name)));
    let (lane_rate, lane_count) = (read("current_link_speed")?, read("current_link_width")?);
    Some((lane_rate * lane_count * if lane_rate < 8.0 { 0.8 } else { 128.0 / 130.0 }) as u32)
}

fn parse_leading_number(text: &str) -> Option<f64> {
    text.split(' ').next()?.parse().ok().filter(|&number| number > 0.0)
}

/// The xe driver has a directory for each tile in the device's own, and i915 in its card's.
fn count_tiles(device: &Path) -> u32 {
    let count = |directory: &Path, prefix| {
        list_directory(directory).iter().filter(|name| name.starts_with(prefix)).count()
    };
    let drm = device.join("drm");
    let i915_count = list_directory(&drm).iter().map(|card| count(&drm.join(card).join("gt"), "gt")).sum();
    count(device, "tile").max(i915_count).max(1) as u32
}

/// The real path of a device's directory is like /sys/devices/pci0000:c0/0000:c0:01.1/0000:c1:00.0.
fn locate(device: &Path, machine: &Machine) -> Location {
    let real_path = fs::canonicalize(device).unwrap_or_default();
    let components = real_path.iter().filter_map(|component| component.to_str());
    let is_address = |name: &str| name.matches(':').count() == 2 && name.contains('.');
    let is_host_bridge = |name: &str| name.starts_with("pci") && name.contains(':');
    let path =
        components.filter(|name| is_host_bridge(name) || is_address(name)).map(str::to_owned).collect();
    machine.locate(path, &read_cpu_set(device.join("local_cpulist")).unwrap_or_default())
}

fn read_id(device: &Path) -> PciId {
    let [vendor, device_id] = ["vendor", "device"].map(|name| read_hex(device, name) as u16);
    PciId { class: read_class(device), vendor, device: device_id }
}

fn read_class(device: &Path) -> u16 {
    (read_hex(device, "class") >> 8) as u16
}

fn read_hex(device: &Path, name: &str) -> u32 {
    u32::from_str_radix(read_text(device.join(name)).trim_start_matches("0x"), 16).unwrap_or(0)
}
