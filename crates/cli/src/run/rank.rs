//! What runs on a node between the launcher and the program.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStringExt;
use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::fs::{MemfdFlags, memfd_create};
use topo_order_core::binding::{Binding, THREADS};
use topo_order_core::launch::TaskEnvironment;
use topo_order_core::launch::variables;
use topo_order_core::machine::CpuSet;
use topo_order_core::packing::{part_names, unpack};
use topo_order_core::recording::{self, PRELOAD};
use topo_order_core::slurm::{gpus, job, process_environment, step};
use topo_order_core::torchrun::{self, PYTHON_PATH, WorkerBindings};

use super::launch::Launch;
use super::pinning::Pinning;
use super::probe;
use super::probe::read_machine;

/// The program and its arguments, in the shell's quotes. On a launcher's own command line, some
/// arguments, such as `:`, would not stay text.
pub(super) const COMMAND: &str = "TOPO_ORDER_RUN_COMMAND";
/// The [`Launch`], packed.
pub(super) const LAUNCH: &str = "TOPO_ORDER_RUN_LAUNCH";
/// Each rank holds its own copy of the rankfile, in memory.
const MAX_RANKFILE_RANK_COUNT: usize = 20_000;

/// Binds this process as planned, and returns the program that it should become.
pub fn prepare() -> Result<Command> {
    let words = shlex::bytes::split(&joined(COMMAND)).unwrap_or_default();
    let mut words = words.into_iter().map(OsString::from_vec);
    let mut program = Command::new(words.next().context("the launcher did not pass on the environment")?);
    let launch: Launch = unpack(&joined(LAUNCH)).context(LAUNCH)?;
    let rank = launch.launcher.rank_variable().map_or(Ok(0), |name| {
        let rank = process_environment(name).and_then(|rank| rank.parse().ok());
        rank.with_context(|| format!("the launcher did not give the rank in {name}"))
    })?;
    let node = launch.plan.node_of_rank().get(rank).with_context(|| format!("rank {rank} is not planned"))?;
    let node = *node as usize;

    let mut environment = inherit_environment(&launch);
    environment.set_managed(variables::describe_plan(&launch.plan, Some(node), None));
    if !launch.is_local {
        // Slurm numbers the nodes in its own order, and a launcher may have copied another node's value.
        environment.set(job::NODE_ID, node.to_string());
    }
    if let Some(threads) = launch.threads {
        environment.set_managed(["OMP_NUM_THREADS", THREADS].map(|name| (name, threads.to_string())));
    }
    let mut worker_bindings = None;
    match &launch.pinning {
        Some(pinning) => {
            let binding = settle(&launch, pinning, rank).with_context(|| format!("rank {rank}"))?;
            for (name, value) in &pinning.nodes[node].gpu_variables {
                set_or_remove(&mut environment, name, value.as_ref());
            }
            let is_alone =
                launch.plan.node_of_rank().iter().filter(|&&other| other as usize == node).count() == 1;
            if let Some(mode) = launch.bind.filter(|_| is_alone) {
                let (machine, get_variable) =
                    (read_machine(launch.excluded_nics.as_deref())?, |name: &str| environment.get(name));
                worker_bindings = Some(WorkerBindings::new(&machine, binding, mode, &get_variable));
            }
            environment.add_cpu_binding(binding);
            launch.bind.into_iter().for_each(|mode| environment.add_device_binding(binding, mode, false));
        }
        None => environment.set_managed(variables::describe_cpus(&CpuSet::allowed()?)),
    }
    if launch.ranks() <= MAX_RANKFILE_RANK_COUNT {
        environment.set_managed([(variables::RANKFILE, keep_in_memory(|out| launch.write_rankfile(out))?)]);
    }
    add_torchrun_module(worker_bindings.as_ref(), &mut environment)?;
    if launch.recording.is_some() {
        preload_recorder(rank, &mut environment);
    }
    for (name, value) in environment.into_changes() {
        match value {
            Some(value) => program.env(name, value),
            None => program.env_remove(name),
        };
    }
    program.args(words);
    Ok(program)
}

