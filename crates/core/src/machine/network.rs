//! Selects the ports that a node's jobs communicate over, by their speed and their distance to the GPUs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::device::{Fabric, Gpu, Nic};
use super::pci::Port;
use crate::sorting::OrderedByKey;

/// If every active port is slower, they may all be for management, beside a fabric that is down.
const MIN_FABRIC_GBITS: u32 = 100;

/// The ports of one kind and one speed.
struct Network<'a> {
    fabric: Fabric,
    gbits: u32,
    ports: Vec<&'a Port>,
}

/// The ports of the node's fabric, in the order of their PCI addresses. `gpus` are all of the node's, and
/// `excluded_names` are devices or ports that take no part in the selection.
pub fn select_nics(ports: &[Port], gpus: &[Gpu], excluded_names: &[String]) -> Vec<Nic> {
    let is_eligible = |port: &&Port| {
        !is_alias(port, ports)
            && !port.is_nvswitch_bridge()
            && !excluded_names.iter().any(|name| port.nic.has_name(name))
    };
    let eligible = ports.iter().filter(is_eligible).collect_vec();
    let Some((fabric, gbits)) = select_network(&eligible, gpus) else { return Vec::new() };
    let is_similar =
        |port: &Port| port.gbits == 0 || gbits == 0 || 2 * port.gbits.min(gbits) > port.gbits.max(gbits);
    let (mut members, others): (Vec<_>, Vec<_>) =
        eligible.into_iter().filter(|port| port.nic.fabric == fabric).partition(|port| is_similar(port));
    // A GPU keeps its own NIC if that link has trained at half the speed.
    let is_nearest_to = |gpu: &Gpu, port: &Port| {
        let get_distance = |port: &Port| gpu.location.distance_to(&port.nic.location);
        shares_bridge(gpu, port) && members.iter().all(|member| get_distance(port) < get_distance(member))
    };
    let is_needed = |port: &&Port| 2 * port.gbits >= gbits && gpus.iter().any(|gpu| is_nearest_to(gpu, port));
    members.extend(others.into_iter().filter(is_needed).collect_vec());

    let to_nic = |Port { nic, .. }: &Port| {
        let is_before = |other: &&Nic| other.fabric == fabric && other.is_up && other.port < nic.port;
        Nic { mpi_index: ports.iter().map(|port| &port.nic).filter(is_before).count(), ..nic.clone() }
    };
    members
        .into_iter()
        .map(to_nic)
        .ordered_by_key(|nic| (nic.location.address().to_owned(), nic.port.clone()))
        .collect()
}

fn shares_bridge(gpu: &Gpu, port: &Port) -> bool {
    gpu.location.count_shared_bridges(&port.nic.location) > 0
}

/// Whether `port` only gives another name to the link of one of `ports`.
fn is_alias(port: &Port, ports: &[Port]) -> bool {
    // A function's own device precedes its scalable functions and its subnet management interface.
    fn creation_order(Port { nic, .. }: &Port) -> impl Ord {
        (nic.name.starts_with("smi"), nic.name.len(), &nic.name)
    }
    let location = &port.nic.location;
    let first_function = format!("{}:00.0", location.bus());
    let is_parent = |other: &Port| match other.nic.location.address() {
        address if address == location.address() => creation_order(other) < creation_order(port),
        address if Some(address) == port.physical_function.as_deref() => true,
        // hwloc does not mark virtual functions, but they have another device id than their card.
        address => {
            address == first_function
                && other.id.vendor == port.id.vendor
                && other.id.device != port.id.device
        }
    };
    ports.iter().any(is_parent)
}

