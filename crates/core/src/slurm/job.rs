//! What Slurm's variables tell the plugin about the job and the step that it is in.

use rustc_hash::FxHashSet;

use super::environment::Environment;
use crate::hostlist::Hosts;
use crate::placement::Distribution;

pub const NODELIST: &str = "SLURM_JOB_NODELIST";
/// The older name, which Open MPI and Intel MPI read.
pub const LEGACY_NODELIST: &str = "SLURM_NODELIST";
pub const CPUS_PER_NODE: &str = "SLURM_JOB_CPUS_PER_NODE";
pub const TASKS_PER_NODE: &str = "SLURM_TASKS_PER_NODE";
pub const NODE_ID: &str = "SLURM_NODEID";
pub const STEP_NODELIST: &str = "SLURM_STEP_NODELIST";
pub const STEP_TASKS_PER_NODE: &str = "SLURM_STEP_TASKS_PER_NODE";

pub fn partition(environment: Environment) -> Option<String> {
    environment("SLURM_JOB_PARTITION")
}

/// `None` outside a job.
pub fn id(environment: Environment) -> Option<u32> {
    environment("SLURM_JOB_ID")?.parse().ok()
}

pub fn cpus_per_task(environment: Environment) -> Option<u32> {
    environment("SLURM_CPUS_PER_TASK")?.parse().ok().filter(|&count| count > 0)
}

/// A job inherits these variables from a heterogeneous one that submits it, so it must be a component.
pub fn is_heterogeneous(environment: Environment) -> bool {
    let Some(size) = environment("SLURM_HET_SIZE") else { return false };
    let components = 0..size.parse::<u16>().unwrap_or(0);
    let mut ids = components.filter_map(|index| environment(&format!("SLURM_JOB_ID_HET_GROUP_{index}")));
    ids.any(|id| environment("SLURM_JOB_ID") == Some(id))
}

/// The job's `--distribution` over nodes; `None` for `arbitrary`.
pub fn distribution(environment: Environment) -> Option<Distribution> {
    let value = environment("SLURM_DISTRIBUTION").unwrap_or_default().to_ascii_lowercase();
    let over_nodes = value.split([':', ',']).next().unwrap_or_default();
    match over_nodes.split_once('=').unwrap_or((over_nodes, "")) {
        ("arbitrary", _) => None,
        ("cyclic", _) => Some(Distribution::Plane(1)),
        ("plane", size) => {
            let size = size.parse().ok().or_else(|| environment("SLURM_DIST_PLANESIZE")?.parse().ok());
            Some(Distribution::Plane(size.unwrap_or(1)))
        }
        _ => Some(Distribution::Block),
    }
}

/// Why the ranks of a job or a step must stay where they are, if they must.
pub fn obstacle(is_heterogeneous: bool, distribution: Option<Distribution>) -> Option<&'static str> {
    if is_heterogeneous {
        // srun copies their ranks for the process maps before it calls a plugin, and shows it one component.
        Some("heterogeneous jobs and steps cannot be ordered")
    } else {
        distribution.is_none().then_some("--distribution=arbitrary has placed the ranks")
    }
}

/// In a task: no srun listens for a step that was started with `--async`.
pub fn is_asynchronous(environment: Environment) -> bool {
    environment("SLURM_STEP_LAUNCHER_PORT").as_deref() == Some("0")
}

/// In a task, its step's GPUs on this node. Elsewhere, the job's on each node.
pub fn gpus_per_node(environment: Environment) -> Option<u32> {
    let request = environment("SLURM_GPUS_ON_NODE").or_else(|| environment("SLURM_GPUS_PER_NODE"))?;
    // Such as `a100:2,v100:1`.
    let counts = request.split(',').map(|kind| kind.rsplit(':').next()?.parse::<u16>().ok().map(u32::from));
    counts.sum::<Option<u32>>().filter(|&count| count > 0)
}

/// Whether every node of `subset` is in `hosts`.
pub fn has_all_nodes(hosts: &Hosts, subset: &Hosts) -> bool {
    let known = FxHashSet::from_iter(hosts.iter());
    subset.iter().all(|host| known.contains(host))
}

/// Whether two lists without repeats have the same nodes, in any order.
pub fn has_same_nodes(hosts: &Hosts, other: &Hosts) -> bool {
    hosts.len() == other.len() && has_all_nodes(hosts, other)
}
