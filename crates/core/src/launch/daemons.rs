//! The step in which mpirun starts its daemons, one on each node, which then start the ranks.
//!
//! A daemon takes `SLURM_NODEID` for its index into mpirun's list of nodes. Slurm numbers the nodes in
//! its own order, so any other list misplaces ranks unless that variable is corrected.

use std::ffi::OsString;

use itertools::Itertools;

use crate::slurm::{gpus, step};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mpi {
    OpenMpi,
    Mpich,
    IntelMpi,
}

/// What each passes to its daemon, or to a wrapper of it. Open MPI's changed with version 5.
const DAEMON_ARGUMENTS: [(Mpi, [&str; 2]); 4] = [
    (Mpi::OpenMpi, ["orte_hnp_uri", "ess_base_vpid"]),
    (Mpi::OpenMpi, ["prte_hnp_uri", "ess_base_vpid"]),
    (Mpi::Mpich, ["--control-port", "--proxy-id"]),
    (Mpi::IntelMpi, ["--upstream-host", "--upstream-port"]),
];

impl Mpi {
    /// The MPI whose daemon an srun with `arguments` starts, by the arguments of its launch protocol.
    pub fn from_daemon_arguments(arguments: &[OsString]) -> Option<Self> {
        let is_present = |expected: &&str| arguments.iter().any(|argument| argument == expected);
        DAEMON_ARGUMENTS.iter().find(|(_, words)| words.iter().all(is_present)).map(|&(mpi, _)| mpi)
    }
}

/// The script that stands in for srun under MPICH and Intel MPI, and needs no plugin.
pub fn format_hydra_srun() -> String {
    let signs = gpus::COUNTED_REQUESTS.iter().map(|(name, text)| format!("{name}={text}")).join(" ");
    let shape = step::LAYOUT_VARIABLES.iter().chain(&gpus::REQUEST).join(" ");
    let (name, value) = gpus::ALL_ON_EACH_NODE;
    let settings = format!("counted_gpus=({signs}) all_gpus={name}={value}\njob_shape=({shape})");
    include_str!("hydra-srun").replacen("counted_gpus=() all_gpus='' job_shape=()", &settings, 1)
}