/// The path of a file that lasts as long as this process, whatever it becomes.
pub(super) fn keep_in_memory(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<String> {
    let mut out = BufWriter::new(fs::File::from(memfd_create("topo-order", MemfdFlags::empty())?));
    fill(&mut out)?;
    Ok(format!("/proc/{}/fd/{}", process::id(), out.into_inner()?.into_raw_fd()))
}

fn joined(name: &str) -> Vec<u8> {
    part_names(name).map_while(env::var_os).flat_map(OsString::into_vec).collect()
}

/// This process's environment, without what served the launch or tells of another plan.
fn inherit_environment(launch: &Launch) -> TaskEnvironment<'static> {
    let mut environment = TaskEnvironment::new(&process_environment);
    let parts = [COMMAND, LAUNCH].map(|name| part_names(name).take_while(|name| env::var_os(name).is_some()));
    parts.into_iter().flatten().for_each(|name| environment.remove(&name));
    environment.remove_inherited(false);
    variables::ALL.iter().chain([&step::STEP_VARIABLE]).for_each(|name| environment.remove(name));
    if !launch.is_local {
        step::LAYOUT_VARIABLES.iter().chain([&gpus::PER_SOCKET]).for_each(|name| environment.remove(name));
        launch.gpu_request.iter().for_each(|(name, value)| environment.set(name, value));
        set_or_remove(
            &mut environment,
            step::CPUS_PER_TASK,
            launch.cpus_per_task.map(|count| count.to_string()),
        );
    }
    environment
}

fn set_or_remove(environment: &mut TaskEnvironment, name: &str, value: Option<impl Into<OsString>>) {
    match value {
        Some(value) => environment.set(name, value),
        None => environment.remove(name),
    }
}

fn add_torchrun_module(
    worker_bindings: Option<&WorkerBindings>,
    environment: &mut TaskEnvironment,
) -> Result<()> {
    let content = torchrun::build_archive(worker_bindings)?;
    let archive = keep_in_memory(|out| out.write_all(&content))?;
    environment
        .set(PYTHON_PATH, torchrun::append_archive(env::var_os(PYTHON_PATH).as_deref(), archive.as_ref())?);
    Ok(())
}

fn preload_recorder(rank: usize, variables: &mut TaskEnvironment) {
    let mut preload = || {
        let recorder = recording::recorder_beside(&env::current_exe()?)?;
        variables.set(PRELOAD, recording::preloading(&recorder, variables.get(PRELOAD).as_deref())?);
        variables
            .set_managed(recording::nccl::get_profiler_variables(&recorder, &|name| variables.get(name)));
        anyhow::Ok(())
    };
    match preload() {
        Err(error) if rank == 0 => log::warn!("the ranks run without the recorder: {error:#}"),
        _ => {}
    }
}

/// Launchers misplace ranks in silence, and some cannot bind unlike nodes.
fn settle<'a>(launch: &Launch, pinning: &'a Pinning, rank: usize) -> Result<&'a Binding> {
    let (lower, node) = (&launch.plan.node_of_rank()[..rank], launch.plan.node_of_rank()[rank]);
    let (here, planned) = (probe::hostname(), &pinning.nodes[node as usize].hostname);
    ensure!(&here == planned, "started on {here}, but planned for {planned}");

    let binding = &pinning.share(node as usize, lower.iter().filter(|&&other| other == node).count()).binding;
    let (cpus, given) = (&binding.cpus, CpuSet::allowed()?);
    if &given != cpus {
        cpus.bind()?;
        let bound = CpuSet::allowed()?;
        ensure!(&bound == cpus, "planned for CPUs {cpus} of {here}, but the cpuset allows only {bound}");
    }
    if launch.verbose {
        let change = if &given == cpus { String::new() } else { format!(" (started on {given})") };
        // In one write, since the ranks share their stderr.
        let line = format!("topo-order: rank {rank} runs on {here}, CPUs {cpus}{change}\n");
        io::stderr().write_all(line.as_bytes())?;
    }
    Ok(binding)
}
