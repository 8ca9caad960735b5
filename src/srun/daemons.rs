//! The step in which mpirun starts one daemon on each node. It has no ranks of its own to order.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use itertools::Itertools;
use topo_order_core::hostlist::Hosts;
use topo_order_core::job::{Action, DaemonOrder, JobOrder, Packed};
use topo_order_core::launch::daemons::{self, Mpi};

use crate::ffi::SrunOptions;

/// Returns the step's action if it starts daemons.
pub fn prepare_daemons(srun_options: &SrunOptions, job_order: Option<&JobOrder>) -> Result<Option<Action>> {
    let mpi = Mpi::from_daemon_arguments(&env::args_os().collect_vec());
    if mpi.is_none() && !srun_options.is_set("external-launcher") {
        return Ok(None);
    }
    let hosts = srun_options.get("nodelist").and_then(|list| list.parse::<Hosts>().ok());
    // MPICH expects a proxy for each line of a machinefile, and srun would drop the repeated nodes.
    if mpi == Some(Mpi::Mpich) && hosts.as_ref().is_some_and(|hosts| !hosts.iter().all_unique()) {
        let mut bash = Command::new("/bin/bash");
        let error = bash
            .args(["-c", &daemons::format_hydra_srun(), "hydra-srun"])
            .args(env::args_os().skip(1))
            .exec();
        return Err(error)
            .context("mpiexec's ranks may be on other nodes than its machinefile has: cannot run /bin/bash");
    }
    if job_order.is_none() && hosts.is_none() {
        log::warn!(
            "mpirun keeps Slurm's order, since the job has none of its own; give the option to sbatch or salloc"
        );
    }
    Ok(Some(Action::NumberDaemons(Packed::new(&DaemonOrder { hosts, job_order: job_order.cloned() })?)))
}
