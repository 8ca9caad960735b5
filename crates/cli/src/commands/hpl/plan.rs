//! `topo-order hpl plan`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::value_parser;
use topo_order_formats::time_limit::TimeLimit;

use crate::hpl::dat::Template;
use crate::hpl::options::Options;
use crate::hpl::problem::{self, BlockSizes, Share};
use crate::hpl::size::{Size, parse_memory};
use crate::hpl::sweep::Sweep;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// The directory that holds the sweeps
    #[arg(long, default_value = super::DEFAULT_ROOT)]
    pub(crate) dir: PathBuf,

    /// Where to run [default: Slurm's default partition]
    #[arg(long, value_name = "NAME")]
    pub(crate) partition: Option<String>,

    /// Each case's time limit: hours, or MM:SS, HH:MM:SS, D-HH[:MM[:SS]] [default: 4]
    #[arg(short, long)]
    time: Option<TimeLimit>,

    #[command(flatten)]
    shape: Shape,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "The sweep")]
struct Shape {
    /// Nodes for each case [default: all that are up in the partition]
    #[arg(short, long, value_parser = value_parser!(u32).range(1..))]
    nodes: Option<u32>,

    /// Ranks on each node [default: the cores of the smallest node]
    #[arg(short, long, value_parser = value_parser!(u32).range(1..))]
    procs: Option<u32>,

    /// Memory of each node: GiB, or with a unit such as 1800M [default: the smallest node's]
    #[arg(short, long, value_parser = parse_memory)]
    mem: Option<u64>,

    /// The share of the memory that the matrix fills [default: 0.81, for 0.90 of the largest N]
    #[arg(long, value_name = "SHARE")]
    mem_fraction: Option<Share>,

    /// Block sizes, such as 192,256-512:64 [default: 96-256:8]
    #[arg(long, value_name = "LIST")]
    nb: Option<BlockSizes>,

    /// Sweep the K most nearly square process grids [default: 1]
    #[arg(long, value_name = "K", value_parser = value_parser!(u16).range(1..))]
    grids: Option<u16>,

    /// An HPL.dat from which to take everything but N, NB, P and Q
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        self.plan().map(|_| ExitCode::SUCCESS)
    }

    /// Writes the sweep, and prints its cases.
    pub(crate) fn plan(&self) -> Result<Sweep> {
        let shape = &self.shape;
        let template = shape.template.as_deref().map(Template::read).transpose()?.unwrap_or_default();
        let mut options = self.options();
        let size = Size::complete(shape.nodes, shape.procs, shape.mem, &mut options.partition)?;
        let (share, blocks) = (shape.mem_fraction.unwrap_or_default(), shape.nb.clone().unwrap_or_default());
        let problems = problem::problems(size, share, &blocks, shape.grids.unwrap_or(1).into())?;
        let sweep = Sweep::plan(&self.dir, size, &problems, &template, options)?;
        _ = crate::commands::output::print(|out| {
            write!(out, "{}\n{size}\n\n{}", sweep.folder.display(), sweep.table())
        })?;
        Ok(sweep)
    }

    pub(crate) fn shapes_a_sweep(&self) -> bool {
        self.shape != Shape::default()
    }

    pub(crate) fn options(&self) -> Options {
        Options { time: self.time, partition: self.partition.clone(), ..Options::default() }
    }
}
