//! `topo-order hostlist`

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use topo_order_core::hostlist::Hosts;
use topo_order_core::text;

/// Expand or fold Slurm hostlists, keeping order and repeats
#[derive(clap::Args)]
pub(crate) struct Args {
    action: Action,

    /// Names or expressions such as n[01-03,7] [default: standard input]
    #[arg(value_name = "EXPR")]
    expressions: Vec<String>,
}

#[derive(Clone, clap::ValueEnum)]
enum Action {
    /// Print one name a line
    Expand,
    /// Print one expression
    Fold,
}

impl Args {
    pub(crate) fn run(mut self) -> Result<ExitCode> {
        if self.expressions.is_empty() || self.expressions == ["-"] {
            self.expressions = vec![text::read(Path::new("-"))?];
        }
        let mut hosts = Hosts::default();
        self.expressions.iter().try_for_each(|expression| hosts.push_expression(expression))?;
        super::output::print(|out| match self.action {
            Action::Expand => out.write_all(hosts.lines().as_bytes()),
            Action::Fold => writeln!(out, "{hosts}"),
        })
    }
}
