//! Binds a node's tasks, in their own processes, as the user. Slurm has bound them by then.

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use log::Level;
use serde::{Deserialize, Serialize};
use topo_order_core::binding::{self, Binding, Mode, Tasks};
use topo_order_core::job::BindingRequest;
use topo_order_core::launch::TaskEnvironment;
use topo_order_core::machine::{CpuSet, Gpu, Machine};
use topo_order_core::slurm::{Environment, job};
use topo_order_core::torchrun::WorkerBindings;
use topo_order_core::traffic::Traffic;

use super::cpuset;
use super::resources::{NodeResources, list_task_gpus, read_machine};
use crate::shared_memory::{OncePerNode, TaskBarrier};
use crate::task::Task;
use crate::{ffi, logger};

/// slurmstepd creates it before it forks the tasks.
pub struct NodeBinder {
    request: BindingRequest,
    /// Whether the user has placed the tasks, with `--cpu-bind` or by naming their memory.
    keeps_cpus: bool,
    keeps_gpus: bool,
    /// From `--mem-bind=local`.
    has_local_memory: bool,
    /// From `--threads-per-core` or `--hint=nomultithread`.
    threads_per_core: Option<usize>,
    /// Each task may see other GPUs, so none can decide alone.
    barrier: TaskBarrier,
    bindings: OncePerNode,
    unordered_resources: OncePerNode,
    /// Set in a bound task that is the only one on its node.
    pub worker_bindings: Option<WorkerBindings>,
}

/// What Slurm has given one task.
#[derive(Serialize, Deserialize)]
struct TaskAllocation {
    cpus: CpuSet,
    gpus: Result<Vec<Gpu>, String>,
}

impl NodeBinder {
    /// `environment` must still be srun's. After the fork it describes the binding that Slurm chose.
    pub fn new(request: BindingRequest, environment: Environment) -> Result<Self> {
        let get_value = |name| environment(name).unwrap_or_default();
        let threads_per_core = get_value("SLURM_THREADS_PER_CORE").parse().ok().filter(|&count| count > 0);
        // Options such as --ntasks-per-socket imply a type too, and `--cpu-bind=verbose` has none.
        let has_cpu_bind = request.has_cpu_bind != Some(false)
            && match get_value("SLURM_CPU_BIND_TYPE").as_str() {
                "" => false,
                "threads" => request.has_cpu_bind == Some(true) || threads_per_core.is_none(),
                _ => true,
            };
        let memory_binding = get_value("SLURM_MEM_BIND_TYPE");
        Ok(Self {
            request,
            keeps_cpus: has_cpu_bind || !matches!(memory_binding.as_str(), "" | "none" | "local"),
            keeps_gpus: request.has_gpu_bind
                || !get_value("SLURM_GPU_BIND").is_empty()
                || get_value("SLURM_TRES_BIND").contains("gpu"),
            has_local_memory: memory_binding == "local",
            threads_per_core,
            barrier: TaskBarrier::new()?,
            bindings: OncePerNode::new()?,
            unordered_resources: OncePerNode::new()?,
            worker_bindings: None,
        })
    }

    /// In slurmstepd, after it has forked all tasks and before it releases the task `pid`.
    pub fn finish_forking(&mut self, pid: i32) {
        let is_first_call = self.barrier.close();
        if is_first_call && self.may_use_job_cpus() {
            cpuset::extend_to_job(pid).unwrap_or_else(|error| log::info!("{error:#}"));
        }
    }

    /// Whether the tasks may move from the step's cores to the job's others.
    pub(super) fn may_use_job_cpus(&self) -> bool {
        self.request.job_gpu_count.is_some() && !self.keeps_cpus
    }

    /// Binds a task whose rank stays where Slurm put it.
    pub fn bind_unordered_task(&mut self, task: &Task, environment: &mut TaskEnvironment) -> Result<()> {
        logger::show_warnings(self.request.is_explicit);
        let find_resources = || NodeResources::find(task, self, read_machine(task, true), Ok(Vec::new()));
        if let Some(resources) = self.unordered_resources.get_or_init(find_resources)? {
            self.bind_task(task, &resources, environment);
        }
        Ok(())
    }

    /// Binds the calling task and sets its variables. If that fails, Slurm's binding stays.
    pub fn bind_task(&mut self, task: &Task, resources: &NodeResources, environment: &mut TaskEnvironment) {
        logger::show_warnings(self.request.is_explicit);
        if let Err(error) = self.try_bind_task(task, resources, environment) {
            log::warn!("Slurm's binding stays for a task on {}: {error:#}", task.get_node_name());
        }
    }

    fn try_bind_task(
        &mut self,
        task: &Task,
        resources: &NodeResources,
        environment: &mut TaskEnvironment,
    ) -> Result<()> {
        let (index, count) = (task.spank.task_id()? as usize, task.spank.job_local_task_count()? as usize);
        let original_cpus = CpuSet::allowed()?;
        let gpus = list_task_gpus(task, &resources.machine).map_err(|error| error.to_string());
        let allocations =
            self.barrier.exchange(index, count, TaskAllocation { cpus: original_cpus.clone(), gpus })?;
        let bindings = self.bindings.get_or_init(|| {
            let bindings = self.divide_node(task, resources, allocations, count);
            bindings
                .inspect_err(|error| {
                    log::warn!("Slurm's binding stays on {}: {error:#}", task.get_node_name())
                })
                .ok()
        })?;
        let Some(bindings) = bindings else { return Ok(()) };
        let binding =
            bindings.get(index).with_context(|| format!("no binding for local task {index} of {count}"))?;
        if binding.cpus != original_cpus {
            if self.has_local_memory {
                ffi::set_memory_nodes(&binding.numa)?;
            }
            binding.cpus.bind()?;
        }
        if count == 1 {
            let mode = if self.keeps_gpus { Mode::Near } else { self.request.mode };
            self.worker_bindings =
                Some(WorkerBindings::new(&resources.machine, binding, mode, &|name| environment.get(name)));
        }
        // A count of threads that assumes exclusive CPUs would oversubscribe shared ones.
        if bindings.iter().flat_map(|binding| binding.cpus.iter()).all_unique() {
            environment.add_cpu_binding(binding);
        }
        environment.add_device_binding(binding, self.request.mode, self.keeps_gpus);
        Ok(())
    }

