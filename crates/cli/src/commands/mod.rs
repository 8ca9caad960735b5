//! The command line.

mod audit;
mod bind;
mod check;
mod fabric;
mod hostlist;
mod hpl;
mod internal;
mod manuals;
mod options;
mod output;
mod plan;
mod racks;
mod run;
mod traffic;
mod r#where;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Place the ranks of a Slurm job by the network's topology
#[derive(Parser)]
#[command(name = "topo-order", version, propagate_version = true)]
enum Command {
    Plan(plan::Args),
    Run(run::Args),
    Traffic(traffic::Args),
    Bind(bind::Args),
    Where(r#where::Args),
    Audit(audit::Args),
    Racks(racks::Args),
    Hostlist(hostlist::Args),
    Fabric(fabric::Args),
    Hpl(hpl::Args),
    Check(check::Args),
    #[command(hide = true)]
    Manuals(manuals::Args),
    #[command(hide = true, name = topo_order_core::internal::SUBCOMMAND)]
    Internal(internal::Args),
}

/// Parses the process's arguments and runs the subcommand.
pub fn main() -> ExitCode {
    log::set_logger(&output::Notes).expect("no logger is set before this");
    log::set_max_level(log::LevelFilter::Info);
    let outcome = match Command::parse() {
        Command::Plan(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::Traffic(args) => args.run(),
        Command::Bind(args) => args.run(),
        Command::Where(args) => args.run(),
        Command::Audit(args) => args.run(),
        Command::Racks(args) => args.run(),
        Command::Hostlist(args) => args.run(),
        Command::Fabric(args) => args.run(),
        Command::Hpl(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Internal(args) => args.run(),
        Command::Manuals(args) => args.run(Command::command()),
    };
    outcome.unwrap_or_else(|error| {
        log::error!("error: {error:#}");
        ExitCode::FAILURE
    })
}
