//! The objects of hwloc's tree, and their attributes.

use anyhow::{Context, Result, anyhow, ensure};
use roxmltree::Node;
use topo_order_core::machine::CpuSet;
use topo_order_core::text::quoted;

/// Real machines have fewer than 30.
const MOST_LEVELS: usize = 64;
/// The most that Linux can be built for.
const MOST_CPUS: usize = 8192;
/// An `osdev_type` is a number up to hwloc 2, and a mask of bits from hwloc 3.
const OPEN_FABRICS: u64 = 3;
const OPEN_FABRICS_BIT: u64 = 1 << 5;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Object<'a>(Node<'a, 'a>);

/// In the order of the file, which is hwloc's logical order.
pub(crate) fn all<'a>(topology: Node<'a, 'a>) -> Result<Vec<Object<'a>>> {
    let objects: Vec<_> =
        topology.descendants().filter(|node| node.has_tag_name("object")).map(Object).collect();
    match objects.iter().find(|object| object.0.ancestors().nth(MOST_LEVELS).is_some()) {
        Some(deep) => Err(anyhow!("nested more than {MOST_LEVELS} levels deep").context(deep.line())),
        None => Ok(objects),
    }
}

/// The sets of alike CPUs, which stand beside the tree.
pub(crate) fn list_cpu_kinds<'a>(topology: Node<'a, 'a>) -> impl Iterator<Item = Object<'a>> {
    topology.children().filter(|node| node.has_tag_name("cpukind")).map(Object)
}

impl<'a> Object<'a> {
    /// Empty if it is missing.
    pub(crate) fn attribute(self, name: &str) -> &'a str {
        self.0.attribute(name).unwrap_or_default()
    }

    /// By its name in hwloc 2.
    pub(crate) fn kind(self) -> &'a str {
        match self.attribute("type") {
            "Socket" => "Package",
            "Cache" if self.attribute("depth") == "3" => "L3Cache",
            kind => kind,
        }
    }

    /// Itself, its parent, and so on.
    pub(crate) fn upwards(self) -> impl Iterator<Item = Self> {
        self.0.ancestors().map(Self)
    }

    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.0.children().filter(|node| node.has_tag_name("object")).map(Self)
    }

    /// Its names and values beyond the attributes.
    pub(crate) fn infos(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let infos = self.0.children().filter(|node| node.has_tag_name("info")).map(Self);
        infos.map(|info| (info.attribute("name"), info.attribute("value")))
    }

    pub(crate) fn info(self, name: &str) -> Option<&'a str> {
        self.infos().find_map(|(key, value)| (key == name).then_some(value))
    }

    /// The system's id of a CPU or a NUMA node.
    pub(crate) fn id(self) -> Result<u32> {
        let id = self.attribute("os_index");
        let number = id.parse().ok().filter(|&id| (id as usize) < MOST_CPUS);
        number.with_context(|| format!("{}: {} is not an id below {MOST_CPUS}", self.line(), quoted(id)))
    }

    /// Whether it is a device in /sys/class/infiniband.
    pub(crate) fn is_rdma(self) -> bool {
        let version = Self(self.0.document().root_element()).attribute("version");
        let major: u32 = version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(1);
        let kind: u64 = self.attribute("osdev_type").parse().unwrap_or(0);
        let is_open_fabrics = match major {
            // These give Bull's BXI the same type, though it has no verbs.
            ..=2 => kind == OPEN_FABRICS && self.attribute("subtype") != "BXI",
            _ => kind & OPEN_FABRICS_BIT != 0,
        };
        is_open_fabrics || self.infos().any(|(name, _)| name == "NodeGUID")
    }

    pub(crate) fn cpus(self) -> Result<CpuSet> {
        self.mask("cpuset")
    }

    /// The CPUs of a mask that narrows the machine. `None` if it is missing or has no end.
    pub(crate) fn limit(self, name: &str) -> Result<Option<CpuSet>> {
        (!matches!(self.attribute(name), "" | "0xf...f")).then(|| self.mask(name)).transpose()
    }

    /// hwloc writes words of 32 bits, the highest first, and may leave out those that are 0.
    fn mask(self, name: &str) -> Result<CpuSet> {
        let read = |mask: &str| {
            ensure!(mask.split(',').count() <= MOST_CPUS / 32, "more than the limit of {MOST_CPUS} CPUs");
            let mut cpus = Vec::new();
            for (word, first) in mask.rsplit(',').zip((0..).step_by(32)).filter(|(word, _)| !word.is_empty())
            {
                let bits = u32::from_str_radix(word.trim_start_matches("0x"), 16);
                let bits = bits.ok().with_context(|| format!("{} is not a mask of CPUs", quoted(mask)))?;
                cpus.extend((0..32).filter(|bit| bits >> bit & 1 == 1).map(|bit| first + bit));
            }
            Ok(cpus.into_iter().collect())
        };
        read(self.attribute(name)).with_context(|| self.line())
    }

    pub(crate) fn line(self) -> String {
        format!("line {}", self.0.document().text_pos_at(self.0.range().start).row)
    }
}
