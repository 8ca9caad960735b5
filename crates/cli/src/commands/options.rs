//! Options that several subcommands share.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish};
use topo_order_core::hostlist::Hosts;
use topo_order_core::placement::Pattern;
use topo_order_core::slurm::{Allocation, Controller, Source};
use topo_order_core::topology::{Topology, sorted};
use topo_order_formats::AllFormats;
use topo_order_formats::topology::oci::Ssh;

#[derive(clap::Args)]
pub(crate) struct TopologyOptions {
    /// A topology file of any supported kind, `controller`, `flat` or `oci` [default: controller]
    #[arg(long, value_name = "SOURCE")]
    pub(crate) topology: Option<Source>,

    /// Which of several topologies to use [default: the partition's]
    #[arg(long, value_name = "NAME")]
    pub(crate) topology_name: Option<String>,

    /// The port for the source `oci`, which asks each host over ssh [default: ssh's own]
    #[arg(long, alias = "ssh_port", value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    ssh_port: Option<u16>,

    /// How long each host has to answer, for the source `oci`
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    ssh_timeout: u32,
}

/// Only the command knows this source, so that the plugin never starts ssh.
pub(crate) fn is_oci(source: &Source) -> bool {
    matches!(source, Source::File(path) if path == Path::new("oci"))
}

impl TopologyOptions {
    /// The topology for the nodes of a job.
    pub(crate) fn load(&self, allocation: Option<&Allocation>) -> Result<Topology> {
        self.load_for(allocation.map(|allocation| &allocation.hosts), allocation)
    }

    /// `hosts` are those that `oci` asks.
    pub(crate) fn load_for(
        &self,
        hosts: Option<&Hosts>,
        allocation: Option<&Allocation>,
    ) -> Result<Topology> {
        let source = self.topology.clone().unwrap_or_default();
        if is_oci(&source) {
            return self.oracles(hosts);
        }
        let partition = allocation.and_then(|allocation| allocation.partition.as_deref());
        source.load(&Controller::default(), &AllFormats, partition, self.topology_name.as_deref())
    }

    /// Oracle Cloud's topology over `hosts`, or else over all of Slurm's nodes.
    pub(crate) fn oracles(&self, hosts: Option<&Hosts>) -> Result<Topology> {
        let hosts = match hosts {
            Some(hosts) => sorted(hosts.iter()),
            None => {
                let nodes = Controller::default()
                    .instances()
                    .context("the source oci needs Slurm's list of nodes")?;
                nodes.iter().map(|node| &node.name).collect()
            }
        };
        Ok(self.survey(&hosts, &hosts)?.0)
    }

    /// Oracle Cloud's topology, and each host's own hostname. `logins` are the hosts as ssh gets them.
    pub(crate) fn survey(&self, hosts: &Hosts, logins: &Hosts) -> Result<(Topology, Hosts)> {
        let ssh = Ssh { port: self.ssh_port, timeout: Duration::from_secs(self.ssh_timeout.into()) };
        let bar = ProgressBar::new(hosts.len() as u64).with_finish(ProgressFinish::AndClear);
        ssh.survey(hosts, logins, || bar.inc(1))
    }
}

#[derive(clap::Args)]
pub(crate) struct PatternOption {
    #[arg(long, default_value = "ring", help = format!("The communication pattern: {}", Pattern::EXAMPLES))]
    pub(crate) pattern: String,
}
