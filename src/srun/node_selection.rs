//! Makes a step on some of the job's nodes take them in the job's order, by setting srun's options.
//!
//! A forced node list makes a step wait for those nodes, so it is set only if they are free. A lock in the
//! job's directory keeps the job's other sruns from taking them before the step exists.

use std::env;
use std::fs::{File, TryLockError};
use std::io::{Read, Write};

use anyhow::{Context, Result};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use topo_order_core::hostlist::{Hosts, counts};
use topo_order_core::job::{JobOrder, NodeUsage, Settings, StepId, StepShape, select_nodes};
use topo_order_core::slurm::{Controller, job, process_environment};
use topo_order_core::timeout::wait_until;

use crate::ffi::{self, SrunOptions};
use crate::planning;

/// With one of these, the tasks that fit on a node do not follow from its CPU count.
const HARDWARE_OPTIONS: [&str; 14] = [
    "cores-per-socket",
    "cpus-per-gpu",
    "extra-node-info",
    "gpus-per-socket",
    "gpus-per-task",
    "gres",
    "hint",
    "mem-per-gpu",
    "ntasks-per-core",
    "ntasks-per-gpu",
    "ntasks-per-socket",
    "sockets-per-node",
    "threads-per-core",
    "tres-per-task",
];

/// Held from before a step is requested until it exists: exclusively by an srun that chooses nodes, and
/// shared by all others. The file lists the steps that hold no CPUs, which the controller does not tell.
pub struct StepCreationLock {
    file: File,
    overlaps: bool,
}

impl StepCreationLock {
    fn open(job_order: &JobOrder, overlaps: bool) -> Option<Self> {
        let path = job_order.directory.as_ref()?.join(".steps");
        Some(Self { file: File::options().read(true).append(true).create(true).open(path).ok()?, overlaps })
    }

    fn read_overlapping_steps(&self) -> Result<Vec<u32>> {
        let mut text = String::new();
        (&self.file).read_to_string(&mut text)?;
        Ok(text.lines().filter_map(|line| line.parse().ok()).collect())
    }

    pub fn release(mut self, step: StepId) {
        // Without this line, later steps only avoid this step's nodes.
        if self.overlaps {
            _ = self.file.write_all(format!("{}\n", step.step).as_bytes());
        }
        // Closing would not release it, since srun has forked a process that shares the open file.
        _ = self.file.unlock();
    }
}

/// Chooses the nodes if the step `is_ordered`. Returns the lock to release once the step exists.
pub fn prepare_nodes(
    job_order: &JobOrder,
    options: &SrunOptions,
    settings: &Settings,
    is_ordered: bool,
    is_launcher: bool,
) -> Option<StepCreationLock> {
    // From 23.11, Slurm charges a launcher's daemons no CPUs.
    let overlaps = options.is_set("overlap")
        || is_launcher && ffi::SLURM_RELEASE >= (23, 11)
        || options.is_set("external-launcher");
    let lock = StepCreationLock::open(job_order, overlaps);
    let is_exclusive = is_ordered
        && choose_nodes(job_order, options, settings, lock.as_ref(), overlaps).unwrap_or_else(|error| {
            log::warn!("Slurm chooses the step's nodes: {error:#}");
            false
        });
    if let Some(lock) = lock.as_ref().filter(|_| !is_exclusive) {
        wait_until(settings.timeout, || {
            !matches!(lock.file.try_lock_shared(), Err(TryLockError::WouldBlock))
        });
    }
    lock
}

