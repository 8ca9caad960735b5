//! Machines from hwloc's XML, as the files that Linux would show on them.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use itertools::Itertools;
use roxmltree::{Document, Node, ParsingOptions};
use topo_order_core::machine::{CpuSet, Machine};

use super::{Outcome, Scratch, public_data};

/// Two packages of two NUMA nodes of four cores, with CPU ids that alternate between the packages.
pub const INTERLEAVED: &str = "package:2 numa:2 l3:1 core:4 pu:2(indexes=package:core)";

const FILES: [(&str, &str); 5] = [
    ("Package", "topology/core_siblings_list"),
    ("Die", "topology/die_cpus_list"),
    ("L3Cache", "cache/index3/shared_cpu_list"),
    ("L2Cache", "cache/index2/shared_cpu_list"),
    ("Core", "topology/thread_siblings_list"),
];

/// A PCI device, and the name that the system gives it.
#[derive(Debug, Clone, Copy)]
pub enum Device {
    Nvidia,
    /// With its number in ROCm.
    Amd(u32),
    Intel,
    ManagementDisplay,
    InfiniBand(&'static str),
    DeadInfiniBand(&'static str),
    Ethernet(&'static str),
    Efa(&'static str),
    Slingshot(&'static str),
}

impl Device {
    fn xml(self, bus: usize) -> String {
        let rdma = |name, state| {
            format!(
                r#"<object type="OSDev" name="{name}" osdev_type="3"><info name="Port1State" value="{state}"/></object>"#
            )
        };
        let other = |name: &str| format!(r#"<object type="OSDev" name="{name}" osdev_type="1"/>"#);
        let (kind, below) = match self {
            Self::Nvidia => ("0302 [10de:2330]", String::new()),
            Self::Amd(number) => ("0380 [1002:7408]", other(&format!("rsmi{number}"))),
            Self::Intel => ("0380 [8086:0bd6]", String::new()),
            Self::ManagementDisplay => ("0300 [1a03:2000]", String::new()),
            Self::InfiniBand(name) => ("0207 [15b3:1021]", rdma(name, 4)),
            Self::DeadInfiniBand(name) => ("0207 [15b3:1021]", rdma(name, 1)),
            Self::Ethernet(name) => ("0200 [15b3:1015]", rdma(name, 4)),
            Self::Efa(name) => ("0200 [1d0f:efa1]", rdma(name, 4)),
            Self::Slingshot(name) => ("0200 [17db:0501]", other(name)),
        };
        format!(r#"<object type="PCIDev" pci_busid="0000:{bus:02x}:00.0" pci_type="{kind}">{below}</object>"#)
    }
}

pub struct Emulated {
    pub xml: String,
    /// The CPUs in hwloc's own logical order.
    pub order: Vec<u32>,
    pub cores: Vec<CpuSet>,
    pub numa_nodes: Vec<CpuSet>,
    /// It holds sys.
    pub root: Scratch,
}

impl Emulated {
    pub fn synthetic(description: &str) -> Self {
        let mut lstopo = Command::new("lstopo-no-graphics");
        Self::new(Outcome::of(lstopo.args(["--input", description, "--of", "xml"]), b"").ok())
    }

    /// Adds host bridges, in the order of their addresses, each with its NUMA node and its devices.
    pub fn with(self, bridges: &[(u32, &[Device])]) -> Self {
        let mut xml = self.xml;
        for (&(numa, devices), bus) in bridges.iter().zip((16..).step_by(16)) {
            let devices: String = devices.iter().zip(bus..).map(|(device, bus)| device.xml(bus)).collect();
            let buses = format!("0000:[{bus:02x}-{:02x}]", bus + 15);
            let at = xml.find(&format!(r#"<object type="NUMANode" os_index="{numa}""#)).unwrap();
            xml.insert_str(
                at,
                &format!("<object type=\"Bridge\" bridge_pci=\"{buses}\">{devices}</object>\n"),
            );
        }
        Self::new(xml)
    }

    /// With 96 CPUs in 8 NUMA nodes, with 384 CPUs, and with SMT4 and gaps in the ids.
    pub fn public() -> [Self; 3] {
        ["corona-epyc", "epyc-9654-2s", "lassen-power9"]
            .map(|name| Self::of_public(&format!("cpu-layout/{name}")))
    }

    pub fn of_public(name: &str) -> Self {
        let xml = fs::read_to_string(public_data(&format!("{name}.xml"))).unwrap();
        // The launchers' hwloc refuses the newer format, but can skip what is new in it.
        Self::new(xml.replace(r#"<topology version="3.0""#, r#"<topology version="2.0""#))
    }

    pub fn new(xml: String) -> Self {
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(&xml, options).unwrap();
        let objects = |kind| below(document.root(), kind);
        let root = Scratch::new();
        let write = |file: String, cpus: &CpuSet| {
            _ = root.write(&format!("sys/devices/system/{file}"), format!("{cpus}\n"))
        };
        for (kind, file) in FILES {
            for group in objects(kind).map(cpus) {
                group.iter().for_each(|cpu| write(format!("cpu/cpu{cpu}/{file}"), &group));
            }
        }
        let id = |object: Node| object.attribute("os_index").unwrap().parse::<u32>().unwrap();
        write("cpu/online".into(), &cpus(objects("Machine").next().unwrap()));
        write("node/online".into(), &objects("NUMANode").map(id).collect());
        // To Linux, a second memory beside the same CPUs has none.
        let numa_nodes = objects("NUMANode").unique_by(|&node| cpus(node)).collect_vec();
        numa_nodes.iter().for_each(|&node| write(format!("node/node{}/cpulist", id(node)), &cpus(node)));
        document
            .descendants()
            .filter(|node| node.has_tag_name("cpukind"))
            .for_each(|kind| write_cpu_kind(&root, kind));
        objects("PCIDev").for_each(|device| write_device(&root, device));
        let (order, cores) = (objects("PU").map(id).collect(), objects("Core").map(cpus).collect());
        Self { order, cores, numa_nodes: numa_nodes.into_iter().map(cpus).collect(), root, xml: xml.clone() }
    }

    pub fn all(&self) -> CpuSet {
        self.order.iter().copied().collect()
    }

    pub fn read(&self, reachable: &CpuSet, allowed: &CpuSet) -> Machine {
        let mut machine = self.machine();
        machine.enter_cgroup(reachable);
        machine.confine(allowed);
        machine
    }

    /// As a process with no variables sees it.
    pub fn machine(&self) -> Machine {
        let mut machine = Machine::from_sysfs(&self.root.path(""), &[]).unwrap();
        machine.gpus = machine.visible_gpus(&self.root.path(""), &|_| None).unwrap();
        machine
    }
}

fn below<'a>(top: Node<'a, 'a>, kind: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    top.descendants().filter(move |node| node.has_tag_name("object") && node.attribute("type") == Some(kind))
}

fn find_info<'a>(object: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    object.children().find(|info| info.attribute("name") == Some(name))?.attribute("value")
}

fn write_cpu_kind(root: &Scratch, kind: Node) {
    let (file, value) = match (find_info(kind, "CoreType"), find_info(kind, "LinuxCapacity")) {
        (Some("IntelAtom"), _) => {
            root.write("sys/devices/cpu_atom/cpus", cpus(kind).to_string());
            return;
        }
        // Those of a Ryzen AI 9 HX 370.
        (Some("AMDEfficiency"), _) => ("cpufreq/cpuinfo_max_freq", "3300000"),
        (Some("AMDPerformance"), _) => ("cpufreq/cpuinfo_max_freq", "5100000"),
        (_, capacity) => ("cpu_capacity", capacity.unwrap_or("1024")),
    };
    cpus(kind)
        .iter()
        .for_each(|cpu| _ = root.write(&format!("sys/devices/system/cpu/cpu{cpu}/{file}"), value));
}

fn write_device(root: &Scratch, device: Node) {
    let address = device.attribute("pci_busid").unwrap();
    let step = |above: Node| match (above.attribute("pci_busid"), above.attribute("bridge_pci")) {
        (Some(address), _) => Some(address.to_owned()),
        (None, buses) => buses.map(|buses| format!("pci{}{}", &buses[..5], &buses[6..8])),
    };
    let directory =
        format!("sys/devices/{}", device.ancestors().map_while(step).collect_vec().iter().rev().join("/"));
    let link = |name: String| {
        fs::create_dir_all(root.path(&name).parent().unwrap()).unwrap();
        symlink(root.path(&directory), root.path(&name)).unwrap();
    };
    let kind = device.attribute("pci_type").unwrap();
    let (class, vendor) = (&kind[..4], &kind[6..10]);
    let local = cpus(device.ancestors().find(|above| above.has_attribute("cpuset")).unwrap());
    root.write(&format!("{directory}/class"), format!("0x{class}00\n"))
        .write(&format!("{directory}/vendor"), format!("0x{vendor}\n"))
        .write(&format!("{directory}/device"), format!("0x{}\n", &kind[11..15]))
        .write(&format!("{directory}/local_cpulist"), format!("{local}\n"));
    link(format!("sys/bus/pci/devices/{address}"));
    if let Some(gbytes) = device.attribute("pci_link_speed") {
        let lane_count = gbytes.parse::<f64>().unwrap() * 8.0 / (8.0 * 128.0 / 130.0);
        root.write(&format!("{directory}/current_link_speed"), "8.0 GT/s PCIe\n")
            .write(&format!("{directory}/current_link_width"), format!("{}\n", lane_count.round()));
    }

    for child in below(device, "OSDev") {
        let name = child.attribute("name").unwrap();
        if let Some(number) = name.strip_prefix("rsmi") {
            let hex = |at: usize, length: usize| u32::from_str_radix(&address[at..at + length], 16).unwrap();
            let is_partition =
                |other: &Node| other.attribute("name").is_some_and(|name| name.starts_with("rsmi"));
            let partition = child.prev_siblings().filter(is_partition).count() as u32 - 1;
            let (number, location) =
                (number.parse::<u32>().unwrap(), hex(5, 2) << 8 | hex(8, 2) << 3 | partition);
            let properties = format!(
                "simd_count 440\nlocation_id {location}\ndomain {}\ndrm_render_minor 128\n",
                hex(0, 4)
            );
            root.write(&format!("sys/class/kfd/kfd/topology/nodes/{}/properties", number + 4), properties);
        } else if name.starts_with("ze") && !child.children().any(|tile| tile.has_tag_name("object")) {
            root.write(&format!("{directory}/tile{}/id", &name[2..]), "");
        } else if vendor == "17db" {
            root.write(&format!("{directory}/net/{name}/operstate"), "up\n");
            link(format!("sys/class/cxi/cxi{}/device", &name[3..]));
        } else if child.attribute("osdev_type") == Some("3") {
            let get_state =
                |number| find_info(child, &format!("Port{number}State")).or((number == 1).then_some("4"));
            let gbytes: f64 = device.attribute("pci_link_speed").unwrap_or("0").parse().unwrap();
            for (number, state) in (1..).map_while(|number| Some((number, get_state(number)?))) {
                let port = format!("sys/class/infiniband/{name}/ports/{number}");
                let link_layer = if class == "0200" { "Ethernet\n" } else { "InfiniBand\n" };
                root.write(&format!("{port}/state"), format!("{state}: NAME\n"))
                    .write(&format!("{port}/rate"), format!("{} Gb/sec\n", gbytes * 8.0))
                    .write(&format!("{port}/link_layer"), link_layer);
            }
            link(format!("sys/class/infiniband/{name}/device"));
        }
    }
}

/// hwloc writes words of 32 bits, the highest first, and leaves out those that are 0.
fn cpus(object: Node) -> CpuSet {
    let words = object.attribute("cpuset").unwrap().rsplit(',');
    let words = words.map(|word| u32::from_str_radix(word.trim_start_matches("0x"), 16).unwrap_or(0));
    let bits = words.flat_map(|word| (0..32).map(move |bit| word >> bit & 1));
    bits.positions(|bit| bit == 1).map(|cpu| cpu as u32).collect()
}