/// The kind and the speed of the fabric.
fn select_network(ports: &[&Port], gpus: &[Gpu]) -> Option<(Fabric, u32)> {
    let has_fast_port = ports.iter().any(|port| port.nic.is_up && port.gbits >= MIN_FABRIC_GBITS);
    let has_active_port = ports.iter().any(|port| port.nic.is_up);
    let may_be_failed_fabric = |port: &Port| {
        let is_beside_gpu = gpus.iter().any(|gpu| shares_bridge(gpu, port));
        // Many nodes have Ethernet ports that were never cabled.
        !has_fast_port && (port.nic.fabric != Fabric::Roce || is_beside_gpu || !has_active_port)
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &port in ports.iter().filter(|port| port.nic.is_up || may_be_failed_fabric(port)) {
        groups.entry((port.nic.fabric, port.gbits)).or_default().push(port);
    }
    let networks = groups.into_iter().map(|((fabric, gbits), ports)| Network { fabric, gbits, ports });
    let best = networks
        .max_by_key(|network| (network.compute_score(gpus), network.gbits, Reverse(network.fabric)))?;
    // The speed of a port that is down must not disqualify the active ports of its own kind.
    let active = ports.iter().filter(|port| port.nic.is_up && port.nic.fabric == best.fabric);
    let max_active_gbits = active.map(|port| port.gbits).max().unwrap_or(best.gbits);
    Some((best.fabric, best.gbits.min(max_active_gbits)))
}

impl Network<'_> {
    /// The total speed of at most one card for each GPU. A card that shares a bridge with a GPU counts
    /// twice, unless it is slow enough to be for management. Having several of those breaks a tie.
    fn compute_score(&self, gpus: &[Gpu]) -> (u64, bool) {
        // A virtual function has no link speed in hwloc's files.
        let fabric_gbits = if self.gbits == 0 { MIN_FABRIC_GBITS } else { self.gbits };
        let is_near = |port: &&&Port| {
            fabric_gbits >= MIN_FABRIC_GBITS && gpus.iter().any(|gpu| shares_bridge(gpu, port))
        };
        // The ports of a card share its PCIe link.
        let cards = self.ports.iter().copied().unique_by(|port| port.nic.location.slot()).collect_vec();
        let card_count = cards.len().min(gpus.len().max(1));
        let near_count = cards.iter().filter(is_near).count().min(card_count);
        let far_gbits = (card_count - near_count) as u64 * u64::from(self.gbits);
        (2 * near_count as u64 * u64::from(fabric_gbits) + far_gbits, near_count > 1)
    }
}

#[cfg(test)]
mod tests {
    use super::super::device::Location;
    use super::super::pci::{PciId, RdmaPort, list_gpus};
    use super::*;

    fn locate(bridge: u32, address: String) -> Location {
        Location {
            path: vec![format!("pci{bridge}"), address],
            numa: Some(0),
            package: Some(0),
            ..Location::default()
        }
    }

    /// Each port is `NAME:GBITS:BRIDGE`, on a card of its own. A name with `eth` is RoCE, one with
    /// `down` is down, and one with `cx7` is a ConnectX-7. GPU i is below bridge i.
    fn select_names(gpu_count: u32, ports: &str, excluded_names: &[&str]) -> String {
        let gpu_id = PciId { class: 0x0302, vendor: 0x10de, device: 0 };
        let cards =
            (0..gpu_count).filter_map(|gpu| gpu_id.to_card(|| locate(gpu, format!("0001:0{gpu}:00.0"))));
        let parse_port = |(bus, text): (usize, &str)| {
            let (name, gbits, bridge) = text.split(':').collect_tuple().unwrap();
            let (is_ethernet, is_up) = (name.contains("eth"), !name.contains("down"));
            let location = locate(bridge.parse().unwrap(), format!("0000:{bus:02x}:00.0"));
            let port = RdmaPort { device_name: name, number: "1", is_ethernet, is_up };
            let id = if name.contains("cx7") {
                PciId { class: 0x0207, vendor: 0x15b3, device: 0x1021 }
            } else {
                PciId::default()
            };
            Port::from_rdma(port, id, gbits.parse().unwrap(), location)
        };
        let ports = ports.split(' ').enumerate().map(parse_port).collect_vec();
        let excluded_names = excluded_names.iter().map(|&name| name.into()).collect_vec();
        let nics = select_nics(&ports, &list_gpus(&cards.collect_vec()), &excluded_names);
        nics.iter().filter(|nic| nic.is_up).map(|nic| &nic.name).join(" ")
    }