/// Returns whether it has set a node list under the exclusive lock.
fn choose_nodes(
    job_order: &JobOrder,
    options: &SrunOptions,
    settings: &Settings,
    lock: Option<&StepCreationLock>,
    overlaps: bool,
) -> Result<bool> {
    let is_heterogeneous =
        job::is_heterogeneous(&process_environment) || env::args_os().any(|word| word == ":");
    let has_own_nodes = ["nodelist", "nodefile"].iter().any(|name| options.is_set(name))
        || options.get("distribution").is_some_and(|distribution| distribution.contains("arbitrary"))
        || process_environment("SLURM_HOSTFILE").is_some();
    // From 26.11, Slurm lists a job's nodes by switch, but `--relative` still counts them by name.
    let counts_by_name = options.is_set("relative") && ffi::SLURM_RELEASE >= (26, 11);
    if !options.is_available()
        || is_heterogeneous
        || has_own_nodes
        || job_order.nodelist == job_order.original_nodelist && !counts_by_name
    {
        return Ok(false);
    }
    let (hosts, original_hosts): (_, Hosts) = (job_order.get_hosts()?, job_order.original_nodelist.parse()?);
    let relative: Option<usize> = options.get("relative").and_then(|index| index.parse().ok());
    let excluded: Hosts = options.get("exclude").unwrap_or_default().parse()?;
    let excluded: FxHashSet<_> = excluded.iter().collect();
    let list_candidates = |hosts: &Hosts| -> Hosts {
        hosts.iter().skip(relative.unwrap_or(0)).filter(|host| !excluded.contains(host)).collect()
    };
    let (candidates, original_candidates) = (list_candidates(&hosts), list_candidates(&original_hosts));
    let controller = planning::create_controller(settings)?;
    let shape = get_step_shape(options, &candidates, &controller, overlaps, relative.is_some());
    let node_count = shape.map_or(candidates.len(), |shape| shape.node_count);
    let take_first = |hosts: &Hosts| -> Hosts { hosts.iter().take(node_count).collect() };
    let is_native = !counts_by_name
        && job::has_same_nodes(&candidates, &original_candidates)
        && job::has_same_nodes(&take_first(&candidates), &take_first(&original_candidates));
    // Slurm reports a step that needs more nodes than it may use.
    if is_native || node_count > candidates.len() || node_count == 0 {
        return Ok(false);
    }

    let is_locked = lock.is_some_and(|lock| lock.file.try_lock().is_ok());
    // Without a lock a choice may make the step wait. Only `--relative`, which names its nodes, is worth that.
    let may_choose = relative.is_some() || is_locked && !needs_specific_nodes(options, &hosts, &controller);
    let free_nodes = shape.filter(|_| may_choose).and_then(|shape| {
        let nodes = find_free_nodes(job_order, list_candidates, shape, &controller, lock);
        nodes.inspect_err(|error| log::warn!("cannot tell which nodes are free: {error:#}")).ok().flatten()
    });
    if let Some(index) = relative {
        options.reset("relative");
        match &free_nodes {
            Some(nodes) => options.set("nodelist", &nodes.to_string())?,
            None if shape.is_some() => options.set("nodelist", &take_first(&candidates).to_string())?,
            None if index > 0 => {
                options.set("exclude", &hosts.iter().take(index).collect::<Hosts>().to_string())?
            }
            None => {}
        }
    } else if let Some(nodes) = &free_nodes {
        options.set("nodelist", &nodes.to_string())?;
    }
    Ok(is_locked && free_nodes.is_some())
}

/// Whether the step asks for something that not all of the job's `hosts` need have.
fn needs_specific_nodes(options: &SrunOptions, hosts: &Hosts, controller: &Controller) -> bool {
    let names_type =
        |name| options.get(name).is_some_and(|request| request.replace("gres:", "").matches(':').count() > 1);
    let lacks_job_value = |name| process_environment(name).is_none_or(|size| size == "0");
    let depends_on_hardware = HARDWARE_OPTIONS.iter().any(|name| options.is_set(name))
        || options.is_set("mem-per-cpu") && lacks_job_value("SLURM_MEM_PER_CPU");
    let are_nodes_alike = || {
        read_cpu_counts().is_ok_and(|counts| counts.values().all_equal()) && controller.are_nodes_alike(hosts)
    };
    ["constraint", "gpus"].iter().any(|name| options.is_set(name))
        || names_type("gres")
        || options.get("gpus-per-node") != process_environment("SLURM_GPUS_PER_NODE")
        || options.is_set("mem") && lacks_job_value("SLURM_MEM_PER_NODE")
        || depends_on_hardware && !are_nodes_alike()
}

