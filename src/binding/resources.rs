//! The CPUs and GPUs that Slurm gave a job or a step on this node, whether or not it confines them.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use topo_order_core::machine::{Gpu, Machine};
use topo_order_core::slurm::gpus;
use topo_order_core::traffic::Flow;

use super::NodeBinder;
use crate::context::read_settings;
use crate::ffi;
use crate::task::Task;

/// What a node's tasks divide.
#[derive(Serialize, Deserialize)]
pub struct NodeResources {
    /// The step's CPUs, and all of the node's devices.
    pub(super) machine: Machine,
    /// The same with the job's CPUs, if the tasks may move to those that are beside their GPUs.
    pub(super) job_machine: Option<Machine>,
    /// Between the node's tasks.
    pub(super) flows: Vec<Flow>,
}

impl NodeResources {
    /// Logs the cause and returns `None` if the node cannot be bound.
    pub fn find(
        task: &Task,
        binder: &NodeBinder,
        reachable: Result<Machine>,
        flows: Result<Vec<Flow>>,
    ) -> Option<Self> {
        let find = || {
            let reachable = reachable?;
            let job_machine = (binder.may_use_job_cpus() && !reachable.gpus.is_empty())
                .then(|| confine(reachable.clone(), task.spank.job_alloc_cores()?))
                .transpose()?;
            anyhow::Ok(Self {
                machine: confine(reachable, task.spank.step_alloc_cores()?)?,
                job_machine,
                flows: flows?,
            })
        };
        find()
            .inspect_err(|error| log::warn!("Slurm's binding stays on {}: {error:#}", task.get_node_name()))
            .ok()
    }
}

/// The node within the task's cpuset cgroup. Only a task that `is_bound` needs the devices.
pub fn read_machine(task: &Task, is_bound: bool) -> Result<Machine> {
    let root = Path::new("/");
    let mut machine = match is_bound {
        true => Machine::from_sysfs(root, &read_settings(task.spank)?.excluded_nics)?,
        false => Machine::cores_from_sysfs(root)?,
    };
    machine.restrict_to_cgroup()?;
    Ok(machine)
}

/// The job's part of `reachable`, for the rankfile. Its ranks follow the GPUs only if the job `is_bound`.
pub fn get_job_machine(task: &Task, reachable: &Machine, is_bound: bool) -> Result<Machine> {
    let mut machine = confine(reachable.clone(), task.spank.job_alloc_cores()?)?;
    if is_bound {
        machine.gpus = list_task_gpus(task, &machine)?;
    } else {
        machine.forget_devices();
    }
    Ok(machine)
}

pub(super) fn list_task_gpus(task: &Task, machine: &Machine) -> Result<Vec<Gpu>> {
    let environment = |name: &str| task.get_variable(name);
    if gpus::are_allocated(ffi::get_gres_types().as_deref())
        && gpus::are_unlisted(&gpus::of_node(&environment))
    {
        return Ok(Vec::new());
    }
    machine.visible_gpus(Path::new("/"), &environment)
}

/// `cores` is a list in Slurm's own numbering.
fn confine(mut machine: Machine, cores: &str) -> Result<Machine> {
    machine.confine(&ffi::map_cores_to_cpus(cores)?);
    ensure!(!machine.cores.is_empty(), "none of Slurm's cores {cores} is in the task's cpuset");
    Ok(machine)
}
