//! `topo-order audit`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use topo_order_core::placement::SlurmOrder;
use topo_order_core::slurm::{Controller, Source, fields};
use topo_order_formats::AllFormats;
use topo_order_formats::accounting;

use super::options::TopologyOptions;
use crate::audit::{Network, Replay};
use crate::batch;
use crate::report::audit as report;

/// Replay past jobs on the topology, and show what ordering would have changed
///
/// The audit needs no plugin, and changes nothing.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Saved output of sacct, with JobID, NodeList and Elapsed; - is standard input [default: run sacct]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Ask sacct for the jobs from this time, such as 2026-01-31 or now-7days
    #[arg(long, value_name = "TIME", default_value = "now-30days", conflicts_with = "files")]
    since: String,

    #[command(flatten)]
    topology: TopologyOptions,

    /// Compare with the rank order of this release of Slurm, such as 26.05
    /// [default: the controller's; with saved jobs and a topology file, the node lists' order]
    #[arg(long, value_name = "RELEASE", value_parser = SlurmOrder::of_release)]
    slurm_release: Option<SlurmOrder>,

    /// How many of the jobs that would gain most to list
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    top: usize,

    /// What to print
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
    /// One web page, with plots
    Html,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let (topology, own_names) = (self.topology.load(None)?, self.own_topologies()?);
        ensure!(
            !topology.switches().is_empty() || !own_names.is_empty(),
            "the topology has no switches, so ordering changes no job: give --topology a file"
        );
        let (default, mut named) = (Network::new(topology), BTreeMap::new());
        for name in own_names.values() {
            if !named.contains_key(name) {
                let topology =
                    Source::Controller.load(&Controller::default(), &AllFormats, None, Some(name))?;
                named.insert(name, Network::new(topology));
            }
        }
        let network_of = |partition: &str| own_names.get(partition).map_or(&default, |name| &named[name]);

        let mut replay = Replay::new(&network_of, self.top).with_slurm_order(self.get_slurm_order()?);
        if self.files.is_empty() {
            accounting::ask(&self.since, |listing| read(listing, None, &mut replay)).context(
                "cannot read the jobs from accounting (a saved listing works too: topo-order audit FILE)",
            )?;
        }
        for path in &self.files {
            read_file(path, &mut replay).with_context(|| path.display().to_string())?;
        }
        let findings = replay.finish();
        super::output::print(|out| match self.format {
            Format::Text => out.write_all(report::text(&findings).as_bytes()),
            Format::Csv => report::write_csv(&findings, out),
            Format::Json => report::write_json(&findings, out),
            Format::Html => out.write_all(report::html(&findings).as_bytes()),
        })
    }

    fn get_slurm_order(&self) -> Result<SlurmOrder> {
        let is_offline =
            !self.files.is_empty() && !matches!(self.topology.topology, None | Some(Source::Controller));
        if self.slurm_release.is_some() || is_offline {
            return Ok(self.slurm_release.unwrap_or_default());
        }
        const HINT: &str = "cannot read SLURM_VERSION from the controller; give --slurm-release";
        let config = Controller::default().show(&["config"]).context(HINT)?;
        let parameters = fields::setting(&config, "TopologyParam").unwrap_or_default();
        if parameters.to_lowercase().contains("switchasnoderank") {
            return Ok(SlurmOrder::ByLeaf);
        }
        SlurmOrder::of_release(fields::setting(&config, "SLURM_VERSION").context(HINT)?)
    }

    /// The name of each partition's topology, unless the options choose one for all.
    fn own_topologies(&self) -> Result<BTreeMap<String, String>> {
        let TopologyOptions { topology: None | Some(Source::Controller), topology_name: None, .. } =
            self.topology
        else {
            return Ok(BTreeMap::new());
        };
        batch::own_topologies(&Controller::default())
    }
}

fn read_file(path: &Path, replay: &mut Replay) -> Result<()> {
    if path == Path::new("-") {
        return read(io::stdin().lock(), None, replay);
    }
    let file = File::open(path)?;
    let size = Some(file.metadata()?.len()).filter(|&size| size > 0);
    read(file, size, replay)
}

/// Shows its progress on a terminal.
fn read(listing: impl Read, size: Option<u64>, replay: &mut Replay) -> Result<()> {
    let (bar, template) = match size {
        Some(size) => {
            (ProgressBar::new(size), "{elapsed_precise} {bar:30} {bytes} of {total_bytes} replayed")
        }
        None => (ProgressBar::no_length(), "{elapsed_precise} {spinner} {bytes} replayed"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear);
    // sacct is silent until the database has answered in full.
    bar.enable_steady_tick(Duration::from_millis(200));
    accounting::read(bar.wrap_read(listing), |entry| replay.add(entry))
}
