//! Hosts in the order of their racks, and the files of Oracle Cloud's node_ordering_by_rack.py.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use topo_order_core::hostlist::Hosts;
use topo_order_core::launch::files::write_switch_list;
use topo_order_core::text;
use topo_order_core::topology::{Start, Topology, Tree};

pub(crate) struct Racks<'a>(Vec<Host<'a>>);

struct Host<'a> {
    name: &'a str,
    system_name: &'a str,
    switch: Option<String>,
}

impl<'a> Racks<'a> {
    /// `given` has each host as the user wrote it, and `system_names` its own hostname. No host may repeat.
    pub(crate) fn new(topology: &Topology, hosts: &Hosts, given: &'a Hosts, system_names: &'a Hosts) -> Self {
        let tree = Tree::new(topology, hosts, Start::FullestBranch);
        let mut racks = IndexMap::<_, Vec<usize>>::new();
        tree.walk().iter().for_each(|&node| racks.entry(tree.switch_of(node)).or_default().push(node));
        let host = |node| Host {
            name: &given[node],
            system_name: &system_names[node],
            switch: tree.switch_of(node).map(str::to_owned),
        };
        Self(racks.into_values().flatten().map(host).collect())
    }

    /// The hosts that the topology lacks. They form one rack.
    pub(crate) fn unknown(&self) -> Hosts {
        self.0.iter().filter(|host| host.switch.is_none()).map(|host| host.name).collect()
    }

    pub(crate) fn write_listing(&self, out: &mut dyn Write) -> io::Result<()> {
        for (rack, number) in self.0.chunk_by(|one, other| one.switch == other.switch).zip(1..) {
            writeln!(out, "# rack {number}")?;
            rack.iter().try_for_each(|host| writeln!(out, "{}", host.name))?;
        }
        Ok(())
    }

    pub(crate) fn write_files(&self, folder: &Path, gpus: u32) -> Result<()> {
        let names = || self.0.iter().map(|host| host.name);
        let system_names = || self.0.iter().map(|host| host.system_name);
        let write_names = |file: &str, names: &mut dyn Iterator<Item = &str>| {
            text::write(&folder.join(file), |out| names.map(|name| writeln!(out, "{name}")).try_collect())
        };
        write_names("ordered_hostfile", &mut names())?;
        write_names("ordered_hostfile_system_name", &mut system_names())?;
        let write_ranks = |file: &str, names: &mut dyn Iterator<Item = &str>| {
            let slots = names.cartesian_product(0..gpus).enumerate();
            text::write(&folder.join(file), |out| {
                slots
                    .map(|(rank, (name, slot))| writeln!(out, "rank {rank}={name} slot={slot}"))
                    .try_collect()
            })
        };
        let mut for_each_gpu = system_names().flat_map(|name| std::iter::repeat_n(name, gpus as usize));
        write_names("ordered_hostfile_system_name_srun", &mut for_each_gpu)?;
        write_ranks("ordered_rankfile", &mut names())?;
        write_ranks("rankfile_system_name", &mut system_names())?;
        text::write(&folder.join("ordered_hostlist"), |out| write!(out, "{}", names().format(",")))?;
        text::write(&folder.join("node_switch_list"), |out| {
            write_switch_list(self.0.iter().map(|host| (host.name, host.switch.as_deref())), out)
        })
    }
}
