//! `topo-order run`

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{self, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::value_parser;
use topo_order_core::binding::Mode;
use topo_order_core::job::{Flag, Options};
use topo_order_core::machine::CpuSet;
use topo_order_core::placement::Pattern;
use topo_order_core::recording;
use topo_order_core::slurm::{Allocation, Controller, Source, process_environment};
use topo_order_core::topology::Topology;
use topo_order_formats::AllFormats;
use topo_order_formats::load_pattern;

use super::options::TopologyOptions;
use crate::run::{BaseEnv, Launch, Launcher, LauncherParser, Run, Script, Size, merger, probe, rank};

/// The options with which a run starts this command again.
const OWN_ROLES: [&str; 3] = ["as_probe", "as_rank", "as_merger"];

/// Start a program with its ranks ordered and pinned
///
/// The plugin is not required. Outside an allocation the program runs on this machine, unpinned.
#[derive(clap::Args)]
#[command(override_usage = "topo-order run --launcher <LAUNCHER> [OPTIONS] -- <PROGRAM> [ARGS]...")]
pub struct Args {
    /// What starts the ranks
    #[arg(long, value_parser = LauncherParser, required_unless_present_any = OWN_ROLES)]
    launcher: Option<Launcher>,

    /// The number of ranks [default: the allocation's]
    #[arg(long, short = 'n', value_name = "N", value_parser = value_parser!(u32).range(1..))]
    ntasks: Option<u32>,

    /// Use this many nodes, as near to the first as can be
    #[arg(long, short = 'N', value_name = "N", value_parser = value_parser!(u32).range(1..))]
    nodes: Option<u32>,

    /// The ranks on each node [default: the allocation's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), conflicts_with = "ntasks")]
    tasks_per_node: Option<u32>,

    /// The cores of each rank, and its OMP_NUM_THREADS [default: by the job's --cpus-per-task]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    threads: Option<u32>,

    /// Use only these nodes of the allocation; rank 0 is on the first
    #[arg(long, value_name = "EXPR")]
    nodelist: Option<String>,

    /// Use only these CPUs of each node, by the system's ids, such as 0-15,64-79
    #[arg(long, value_name = "LIST")]
    cpus: Option<CpuSet>,

    #[command(flatten)]
    topology: TopologyOptions,

    #[arg(long, help = format!("The communication pattern: {} [default: the job's --topo-pattern, or ring]", Pattern::EXAMPLES))]
    pattern: Option<String>,

    /// Put each rank beside its GPU and NIC: `near`, or `own`, which also hides the other devices
    #[arg(long, value_name = "MODE", num_args = 0..=1, default_missing_value = "near")]
    bind: Option<Mode>,

    /// With --bind, never choose these NICs or ports [default: exclude_nics in plugstack.conf]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    exclude_nics: Option<Vec<String>>,

    /// Keep this run's MPI traffic as a Matrix Market file, for `--pattern traffic:FILE`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    /// Print the plan's report, and after a recorded run what it really sent
    #[arg(long)]
    report: bool,

    /// The environment to start from
    #[arg(long, default_value = "inherit")]
    base_env: BaseEnv,

    /// Load this environment module; may be repeated
    #[arg(long = "module", value_name = "NAME")]
    modules: Vec<String>,

    /// Activate this Python virtual environment
    #[arg(long, value_name = "DIR")]
    venv: Option<PathBuf>,

    /// Start the program in this directory
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,

    /// Print the bash script instead of running it
    #[arg(long)]
    script: bool,

    /// Have the launcher and each rank report their bindings
    #[arg(long, short)]
    verbose: bool,

    /// The program and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, required_unless_present_any = OWN_ROLES)]
    command: Vec<OsString>,

    /// This is the probe's task on a node; a value lists the excluded NICs in place of the site's
    #[arg(long, hide = true, exclusive = true)]
    as_probe: Option<Option<String>>,

    /// The launcher has started this as a rank
    #[arg(long, hide = true, exclusive = true)]
    as_rank: bool,

    /// The launcher of a recorded run has ended
    #[arg(long, hide = true, exclusive = true)]
    as_merger: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(names) = &self.as_probe {
            let excluded_nics: Option<Vec<_>> =
                names.as_ref().map(|list| list.split_terminator(',').map(String::from).collect());
            let report = probe::report_here(excluded_nics.as_deref())?;
            return super::output::print(|out| out.write_all(&report));
        } else if self.as_merger {
            merger::merge()?.iter().for_each(|report| eprint!("\n{report}"));
            return Ok(ExitCode::SUCCESS);
        }
        let Some(launcher) = self.launcher else { return Ok(become_program(rank::prepare()?)) };
        let launch = self.launch(launcher)?;
        let Self { base_env, modules, venv, chdir, command, .. } = self;
        let script = Script { base_env, modules, venv, chdir, command };
        if self.script {
            let text = script.text(&launch)?;
            return super::output::print(|out| out.write_all(&text));
        }
        Ok(become_program(script.shell(&launch)?))
    }

    fn launch(&self, launcher: Launcher) -> Result<Launch> {
        self.record.iter().try_for_each(|file| recording::check_writable(file)).context("--record")?;
        let size = Size {
            ntasks: self.ntasks,
            nodes: self.nodes,
            tasks_per_node: self.tasks_per_node,
            threads: self.threads,
            nodelist: self.nodelist.as_deref().map(str::parse).transpose().context("--nodelist")?,
            cpus: self.cpus.clone(),
        };
        let folder = path::absolute(self.chdir.as_deref().unwrap_or(".".as_ref()))?;
        let own_pattern = self.pattern.as_deref().map(load_pattern).transpose()?;
        let bind = self.bind.or_else(|| of_job(Flag::Bind, |_| get_job_options().get_bind_mode(None))?);
        let allocation = Allocation::from_environment(&process_environment)?;
        let run = Run {
            launcher,
            size,
            is_jobs_pattern: own_pattern.is_none(),
            pattern: own_pattern.or_else(|| of_job(Flag::Pattern, load_pattern)).unwrap_or_default(),
            bind,
            excluded_nics: self.exclude_nics.clone().or(bind.is_none().then(Vec::new)),
            record: self.record.clone().or_else(|| of_job(Flag::Record, |file| Ok(file.into()))),
            report: self.report || of_job(Flag::Report, |_| Ok(())).is_some(),
            command: self.command.clone(),
            folder: folder.canonicalize().unwrap_or(folder),
            verbose: self.verbose,
        };
        match allocation {
            Some(allocation) => run.in_allocation(&allocation, &self.topology(&allocation)?),
            None => run.on_this_machine(),
        }
    }

    /// Pinning is worth having without the controller's topology too.
    fn topology(&self, allocation: &Allocation) -> Result<Topology> {
        let is_named = self.topology.topology.is_some() || self.topology.topology_name.is_some();
        let load = |source: &str| {
            source.parse::<Source>()?.load(
                &Controller::default(),
                &AllFormats,
                allocation.partition.as_deref(),
                None,
            )
        };
        let jobs = (!is_named).then(|| of_job(Flag::Topology, load)).flatten();
        match jobs.map_or_else(|| self.topology.load(Some(allocation)), Ok) {
            Err(error) if !is_named => {
                if allocation.hosts.len() > 1 {
                    log::warn!("all nodes count as equally near: {error:#}");
                }
                Ok(Topology::default())
            }
            loaded => loaded,
        }
    }
}

fn get_job_options() -> Options {
    Options::inherit(&|name| std::env::var_os(name))
}

/// The plugin's option, if the job was given it. As for a step, one that is of no use stops nothing.
fn of_job<T>(flag: Flag, read: impl FnOnce(&str) -> Result<T>) -> Option<T> {
    let value = get_job_options().get(flag)?.to_string_lossy().into_owned();
    read(&value)
        .inspect_err(|error| log::warn!("going on without the job's --{}: {error:#}", flag.name()))
        .ok()
}

/// Returns only if the program cannot start, with the status that a shell would give.
fn become_program(mut program: Command) -> ExitCode {
    let error = program.exec();
    log::error!("error: cannot run {}: {error}", program.get_program().display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}
