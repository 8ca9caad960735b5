//! `topo-order hpl report`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::hpl::report::{Peak, Report, parse_rate};
use crate::hpl::results;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Logs of HPL or hpcc, sweeps, or directories of sweeps; - is standard input [default: --dir]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The directory that holds the sweeps
    #[arg(long, default_value = super::DEFAULT_ROOT, conflicts_with = "paths")]
    dir: PathBuf,

    /// The theoretical rate of all of a case's nodes together: Gflop/s, or with a unit such as 3.5T
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    peak: Option<f64>,

    /// The same for one node; only sweeps know their count of nodes
    #[arg(long, value_name = "RATE", value_parser = parse_rate, conflicts_with = "peak")]
    node_peak: Option<f64>,

    /// What to print
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    /// A page with a plot against NB
    Html,
}

impl Args {
    pub(crate) fn run(mut self) -> Result<ExitCode> {
        if self.paths.is_empty() {
            ensure!(
                self.dir.exists(),
                "{} does not exist: name a sweep's directory or logs",
                self.dir.display()
            );
            self.paths.push(self.dir);
        }
        let rows = results::gather(&self.paths)?;
        let counted = rows.iter().all(|row| row.nodes.is_some());
        ensure!(
            counted || self.node_peak.is_none(),
            "--node-peak needs a node count, which a log outside a sweep lacks: give --peak"
        );
        let report = Report::new(rows, self.peak.map(Peak::Whole).or(self.node_peak.map(Peak::PerNode)));
        crate::commands::output::print(|out| match self.format {
            Format::Table => report.write_table(out),
            Format::Csv => report.write_csv(out),
            Format::Json => report.write_json(out),
            Format::Html => report.write_html(out),
        })
    }
}
