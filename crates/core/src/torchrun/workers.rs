//! The binding of each worker that torchrun may start inside one bound task.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::binding::{self, Binding, Mode, THREADS, Tasks};
use crate::machine::Machine;
use crate::slurm::Environment;

/// Only torchrun knows its `--nproc-per-node`, so each count up to this, or up to the GPU count, is prepared.
const MAX_WORKER_COUNT: usize = 16;
const GPU_LIST_VARIABLES: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"];

/// What the Python module reads from the archive.
#[derive(Debug, Serialize)]
pub struct WorkerBindings {
    /// If the agent's CPUs, or one of its variables, differ from the task's, the user has chosen them.
    task: ProcessBinding,
    /// The same holds for these, which decide the GPU of a `LOCAL_RANK`.
    gpu_lists: BTreeMap<&'static str, Option<String>>,
    /// By worker count, and then by `LOCAL_RANK`.
    workers: BTreeMap<usize, Vec<ProcessBinding>>,
    /// The task's threads, which unbound workers divide among them.
    thread_count: usize,
    thread_variables: [&'static str; 2],
}

#[derive(Debug, Serialize)]
struct ProcessBinding {
    cpus: Vec<u32>,
    variables: BTreeMap<&'static str, String>,
}

impl ProcessBinding {
    fn new(binding: &Binding, user_environment: Environment) -> Self {
        // Never `Mode::Own`: a worker selects its GPU by `LOCAL_RANK` among all of the task's.
        let variables = binding.variables(Mode::Near, user_environment).into_iter().collect();
        Self { cpus: binding.cpus.iter().collect(), variables }
    }
}

impl WorkerBindings {
    /// Divides the part of `machine` that `task` has. `user_environment` is the task's environment
    /// before the variables of its binding are set, and `mode` is that binding's.
    pub fn new(machine: &Machine, task: &Binding, mode: Mode, user_environment: Environment) -> Self {
        let mut machine = Machine { gpus: task.gpus.clone(), ..machine.clone() };
        machine.confine(&task.cpus);
        let bind_workers = |count: usize| {
            // With fewer workers than GPUs, the last GPUs stay idle.
            let gpus = task.gpus.iter().cycle().take(count).map(|gpu| vec![gpu.clone()]).collect_vec();
            let tasks = Tasks { count, seen_gpus: (!gpus.is_empty()).then_some(&gpus), ..Tasks::default() };
            // This fails only for more workers than CPUs, and those stay unbound.
            let bindings = binding::bind(&machine, &tasks).ok()?;
            Some((
                count,
                bindings.iter().map(|worker| ProcessBinding::new(worker, user_environment)).collect(),
            ))
        };
        let task_variables: BTreeMap<_, _> = task.variables(mode, user_environment).into_iter().collect();
        let get_task_variable = |name| task_variables.get(name).cloned().or_else(|| user_environment(name));
        Self {
            task: ProcessBinding::new(task, user_environment),
            gpu_lists: GPU_LIST_VARIABLES.into_iter().map(|name| (name, get_task_variable(name))).collect(),
            // A single worker keeps the whole task, since it may use all of its GPUs.
            workers: (2..=MAX_WORKER_COUNT.max(task.gpus.len())).filter_map(bind_workers).collect(),
            thread_count: task.threads,
            thread_variables: ["OMP_NUM_THREADS", THREADS],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::binding::tests::create_gpu_machine;

    fn bind_workers(user_environment: Environment) -> WorkerBindings {
        let machine = create_gpu_machine();
        let task = binding::bind(&machine, &Tasks { count: 1, ..Tasks::default() }).unwrap().remove(0);
        WorkerBindings::new(&machine, &task, Mode::Own, user_environment)
    }

    #[test]
    fn worker_gets_the_cores_beside_the_gpu_of_its_local_rank() {
        let bindings = bind_workers(&|_| None);
        let first_cpus =
            bindings.workers[&4].iter().map(|worker| (worker.cpus[0], worker.cpus.len())).collect_vec();
        assert_eq!(first_cpus, [(16, 8), (24, 8), (0, 8), (8, 8)]);
        let second_of_two = &bindings.workers[&2][1].variables;
        assert_eq!(second_of_two[binding::GPUS], "1");
        assert_eq!(second_of_two["OMP_NUM_THREADS"], "8");
        assert!(!second_of_two.contains_key("CUDA_VISIBLE_DEVICES"));
    }

    #[test]
    fn user_thread_count_is_kept() {
        let bindings = bind_workers(&|name| (name == "OMP_NUM_THREADS").then(|| "8".into()));
        assert!(!bindings.task.variables.contains_key("OMP_NUM_THREADS"));
        assert!(!bindings.workers[&4][0].variables.contains_key("OMP_NUM_THREADS"));
    }
}
