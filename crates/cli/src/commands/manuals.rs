//! `topo-order manuals`, for `make install`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

/// Write the manual pages and the shell completions
#[derive(clap::Args)]
pub(crate) struct Args {
    dir: PathBuf,
}

impl Args {
    pub(crate) fn run(self, mut command: clap::Command) -> Result<ExitCode> {
        fs::create_dir_all(&self.dir)?;
        clap_mangen::generate_to(command.clone(), &self.dir)?;
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut command, "topo-order", &self.dir)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
