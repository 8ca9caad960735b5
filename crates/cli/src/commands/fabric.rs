//! `topo-order fabric`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::hostlist::Hosts;
use topo_order_core::slurm::{Controller, Source};
use topo_order_core::topology::{Topology, is_instance_id};
use topo_order_core::{limits, text};
use topo_order_formats::AllFormats;
use topo_order_formats::topology::Kind;
use topo_order_formats::topology::cabling::{Keep, NameMap, Options, ibnetdiscover, lldp};
use topo_order_formats::topology::parse_catalog;

use super::options::{TopologyOptions, is_oci};
use crate::fabric::{self, Blocks, Configuration, Differences, Writer};

/// Write Slurm's topology from the cabling, a cloud or a table, or check the configured one against it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The same as --from FILE
    file: Option<PathBuf>,

    /// A topology file of any supported kind, - for stdin, `controller` or `oci`; several files are read
    /// as one [default: run ibnetdiscover]
    #[arg(long, value_name = "SOURCE", num_args = 1..)]
    from: Vec<Source>,

    /// The adapter to discover from, such as mlx5_0
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "from"])]
    ca: Option<String>,

    /// The adapter's port
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["file", "from"])]
    port: Option<u8>,

    /// Keep only these hosts, and list those that are not found
    #[arg(long, value_name = "EXPR")]
    nodes: Option<String>,

    /// Names for adapters and switches, in lines of GUID "NAME"
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,

    /// Leave out the adapters of this name, such as mlx5_2, eno1 or 'HCA-[3-4]'; may be repeated
    #[arg(long, value_name = "NAMES")]
    exclude_adapter: Vec<String>,

    /// Keep the physical switches: merge neither rails nor parallel spines
    #[arg(long, conflicts_with = "check")]
    no_merge: bool,

    /// Print no comments
    #[arg(short = 'c', long)]
    no_comments: bool,

    /// What to print
    #[arg(long, default_value = "conf", conflicts_with = "check")]
    format: Format,

    /// Write a block topology, with a block for each leaf
    #[arg(long, conflicts_with_all = ["check", "no_merge"])]
    blocks: bool,

    /// The same, with these BlockSizes, such as 18,72 [default: from the smallest leaf up]
    #[arg(long, value_name = "SIZES", value_delimiter = ',', conflicts_with_all = ["check", "no_merge"])]
    block_sizes: Vec<usize>,

    /// List the nodes that are moved, missing or unknown in --topology, and exit with 1 if there are any
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    topology: TopologyOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// topology.conf
    Conf,
    /// topology.yaml, for Slurm 25.05 and later; --topology-name names the topology
    Yaml,
    /// A picture, for Graphviz
    Dot,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        ensure!(
            self.check || self.topology.topology.is_none(),
            "--topology is for --check; name the source with --from"
        );
        ensure!(
            !(self.as_blocks() && matches!(self.format, Format::Dot)),
            "--format dot does not support blocks"
        );
        let configured = self.check.then(|| self.topology.load(None)).transpose()?;
        let options = self.options(configured.as_ref())?;
        let found = self.read(&options)?;
        let Some(configured) = configured else { return self.print(&found) };

        let differences = Differences::between(&configured, &found.topology, options.keep.only());
        // cron mails any output, so a match has none.
        if differences.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        found.notes.iter().for_each(|note| log::warn!("{note}"));
        super::output::print(|out| write!(out, "{differences}")).and(Ok(ExitCode::FAILURE))
    }

    fn as_blocks(&self) -> bool {
        self.blocks || !self.block_sizes.is_empty()
    }

    fn options(&self, configured: Option<&Topology>) -> Result<Options> {
        let keep = match &self.nodes {
            Some(nodes) => Keep::Only(nodes.parse().context("--nodes")?),
            None => Keep::LeavesAnd(configured.into_iter().flat_map(Topology::nodes).collect()),
        };
        Ok(Options {
            keep,
            names: self.node_name_map.as_deref().map(NameMap::read).transpose()?.unwrap_or_default(),
            exclude: self.exclude_adapter.join(",").parse().context("--exclude-adapter")?,
            physical: self.no_merge,
        })
    }

    fn read(&self, options: &Options) -> Result<Configuration> {
        let controller = Controller::default();
        let topology = match &self.from[..] {
            [] if self.file.is_none() => {
                let dump = fabric::discover(self.ca.as_deref(), self.port)?;
                let fabric = ibnetdiscover::parse(&dump);
                return fabric
                    .and_then(|it| Configuration::of_cabling(&it, options))
                    .context("ibnetdiscover");
            }
            [source] if is_oci(source) && self.file.is_none() => {
                self.topology.oracles(options.keep.only())?
            }
            [source @ Source::Controller] if self.file.is_none() => {
                source.load(&controller, &AllFormats, None, self.topology_name())?
            }
            _ => return self.read_files(options),
        };
        self.convert(&topology, options)
    }

    fn read_files(&self, options: &Options) -> Result<Configuration> {
        let mut paths = Vec::from_iter(&self.file);
        for source in &self.from {
            let Source::File(path) = source else {
                bail!("--from takes files, or only `controller` or `oci`")
            };
            paths.push(path);
        }
        let mut joined = text::read(paths[0])?;
        for path in &paths[1..] {
            joined.extend(["\n", &text::read(path)?]);
            ensure!(
                joined.len() as u64 <= limits::FILE_BYTES,
                "{}: the files' total size exceeds the limit of {} GiB",
                path.display(),
                limits::FILE_BYTES >> 30
            );
        }
        let read = || match Kind::of(&joined)? {
            Kind::Ibnetdiscover => Configuration::of_cabling(&ibnetdiscover::parse(&joined)?, options),
            Kind::Lldp => Configuration::of_cabling(&lldp::parse(&joined)?, options),
            _ => {
                let catalog = parse_catalog(&joined, paths[0].parent())?;
                let name = self.topology_name().filter(|_| catalog.has_several());
                self.convert(&Controller::default().resolve(catalog, None, name)?, options)
            }
        };
        read().with_context(|| paths.iter().map(|path| path.display()).join(" + "))
    }

    fn convert(&self, topology: &Topology, options: &Options) -> Result<Configuration> {
        ensure!(
            self.node_name_map.is_none() && self.exclude_adapter.is_empty(),
            "--node-name-map and --exclude-adapter are for the output of ibnetdiscover or lldpctl"
        );
        let is_listed = |list: &Hosts| list.iter().any(is_instance_id);
        ensure!(
            !topology.lacks_names() || options.keep.list().is_some_and(is_listed),
            "the instances have no names: set Slurm's InstanceId, or add the output of aws ec2 \
             describe-instances{}",
            topology.notes().iter().map(|note| format!("; {note}")).join("")
        );
        Configuration::of_topology(topology, options, self.as_blocks())
    }

    fn topology_name(&self) -> Option<&str> {
        self.topology.topology_name.as_deref()
    }

    fn print(&self, configuration: &Configuration) -> Result<ExitCode> {
        let blocks = self.as_blocks().then(|| Blocks::new(configuration, &self.block_sizes)).transpose()?;
        let is_conf = matches!(self.format, Format::Conf);
        let blocks = if is_conf { blocks.map(Blocks::without_padding) } else { blocks };
        configuration.notes.iter().for_each(|note| log::warn!("{note}"));
        let writer = Writer { configuration, blocks: blocks.as_ref(), comments: !self.no_comments };
        super::output::print(|out| match self.format {
            Format::Conf => writer.conf(out),
            Format::Yaml => writer.yaml(self.topology_name().unwrap_or("fabric"), out),
            Format::Dot => writer.dot(out),
        })
    }
}
