//! Starting steps inside an allocation.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::controller::Controller;
use super::environment::{Environment, process_environment};
use super::fields::field;
use super::gpus;
use crate::hostlist::Hosts;
use crate::placement::Request;
use crate::subprocess;

/// Names the step or script that set a process's variables.
pub const STEP_VARIABLE: &str = "TOPO_ORDER_STEP";
/// In srun's environment, this keeps the plugin from ordering the step.
pub const LEAVE: (&str, &str) = (STEP_VARIABLE, "leave");
pub const HOSTFILE: &str = "SLURM_HOSTFILE";
pub const CPUS_PER_TASK: &str = "SLURM_CPUS_PER_TASK";
pub(super) const CPUS_PER_GPU: &str = "SLURM_CPUS_PER_GPU";
pub const NODE_NAME: &str = "SLURMD_NODENAME";
pub const RANK: &str = "SLURM_PROCID";

/// What srun would take from the environment to size a step, lay it out or bind it. Without them,
/// a step has all of the job's CPUs on its nodes.
pub const LAYOUT_VARIABLES: [&str; 17] = [
    HOSTFILE,
    CPUS_PER_GPU,
    CPUS_PER_TASK,
    gpus::TRES_PER_TASK,
    "SLURM_ARBITRARY_NODELIST",
    "SLURM_CPU_BIND",
    "SLURM_CPU_BIND_LIST",
    "SLURM_CPU_BIND_TYPE",
    "SLURM_CPU_BIND_VERBOSE",
    "SLURM_DISTRIBUTION",
    "SLURM_EXACT",
    "SLURM_HINT",
    "SLURM_NTASKS_PER_CORE",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NTASKS_PER_TRES",
    "SRUN_CPUS_PER_TASK",
];

/// srun's options for a step that runs beside any other, with the caller's environment.
pub const BESIDE_OTHERS: [&str; 2] = ["--overlap", "--export=ALL"];

/// A node's first step may have to wait for its Prolog.
const STEP_TIMEOUT: Duration = Duration::from_secs(600);

pub fn is_told_to_leave(environment: Environment) -> bool {
    environment(LEAVE.0).as_deref() == Some(LEAVE.1)
}

/// The GPUs on each node that the step `id` asked for, or took over from its job. Only the
/// controller knows: no variable has srun's `--gres`, and the job's may count more.
pub fn gpus_per_node(controller: &Controller, id: &str, request: &Request) -> Option<u32> {
    let text = controller.show(&["step", id]).inspect_err(|error| log::info!("{error:#}")).ok()?;
    let count = |key| {
        // An srun that makes its own job may name a type twice. It counts once.
        let by_type: BTreeMap<_, _> = field(&text, key)?.split(',').filter_map(gpu_type_and_count).collect();
        Some(by_type.values().sum::<u32>()).filter(|&sum| sum > 0)
    };
    let (nodes, most_tasks) = (request.hosts().len() as u32, *request.tasks().iter().max()?);
    count("TresPerNode")
        .or_else(|| count("TresPerTask")?.checked_mul(most_tasks))
        .or_else(|| Some(u32::div_ceil(count("TresPerStep")?, nodes)))
}

/// Reads `gres:gpu`, `gres:gpu:a100:2` and `gres/gpu=2`.
fn gpu_type_and_count(resource: &str) -> Option<(&str, u32)> {
    let words: Vec<_> = resource.split([':', '/', '=']).skip_while(|&word| word == "gres").collect();
    let count = |word: &str| word.parse::<u16>().ok().map(u32::from);
    match words[..] {
        ["gpu"] => Some(("", 1)),
        ["gpu", word] => Some(count(word).map_or((word, 1), |count| ("", count))),
        ["gpu", kind, word] => Some((kind, count(word)?)),
        _ => None,
    }
}

/// Runs `command` once on each of `hosts`, with all of the job's CPUs, and returns what it printed.
pub fn on_each_node(hosts: &Hosts, command: &[&OsStr]) -> Result<String> {
    let mut srun = Command::new("srun");
    let output = ["SLURM_LABELIO", "SLURM_STDERRMODE", "SLURM_STDOUTMODE", "SRUN_ERROR", "SRUN_OUTPUT"];
    for name in LAYOUT_VARIABLES.iter().chain(&output) {
        srun.env_remove(name);
    }
    let gpus = gpus::for_daemons(&process_environment);
    gpus.unset.iter().for_each(|name| _ = srun.env_remove(name));
    srun.envs(gpus.set);
    let count = hosts.len();
    srun.env(LEAVE.0, LEAVE.1).args(BESIDE_OTHERS).args(["--cpu-bind=none", "--mpi=none", "--input=none"]);
    srun.args([format!("--nodelist={hosts}"), format!("--nodes={count}"), format!("--ntasks={count}")]);
    subprocess::output(srun.arg("--ntasks-per-node=1").args(command), STEP_TIMEOUT)
}
