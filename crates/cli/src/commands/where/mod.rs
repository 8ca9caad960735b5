//! `topo-order where`

mod gather;
mod rank;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use topo_order_core::binding::RankStatus;
use topo_order_core::machine::Machine;
use topo_order_core::slurm::process_environment;

use super::output::print;

use self::rank::Rank;

/// Show where each rank really is: start it under srun, mpirun or `run`
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// A line for each rank
    #[default]
    Text,
    /// An object on each line
    Json,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let rank = Rank::of_this_process();
        // Outside a cluster there is no plugstack.conf.
        let excluded_nics = crate::installation::read_excluded_nics().unwrap_or_default();
        let mut own = RankStatus::read(rank.local as usize, &excluded_nics, &process_environment)?;
        (own.rank, own.switch, own.node) = (rank.global, rank.switch(), rank.node.clone());
        gather::on_this_node(&rank, own, |mut ranks| {
            ranks.sort_by_key(|status| status.rank);
            RankStatus::flag_conflicts(&mut ranks, &Machine::cores_from_sysfs(Path::new("/"))?);
            print(|out| {
                ranks.iter().try_for_each(|status| match self.format {
                    Format::Text => writeln!(out, "{status}"),
                    Format::Json => writeln!(out, "{}", serde_json::to_string(status)?),
                })
            })
        })
    }
}
