//! `topo-order hpl`

mod plan;
mod report;
mod submit;

use std::process::ExitCode;

const DEFAULT_ROOT: &str = "test_runs";

/// Tune and accept a cluster with sweeps of the HPL benchmark
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write an HPL.dat for each block size, and the script that runs them
    ///
    /// What is left out comes from Slurm, going by the partition's smallest node.
    Plan(plan::Args),
    /// Submit the cases that have not passed, as one job array
    ///
    /// Given any of the sweep's options, it plans first. The other options are remembered for the next
    /// submission.
    Submit(submit::Args),
    /// Rank the results of sweeps or of loose logs
    Report(report::Args),
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        match self.action {
            Action::Plan(args) => args.run(),
            Action::Submit(args) => args.run(),
            Action::Report(args) => args.run(),
        }
    }
}
