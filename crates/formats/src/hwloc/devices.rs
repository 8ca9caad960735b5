//! GPUs and NICs, from hwloc's PCI devices and the system's devices below them.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use topo_order_core::machine::{
    ACTIVE_PORT_STATE, Gpu, Location, Machine, PciId, Port, RdmaPort, Vendor, list_gpus,
};
use topo_order_core::text::quoted;

use super::objects::Object;

/// GPUs and ports together.
const MAX_DEVICE_COUNT: usize = 1024;
const ETHERNET_CLASS: u16 = 0x0200;

pub(crate) fn read(objects: &[Object], machine: &Machine) -> Result<(Vec<Gpu>, Vec<Port>)> {
    let functions = objects.iter().copied().filter(|object| object.kind() == "PCIDev");
    let (mut cards, mut ports, mut slingshot_count, mut gpu_count) = (Vec::new(), Vec::new(), 0, 0);
    for function in functions.sorted_by_key(|function| function.attribute("pci_busid")) {
        let id = parse_id(function)?;
        let parent = function.upwards().find(|above| !above.attribute("cpuset").is_empty());
        let cpus = parent.map(Object::cpus).transpose()?.unwrap_or_default();
        let locate = || machine.locate(path(function), &cpus);
        if let Some(mut card) = id.to_card(locate) {
            let order;
            (order, card.part_count) = in_the_runtime(function, card.vendor);
            gpu_count += card.part_count as usize;
            cards.push((order, card));
        } else if id.is_slingshot() {
            let port = format!("cxi{slingshot_count}");
            let name =
                function.children().next().map_or(port.as_str(), |child| child.attribute("name")).into();
            ports.push(Port::from_slingshot(name, port, true, parse_slot_gbits(function), locate()));
            slingshot_count += 1;
        } else {
            ports.extend(read_rdma_ports(function, id, &locate).take(MAX_DEVICE_COUNT + 1));
        }
        ensure!(
            gpu_count + ports.len() <= MAX_DEVICE_COUNT,
            "more than the limit of {MAX_DEVICE_COUNT} GPUs and NICs"
        );
    }
    cards.sort_by_key(|&(order, _)| order);
    Ok((list_gpus(&cards.into_iter().map(|(_, card)| card).collect_vec()), ports))
}

/// From `0302 [10de:2330] [10de:16c1] a1`.
fn parse_id(function: Object) -> Result<PciId> {
    let text = function.attribute("pci_type");
    let words = text.split([' ', '[', ':', ']']).filter(|word| !word.is_empty());
    let numbers = words.map_while(|word| u16::from_str_radix(word, 16).ok()).next_tuple();
    let (class, vendor, device) = numbers
        .with_context(|| format!("{}: {} is not a PCI device's type", function.line(), quoted(text)))?;
    Ok(PciId { class, vendor, device })
}

/// As in sysfs. A host bridge has no address, but the buses below it, as `0000:[c0-c1]`.
fn path(function: Object) -> Vec<String> {
    let steps = function.upwards().take_while(|above| matches!(above.kind(), "PCIDev" | "Bridge"));
    let name = |step: Object| match step.attribute("pci_busid") {
        "" => format!("pci{}", step.attribute("bridge_pci").split('-').next().unwrap_or("").replace('[', "")),
        address => address.to_owned(),
    };
    let mut path = steps.map(name).collect_vec();
    path.reverse();
    path
}

/// A card's index in its runtime's order, unless that is the order of addresses, and its GPUs.
fn in_the_runtime(card: Object, vendor: Vendor) -> (u32, u32) {
    let named = |prefix: &'static str| {
        card.children().filter_map(move |child| {
            let number =
                child.attribute("name").strip_prefix(prefix)?.rsplit('d').next()?.parse::<u32>().ok()?;
            Some((number, child))
        })
    };
    let (first, parts) = match vendor {
        Vendor::Nvidia => (None, 1),
        Vendor::Amd => {
            let numbers = |prefix| named(prefix).map(|(number, _)| number);
            (numbers("rsmi").min().or(numbers("opencl").min()), numbers("rsmi").count())
        }
        // A device is a card with its tiles below it, or under the flat hierarchy a tile.
        Vendor::Intel => (None, named("ze").map(|(_, device)| device.children().count().max(1)).sum()),
    };
    (first.unwrap_or(u32::MAX), parts.max(1) as u32)
}

/// The file has the speed of a card's slot, in GB/s, and not that of its cables.
fn parse_slot_gbits(function: Object) -> Option<u32> {
    let gbytes: f64 = function.attribute("pci_link_speed").parse().ok()?;
    Some((gbytes * 8.0) as u32).filter(|&gbits| gbits > 0)
}

fn read_rdma_ports<'a>(
    function: Object<'a>,
    id: PciId,
    locate: &'a impl Fn() -> Location,
) -> impl Iterator<Item = Port> {
    let gbits = parse_slot_gbits(function).unwrap_or(0);
    function.children().filter(|device| device.is_rdma()).flat_map(move |device| {
        let states = device
            .infos()
            .filter_map(|(name, state)| Some((name.strip_prefix("Port")?.strip_suffix("State")?, state)));
        let mut states = states.collect_vec();
        if states.is_empty() {
            states.push(("1", ACTIVE_PORT_STATE));
        }
        states.into_iter().map(move |(number, state)| {
            // Only InfiniBand gives a port a local id.
            let has_lid = device.info(&format!("Port{number}LID")).is_some_and(|lid| lid != "0x0");
            let (is_ethernet, is_up) = (id.class == ETHERNET_CLASS && !has_lid, state == ACTIVE_PORT_STATE);
            let port = RdmaPort { device_name: device.attribute("name"), number, is_ethernet, is_up };
            Port::from_rdma(port, id, gbits, locate())
        })
    })
}