/// `None` if Slurm decides how many nodes the step gets.
fn get_step_shape(
    options: &SrunOptions,
    candidates: &Hosts,
    controller: &Controller,
    overlaps: bool,
    is_relative: bool,
) -> Option<StepShape> {
    let get_count = |name| options.get(name).and_then(|count| count.parse::<u32>().ok());
    let (task_count, tasks_per_node) = (get_count("ntasks"), get_count("ntasks-per-node"));
    let own_cpus_per_task = get_count("cpus-per-task");
    let cpus_per_task = if options.is_set("overcommit") { 0 } else { own_cpus_per_task.unwrap_or(1) };
    let count_packed_nodes = || {
        let (cpu_counts, mut remaining_count) = (read_cpu_counts().ok()?, task_count?);
        let last_index = candidates.iter().position(|host| {
            let capacity = cpu_counts.get(host).map_or(0, |&count| count / cpus_per_task.max(1));
            remaining_count =
                remaining_count.saturating_sub(capacity.min(tasks_per_node.unwrap_or(u32::MAX)));
            remaining_count == 0
        });
        Some(last_index? + 1)
    };
    let is_packed = || match options.get("distribution").unwrap_or_default().to_lowercase() {
        text if text.contains("pack") => !text.contains("nopack"),
        text => !text.starts_with("cyclic") && controller.packs_nodes(),
    };
    // A maximum of 0 means none. srun gives a packed step a range.
    let range = options.get("nodes").unwrap_or_else(|| candidates.len().to_string());
    let counts: Vec<usize> = range.trim_end_matches("-0").split('-').map(str::parse).try_collect().ok()?;
    let node_count = match counts[..] {
        [count] => count,
        [min, max] if is_packed() => count_packed_nodes()?.min(max).max(min),
        [min, max] => candidates.len().min(max).max(min),
        _ => return None,
    };
    let node_count = node_count.min(task_count.map_or(usize::MAX, |count| count as usize));
    Some(StepShape {
        node_count,
        task_count: task_count.unwrap_or(node_count as u32 * tasks_per_node.unwrap_or(1)),
        tasks_per_node,
        cpus_per_task,
        is_exact: own_cpus_per_task.is_some() || options.is_set("exact") || options.is_set("exclusive"),
        overlaps,
        is_relative,
    })
}

/// The job's CPUs on each node. MPICH changes the job's other variables for its srun.
fn read_cpu_counts() -> Result<FxHashMap<String, u32>> {
    let hosts: Hosts = process_environment(job::NODELIST).unwrap_or_default().parse()?;
    let cpu_counts =
        counts::expand(&process_environment(job::CPUS_PER_NODE).unwrap_or_default(), hosts.len());
    Ok(hosts.iter().map(String::from).zip(cpu_counts.context(job::CPUS_PER_NODE)?).collect())
}

fn find_free_nodes(
    job_order: &JobOrder,
    list_candidates: impl Fn(&Hosts) -> Hosts,
    shape: StepShape,
    controller: &Controller,
    lock: Option<&StepCreationLock>,
) -> Result<Option<Hosts>> {
    let cpu_counts = read_cpu_counts()?;
    let overlapping = lock.map(StepCreationLock::read_overlapping_steps).transpose()?.unwrap_or_default();
    let used = controller.get_used_cpus(job_order.job_id, &overlapping)?;
    // `--relative` does not count a node that has failed.
    let candidates =
        list_candidates(&job_order.get_hosts()?.iter().filter(|host| used.contains_key(*host)).collect());
    let nodes = candidates.iter().filter_map(|name| {
        Some(NodeUsage { name, cpu_count: *cpu_counts.get(name)?, used_cpu_count: used[name] })
    });
    Ok(select_nodes(&nodes.collect_vec(), shape))
}
