//! Who this process is, by the variables of whichever launcher started it.

use std::os::unix::process::parent_id;

use topo_order_core::launch::variables;
use topo_order_core::slurm::{process_environment, step};

/// The variables with the rank, the rank on the node, and the count of ranks there. A launcher that
/// runs inside another comes first: torchrun, Open MPI, and then MPICH and Intel MPI.
const LAUNCHERS: [[&str; 3]; 3] = [
    ["RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE"],
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
];

/// Between them, these tell one launch from another on the same node.
const LAUNCH: [&str; 6] = [
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "PMIX_NAMESPACE",
    "OMPI_MCA_ess_base_jobid",
    "TORCHELASTIC_RUN_ID",
    "MASTER_PORT",
];

pub(crate) struct Rank {
    pub(crate) global: u32,
    pub(crate) local: u32,
    /// How many ranks the node has, with this one.
    pub(crate) on_node: usize,
    /// The kernel's name for the node.
    pub(crate) node: String,
    /// The same for the node's ranks of this launch only.
    pub(crate) launch: String,
    is_slurms: bool,
}

impl Rank {
    /// A process that no launcher started is rank 0 of 1.
    pub(crate) fn of_this_process() -> Self {
        let number = |name: &str| process_environment(name)?.parse::<u32>().ok();
        let of_launcher =
            |[rank, local, count]: [&str; 3]| Some((number(rank)?, number(local)?, number(count)? as usize));
        let of_slurm = || {
            let on_node = process_environment("SLURM_GTIDS")?.split(',').count();
            Some((number(step::RANK)?, number("SLURM_LOCALID")?, on_node))
        };
        let launched = LAUNCHERS.into_iter().find_map(of_launcher);
        let (global, local, on_node) = launched.or_else(of_slurm).unwrap_or((0, 0, 1));
        let names = LAUNCH.into_iter().filter_map(process_environment).collect::<Vec<_>>();
        // Outside Slurm, MPICH names no launch, but its ranks have one parent.
        let launch = if names.is_empty() { parent_id().to_string() } else { names.join(" ") };
        let node = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self { global, local, on_node, node, launch, is_slurms: launched.is_none() }
    }

    /// From the plan, or else from Slurm's `spine.leaf.node`, which mpirun may have copied from another node.
    pub(crate) fn switch(&self) -> Option<String> {
        let of_slurm = || {
            let address = process_environment("SLURM_TOPOLOGY_ADDR")?;
            let mut upwards = address.rsplit('.');
            let is_ours = upwards.next() == self.node.split('.').next() || self.is_slurms;
            upwards.next().filter(|_| is_ours).map(str::to_owned)
        };
        process_environment(variables::SWITCH).or_else(of_slurm).filter(|name| !name.is_empty())
    }
}
