//! Gives a step the job's GPUs, whatever the step's shape.
//!
//! A step repeats its job's request. That is wrong for `--gpus`, which a part of the nodes cannot
//! meet and of which an overlapping step gets one on each node but the last. For a launcher's
//! daemons it is also wrong for `--gpus-per-task`, since a daemon is one task.

use itertools::Itertools;

use super::environment::Environment;

pub(super) const TRES_PER_TASK: &str = "SLURM_TRES_PER_TASK";
const TOTAL: &str = "SLURM_GPUS";
const PER_TASK: &str = "SLURM_GPUS_PER_TASK";
pub const PER_SOCKET: &str = "SLURM_GPUS_PER_SOCKET";
/// A step that asks for any count on each socket gets all that the job has on each node.
pub const ALL_ON_EACH_NODE: (&str, &str) = (PER_SOCKET, "1");
pub const REQUEST: [&str; 4] = [TOTAL, PER_TASK, "SLURM_GPU_BIND", "SLURM_TRES_BIND"];
/// A job counts its GPUs in all, or else for each task, if one of these variables has that text in it.
pub const COUNTED_REQUESTS: [(&str, &str); 3] = [(TOTAL, ""), (PER_TASK, ""), (TRES_PER_TASK, "gres/gpu")];

/// What Slurm sets on each node to tell which GPUs the job has there.
const OF_NODE: [&str; 5] =
    [COUNT_ON_NODE, "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"];
const COUNT_ON_NODE: &str = "SLURM_GPUS_ON_NODE";

/// The values of those variables on one node.
pub type OfNode = [Option<String>; OF_NODE.len()];
/// Variables to set, or without a value to remove.
pub type Corrections = Vec<(String, Option<String>)>;

/// What must change in srun's environment.
pub struct Change {
    pub unset: &'static [&'static str],
    pub set: Option<(&'static str, &'static str)>,
}

/// For a step of one task on each node, which needs all of the GPUs there.
pub fn for_daemons(environment: Environment) -> Change {
    let needs_asking = counted_requests(environment).next().is_some();
    Change { unset: &REQUEST, set: needs_asking.then_some(ALL_ON_EACH_NODE) }
}

/// For a step whose tasks are the ranks.
pub fn for_ranks(environment: Environment) -> Change {
    let needs_asking = counted_requests(environment).eq([TOTAL]);
    Change { unset: &[TOTAL], set: needs_asking.then_some(ALL_ON_EACH_NODE) }
}

/// srun's option for each rank's own devices, where a variable that also sizes the step held them.
pub fn option_for_ranks(environment: Environment) -> Option<String> {
    let resources = environment(TRES_PER_TASK).unwrap_or_default();
    let devices = resources.split(',').filter(|item| item.starts_with("gres/")).join(",");
    if !devices.is_empty() && environment(PER_TASK).is_none() {
        return Some(format!("--tres-per-task={devices}"));
    }
    environment("SLURM_NTASKS_PER_GPU").map(|ranks| format!("--gpu-bind=single:{ranks}"))
}

/// The variables that a [`Change`] may touch, as the job has them.
pub fn of_job(environment: Environment) -> Vec<(String, String)> {
    let names = REQUEST.into_iter().chain([PER_SOCKET]);
    names.filter_map(|name| Some((name.into(), environment(name)?))).collect()
}

pub fn of_node(environment: Environment) -> OfNode {
    OF_NODE.map(environment)
}

/// Where Slurm allocates GPUs, such a job has none on `node`, and sees other jobs' unless it is confined.
pub fn are_unlisted(node: &OfNode) -> bool {
    node.iter().all(Option::is_none)
}

/// Whether the job has asked for GPUs. `--gres` shows only in a batch script.
pub fn are_requested(environment: Environment) -> bool {
    let has_count = [COUNT_ON_NODE, PER_SOCKET, "SLURM_GPUS_PER_NODE"]
        .into_iter()
        .any(|name| environment(name).is_some());
    has_count || counted_requests(environment).next().is_some()
}

/// By Slurm's `GresTypes`. If not, every job may use all GPUs.
pub fn are_allocated(gres_types: Option<&str>) -> bool {
    gres_types.is_some_and(|types| types.split(',').any(|name| name == "gpu"))
}

/// What a rank on `node` must change if its launcher has copied `script` there. With `keeps_users`,
/// a list stays unless it is Slurm's, which has all of the script's GPUs in order.
pub fn corrections(script: Environment, node: &OfNode, keeps_users: bool) -> Corrections {
    let count = script(COUNT_ON_NODE).and_then(|count| count.parse().ok());
    let is_slurms = |list: String| {
        let numbers = list.split(',').map(|gpu| gpu.parse::<u32>().ok()).collect_vec();
        Some(numbers.len()) == count && numbers.is_sorted()
    };
    let is_kept = |name| keeps_users && name != COUNT_ON_NODE && !script(name).is_none_or(is_slurms);
    // Which of two values a rank gets depends on the launcher's version, so the user's is set too.
    let disputed = OF_NODE.into_iter().zip(node).filter(|&(name, value)| script(name) != *value);
    disputed
        .map(|(name, value)| (name.into(), if is_kept(name) { script(name) } else { value.clone() }))
        .collect()
}

fn counted_requests(environment: Environment) -> impl Iterator<Item = &'static str> {
    let holds =
        move |&(name, text): &(&str, &str)| environment(name).is_some_and(|value| value.contains(text));
    COUNTED_REQUESTS.into_iter().filter(holds).map(|(name, _)| name)
}