    fn divide_node(
        &self,
        task: &Task,
        resources: &NodeResources,
        allocations: Vec<TaskAllocation>,
        count: usize,
    ) -> Result<Vec<Binding>> {
        ensure!(
            allocations.len() == count,
            "only {} of the node's {count} tasks have started",
            allocations.len()
        );
        let (original_cpus, visible_gpus): (Vec<_>, Vec<_>) =
            allocations.into_iter().map(|allocation| (allocation.cpus, allocation.gpus)).unzip();
        let visible_gpus: Vec<_> =
            visible_gpus.into_iter().map(|gpus| gpus.map_err(|cause| anyhow!(cause))).try_collect()?;
        let gpus = visible_gpus.iter().flatten().unique().cloned().collect_vec();
        let thread_count = self.threads_per_core.unwrap_or(usize::MAX);
        let restrict = |machine: &Machine| {
            let mut machine = Machine { gpus: gpus.clone(), ..machine.clone() };
            machine.confine(
                &machine.cores.iter().flat_map(|core| core.cpus.iter().take(thread_count)).collect(),
            );
            machine
        };
        let machine = restrict(&resources.machine);
        // Later steps that need GPUs would get the cores that these tasks move to.
        let has_all_gpus = self
            .request
            .job_gpu_count
            .is_some_and(|count| gpus.len() >= resources.machine.gpus.len().min(count as usize));
        let job_machine = resources.job_machine.as_ref().filter(|_| has_all_gpus).map(restrict);

        let traffic = Traffic::new(count, resources.flows.clone())?;
        let cpus_per_task = job::cpus_per_task(&|name| task.get_variable(name)).map(|cpus| cpus as usize);
        let tasks = Tasks {
            count,
            // A step that does not take the job's count of CPUs still has the job's variable.
            cpus: cpus_per_task.filter(|cpus| cpus.saturating_mul(count) <= machine.cpus().len()),
            traffic: (!traffic.flows().is_empty()).then_some(&traffic),
            seen_gpus: Some(&visible_gpus),
            given_cpus: None,
        };
        // Most nodes would log the same, so only the step's first one warns.
        let (host, level) =
            (task.get_node_name(), if task.spank.job_nodeid()? == 0 { Level::Warn } else { Level::Info });
        if !self.keeps_cpus {
            match machine.check_locality().and_then(|()| binding::bind(&machine, &tasks)) {
                Ok(bindings) => {
                    let nearer = job_machine.and_then(|job_machine| {
                        let moved = move_near_gpus(&job_machine, &tasks, &bindings)?;
                        Some((job_machine, moved))
                    });
                    let (machine, bindings) = nearer.unwrap_or((machine, bindings));
                    self.log_result(&host, level, &machine, &tasks, &bindings);
                    return Ok(bindings);
                }
                Err(error) => log::log!(level, "Slurm's binding of CPUs stays on {host}: {error:#}"),
            }
        }
        binding::bind(&machine, &Tasks { given_cpus: Some(&original_cpus), ..tasks })
    }

    fn log_result(&self, host: &str, level: Level, machine: &Machine, tasks: &Tasks, bindings: &[Binding]) {
        let far_count = count_far_tasks(machine, bindings);
        if far_count > 0 {
            log::log!(
                level,
                "the step lacks the cores beside the GPUs of {far_count} of its {} tasks on {host}; the only step \
                 of an --exclusive job has them all",
                tasks.count
            );
        }
        if self.request.has_report
            && machine.gpus.is_empty()
            && let Ok(Some(gain)) = binding::gain(machine, tasks, bindings)
        {
            log::log!(level, "inside {host}: {gain}");
        }
    }
}

/// `bindings` on the job's cores, with as many cores and threads, if fewer tasks are then far from their GPUs.
fn move_near_gpus(job_machine: &Machine, tasks: &Tasks, bindings: &[Binding]) -> Option<Vec<Binding>> {
    let far_count = Some(count_far_tasks(job_machine, bindings)).filter(|&count| count > 0)?;
    let core_count = bindings.iter().map(|binding| binding.cores).max();
    let mut moved = binding::bind(job_machine, &Tasks { cpus: core_count, ..*tasks }).ok()?;
    moved.iter_mut().zip(bindings).for_each(|(new, old)| new.threads = old.threads);
    (count_far_tasks(job_machine, &moved) < far_count).then_some(moved)
}

fn count_far_tasks(machine: &Machine, bindings: &[Binding]) -> usize {
    bindings
        .iter()
        .filter(|binding| binding.gpus.iter().any(|gpu| !machine.is_near(&binding.cpus, gpu)))
        .count()
}
