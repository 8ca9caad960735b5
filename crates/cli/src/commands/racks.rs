//! `topo-order racks`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use topo_order_core::hostlist::Hosts;
use topo_order_core::limits;
use topo_order_core::slurm::{Allocation, process_environment};
use topo_order_formats::hostfile::Hostfile;
use topo_order_formats::topology::parse_topology;

use super::options::{TopologyOptions, is_oci};
use crate::racks::Racks;

/// Order hosts by rack, and write the files of Oracle Cloud's node_ordering_by_rack.py into this directory
///
/// Without Slurm, `--topology oci` reads each host's instance metadata over ssh.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The hosts, one a line
    #[arg(
        long = "input_file",
        alias = "input-file",
        value_name = "FILE",
        required_unless_present = "selftest"
    )]
    input_file: Option<PathBuf>,

    #[command(flatten)]
    topology: TopologyOptions,

    /// The ranks on each host
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u32).range(1..))]
    gpus: u32,

    /// The same as `--topology oci`
    #[arg(long, conflicts_with = "topology")]
    imds: bool,

    /// Order a built-in example, and exit with 1 if the order is wrong
    #[arg(long)]
    selftest: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let Some(input_file) = self.input_file.as_ref().filter(|_| !self.selftest) else { return selftest() };
        let Hostfile { hosts, logins, .. } = Hostfile::read(input_file)?;
        let (ranks, limit) = (hosts.len() as u64 * u64::from(self.gpus), limits::RANKS as u64);
        ensure!(
            ranks <= limit,
            "{} hosts with {} GPUs each give {ranks} ranks, more than the limit of {limit}",
            hosts.len(),
            self.gpus
        );
        let (topology, system_names) = if self.imds || self.topology.topology.as_ref().is_some_and(is_oci) {
            self.topology.survey(&hosts, &logins)?
        } else {
            let allocation = Allocation::from_environment(&process_environment)?;
            let hint = if self.topology.topology.is_none() { " (on Oracle Cloud, try --imds)" } else { "" };
            let topology = self.topology.load(allocation.as_ref());
            (topology.with_context(|| format!("no topology{hint}"))?, hosts.clone())
        };
        let racks = Racks::new(&topology, &hosts, &logins, &system_names);
        let unknown = racks.unknown();
        ensure!(unknown.len() < hosts.len(), "the topology has none of the hosts, such as {}", &hosts[0]);
        if !unknown.is_empty() {
            log::warn!("not in the topology, so listed as a rack of their own: {unknown}");
        }
        racks.write_files(Path::new("."), self.gpus)?;
        super::output::print(|out| racks.write_listing(out))
    }
}

fn selftest() -> Result<ExitCode> {
    let metadata = r#"a: {"rackId": "1"}
        b: {"rackId": "1", "rdmaTopologyData": {"customerLocalBlock": "2"}}
        c: {"rackId": "1", "rdmaTopologyData": {"customerLocalBlock": "None"}}"#;
    let (hosts, mut listing): (Hosts, _) = ("a,b,c".parse()?, Vec::new());
    Racks::new(&parse_topology(metadata)?, &hosts, &hosts, &hosts).write_listing(&mut listing)?;
    ensure!(listing == b"# rack 1\na\nc\n# rack 2\nb\n", "the self-test's example has an unexpected order");
    Ok(ExitCode::SUCCESS)
}