    #[test]
    fn fabric_is_selected_by_speed_and_distance() {
        for (gpu_count, ports, expected) in [
            // A storage card, as fast as the GPUs' NICs or faster.
            (2, "ib:400:9 eth0:400:0 eth1:400:1", "eth0 eth1"),
            (2, "ib:400:9 eth0:100:0 eth1:100:1", "eth0 eth1"),
            (2, "eth:400:9 ib0:200:0 ib1:200:1", "ib0 ib1"),
            (2, "storage:400:9 ib0:200:0 ib1:200:1", "ib0 ib1"),
            // The same where no NIC shares a bridge with a GPU, or only half of them do.
            (4, "ib:400:9 eth0:200:5 eth1:200:6 eth2:200:7 eth3:200:8", "eth0 eth1 eth2 eth3"),
            (3, "ib0:400:8 ib1:400:9 eth0:400:5 eth1:400:6 eth2:400:7", "eth0 eth1 eth2"),
            (4, "ib:400:9 eth0:200:0 eth1:200:2", "eth0 eth1"),
            (4, "ib:200:9 eth0:100:7 eth1:100:8", "ib"),
            // A link at half its speed, unlike a storage card beside a GPU that has its own NIC.
            (3, "ib0:400:0 ib1:200:1 ib2:400:2 storage:200:2", "ib0 ib1 ib2"),
            // Virtual functions of unknown speed.
            (2, "ib:56:9 eth0:0:0 eth1:0:1", "eth0 eth1"),
            // A management port that happens to be beside a GPU.
            (1, "eth:25:0 ib:200:9", "ib"),
            (4, "eth:100:0 ib:200:9", "ib"),
            (2, "eth0:25:0 eth1:25:1 ib:100:9", "ib"),
            (1, "eth0:25:0 eth1:400:9", "eth1"),
            (0, "ib:100:8 eth:400:9", "eth"),
            (0, "eth0:100:7 eth1:100:8 ib:100:9", "ib"),
        ] {
            assert_eq!(select_names(gpu_count, ports, &[]), expected, "{ports}");
        }
    }

    #[test]
    fn management_ports_do_not_replace_a_fabric_that_is_down() {
        for (gpu_count, ports, expected) in [
            (0, "eth:25:8 ibdown:252:9", ""),
            (2, "ib:31:9 ethdown0:504:0 ethdown1:504:1", ""),
            (0, "eth:100:8 ibdown:504:9", "eth"),
            (0, "ib:56:8 ethdown:126:9", "ib"),
            (0, "ib:56:8 ibdown:126:9", "ib"),
        ] {
            assert_eq!(select_names(gpu_count, ports, &[]), expected, "{ports}");
        }
    }

    #[test]
    fn nvswitch_bridge_is_never_selected() {
        assert_eq!(select_names(2, "cx7:31:9", &[]), "");
        assert_eq!(select_names(2, "cx7:31:9 eth:25:8", &[]), "eth");
        assert_eq!(select_names(2, "cx7:100:9 eth:25:8", &[]), "cx7");
    }

    #[test]
    fn excluded_ports_take_no_part_in_the_selection() {
        let ports = "eth:100:9 ib0:400:0 ib1:400:1";
        assert_eq!(select_names(2, ports, &["ib0:1"]), "ib1");
        assert_eq!(select_names(2, ports, &["ib0", "ib1"]), "eth");
        assert_eq!(select_names(2, ports, &["ib"]), "ib0 ib1");
    }
}
