//! `topo-order plan`

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use topo_order_core::hostlist::{Hosts, counts};
use topo_order_core::job::{PlannedJob, Scope, plan_job};
use topo_order_core::launch::files::{File, Files, Hardware};
use topo_order_core::launch::rankfile::Cores;
use topo_order_core::launch::variables;
use topo_order_core::launch::{JobCores, TaskEnvironment};
use topo_order_core::placement::{LauncherConstraint, Plan, Pmi, Request, SlurmOrder};
use topo_order_core::recording;
use topo_order_core::slurm::{Allocation, Controller, Source, job, pmi, process_environment};
use topo_order_core::topology::sorted;
use topo_order_formats::hostfile::Hostfile;
use topo_order_formats::load_pattern;

use super::options::{PatternOption, TopologyOptions};
use crate::report;

/// Order a job's ranks, and print a report or a launcher's file
///
/// Inside an allocation every input defaults from Slurm. With files named, Slurm is not needed.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    topology: TopologyOptions,

    /// The nodes, as a Slurm hostlist or a path with a slash; rank 0 stays on the first [default: the allocation]
    #[arg(long, short = 'w', value_name = "EXPR")]
    nodelist: Option<String>,

    /// Use only the first COUNT nodes [default: all; outside a job, the topology's]
    #[arg(long, short = 'N', value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    nodes: Option<u32>,

    /// The nodes, from lines of HOST, HOST:N or HOST slots=N
    #[arg(long, value_name = "FILE", conflicts_with = "nodelist")]
    hostfile: Option<PathBuf>,

    /// One count for all nodes, or a list such as '72(x2),36' [default: the hostfile's, the allocation's, or 1]
    #[arg(long, visible_alias = "ntasks-per-node", value_name = "COUNTS")]
    tasks_per_node: Option<String>,

    /// The job's CPUs on each node, for the rankfile's slots [default: the allocation's, or one a task]
    #[arg(long, value_name = "COUNTS")]
    cpus_per_node: Option<String>,

    /// How many of those CPUs make one core [default: the allocation's, or 1]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    cpus_per_core: Option<u32>,

    /// The job's GPUs on each node, for training patterns and DeepSpeed's slots [default: the allocation's]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    gpus_per_node: Option<u16>,

    #[command(flatten)]
    pattern: PatternOption,

    /// The --mpi of the srun that will follow this plan; its map of ranks limits how far they can scatter [default: SLURM_MPI_TYPE, or the cluster's MpiDefault]
    #[arg(long)]
    mpi: Option<Mpi>,

    /// What to print
    #[arg(long, default_value = "report")]
    format: Format,

    /// Also write every launcher's file into this directory
    #[arg(long)]
    dir: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mpi {
    None,
    Pmi2,
    Pmix,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The score and the tree, before and after
    Report,
    /// The report as one web page, with the tree's link loads drawn
    Html,
    /// Variables for the shell's eval
    Env,
    /// A line for each node
    Hosts,
    /// A line for each rank, for SLURM_HOSTFILE
    Srun,
    /// Open MPI's rankfile
    Openmpi,
    /// Intel MPI's machinefile
    Intelmpi,
    /// MPICH's machinefile
    Mpich,
    /// DeepSpeed's hostfile
    Deepspeed,
    /// Each node's switch, by number
    Switches,
    /// The whole plan
    Json,
}

impl Format {
    fn file(self) -> Option<File> {
        match self {
            Self::Report | Self::Html | Self::Env => None,
            Self::Hosts => Some(File::Hosts),
            Self::Srun => Some(File::Srun),
            Self::Openmpi => Some(File::OpenMpi),
            Self::Intelmpi => Some(File::IntelMpi),
            Self::Mpich => Some(File::Mpich),
            Self::Deepspeed => Some(File::DeepSpeed),
            Self::Switches => Some(File::Switches),
            Self::Json => Some(File::Json),
        }
    }
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let allocation = Allocation::from_environment(&process_environment)?;
        let pattern = load_pattern(&self.pattern.pattern)?;
        // As for srun, a list with a slash names a file.
        let listed_file = self.nodelist.as_deref().filter(|list| list.contains('/')).map(Path::new);
        let hostfile = self.hostfile.as_deref().or(listed_file).map(Hostfile::read).transpose()?;
        let logins =
            hostfile.as_ref().filter(|file| file.logins != file.hosts).map(|file| file.logins.clone());
        let pmi = self.get_pmi(allocation.is_some());
        let request = self.request(hostfile, allocation.as_ref(), pmi)?;
        let topology = self.topology.load_for(Some(request.hosts()), allocation.as_ref())?;
        let planned = plan_job(request, &topology, Scope::default(), |request, tree| {
            let recalled = recording::recall_by_name(pattern.clone(), request, tree, &process_environment);
            recalled.inspect_err(|error| log::warn!("placing as ring: {error:#}")).unwrap_or(pattern)
        })?;
        let rebased = planned.compare_with(self.get_slurm_order()?, &topology)?;
        let PlannedJob { request, tree, pattern, plan } = rebased.as_ref().unwrap_or(&planned);

        let printed = self.format.file();
        let written = if self.dir.is_some() { &File::ALL } else { printed.as_slice() };
        let (cores, job_cores) = self.get_cores(allocation.as_ref(), request.hosts());
        let files = Files::new(plan, Hardware { cores, here: None, gpus: request.gpus_per_node() })
            .with_job_cores(job_cores)
            .with_logins(logins)
            .for_launchers(written, pmi, |constraint| {
                planned.replan(constraint, &topology, Scope::default())
            })?;
        printed
            .map_or(plan, |file| files.get_plan(file))
            .warnings()
            .iter()
            .for_each(|warning| log::warn!("{warning}"));
        let directory = self.dir.map(path::absolute).transpose().context("--dir")?;
        if let Some(directory) = &directory {
            files.write_all(directory)?;
        }
        super::output::print(|out| match (printed, self.format) {
            (Some(file), _) => files.write(file, out),
            (None, Format::Env) => write_exports(plan, directory.as_deref(), allocation.as_ref(), out),
            (None, Format::Html) => {
                let page = report::html(request, tree, pattern, plan).map_err(io::Error::other)?;
                out.write_all(page.as_bytes())
            }
            (None, _) => out.write_all(report::text(request, tree, pattern, plan).as_bytes()),
        })
    }

    /// The controller is asked only if the CPUs are Slurm's and something is written that counts cores.
    fn get_cores(&self, allocation: Option<&Allocation>, hosts: &Hosts) -> (Cores, Option<JobCores>) {
        let counts_cores = self.dir.is_some() || matches!(self.format, Format::Openmpi | Format::Json);
        let has_own_counts = self.cpus_per_node.is_some() || self.cpus_per_core.is_some();
        let Some(allocation) = allocation.filter(|_| counts_cores && !has_own_counts) else {
            let count = self.cpus_per_core.unwrap_or(1);
            return (Cores { cpus_per_core: count, threads_per_core: count }, None);
        };
        let controller = Controller::default();
        match allocation.query_cores(&controller) {
            Ok(cores) => {
                let job_id =
                    job::id(&process_environment).filter(|_| job::has_all_nodes(&allocation.hosts, hosts));
                (cores, job_id.and_then(|id| JobCores::query(&controller, id, allocation)))
            }
            Err(error) => {
                log::warn!("without --cpus-per-core, each CPU counts as a core: {error:#}");
                (Cores::default(), None)
            }
        }
    }

    /// Slurm orders ranks only by its own topology, and only a score depends on that order.
    fn get_slurm_order(&self) -> Result<SlurmOrder> {
        let has_score =
            self.dir.is_some() || matches!(self.format, Format::Report | Format::Html | Format::Json);
        if !has_score || self.topology.topology.as_ref().is_some_and(|source| *source != Source::Controller) {
            return Ok(SlurmOrder::Listed);
        }
        SlurmOrder::of_release(&Controller::default().get_version()?)
    }

    fn get_pmi(&self, is_in_job: bool) -> Pmi {
        match self.mpi {
            Some(Mpi::None) => Pmi::None,
            Some(Mpi::Pmi2) => Pmi::Pmi2,
            Some(Mpi::Pmix) => Pmi::Pmix,
            // Only a hostfile for srun depends on it, and with files named Slurm is not asked.
            None => pmi::in_use(&process_environment, || {
                let has_hostfile = self.dir.is_some() || matches!(self.format, Format::Srun);
                let has_slurm = is_in_job
                    || self.topology.topology.as_ref().is_none_or(|source| *source == Source::Controller);
                (has_hostfile && has_slurm).then(|| Controller::default().setting("MpiDefault").ok())??
            }),
        }
    }

    fn request(
        &self,
        hostfile: Option<Hostfile>,
        allocation: Option<&Allocation>,
        pmi: Pmi,
    ) -> Result<Request> {
        let (hosts, slots) = match (&self.nodelist, hostfile) {
            (list, Some(file)) => (file.hosts, list.is_none().then_some(file.slots)),
            (Some(list), None) => (list.parse().context("--nodelist")?, None),
            (None, None) => match allocation {
                Some(allocation) => (allocation.hosts.clone(), None),
                None if self.nodes.is_some() => (sorted(self.topology.load(None)?.nodes()), None),
                None => bail!("not in a Slurm allocation: give --nodelist, --hostfile or --nodes"),
            },
        };
        let node_count = self.nodes.map_or(hosts.len(), |count| count as usize);
        ensure!(
            node_count <= hosts.len(),
            "--nodes={node_count} is more than the {} nodes to choose from",
            hosts.len()
        );
        let hosts: Hosts =
            if node_count < hosts.len() { hosts.iter().take(node_count).collect() } else { hosts };
        let slots = slots.map(|slots| slots[..node_count].to_vec());
        let per_node =
            |list: &Option<String>| list.as_ref().map(|list| counts::expand(list, hosts.len())).transpose();
        let tasks = per_node(&self.tasks_per_node).context("--tasks-per-node")?;
        let tasks =
            tasks.or(slots).or_else(|| allocation?.tasks_on(&hosts)).unwrap_or_else(|| vec![1; hosts.len()]);
        let cpus = per_node(&self.cpus_per_node).context("--cpus-per-node")?;
        let reader = LauncherConstraint::Hostfile(pmi);
        let request = match allocation {
            Some(allocation) => allocation.request(hosts, &tasks, reader)?,
            None => Request::in_blocks(hosts, &tasks)?.with_constraint(reader),
        };
        let gpus = self.gpus_per_node.map(u32::from).or(request.gpus_per_node());
        Ok(request.with_resources(cpus, gpus))
    }
}

fn write_exports(
    plan: &Plan,
    directory: Option<&Path>,
    allocation: Option<&Allocation>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let this_node = allocation.and_then(|allocation| allocation.this_node.as_ref());
    let this_node = plan.nodes().iter().position(|node| Some(&node.name) == this_node);
    let mut exports = TaskEnvironment::new(&|_| None);
    exports.set_managed(variables::describe_plan(plan, this_node, directory));
    if exports.get(variables::NODELIST).is_none() {
        writeln!(out, "unset {}", variables::NODELIST)?;
    }
    for (name, value) in exports.into_changes().into_iter().filter_map(|(name, value)| Some((name, value?))) {
        let value = shlex::bytes::try_quote(value.as_bytes()).map_err(io::Error::other)?;
        out.write_all(&[b"export ", name.as_bytes(), b"=", &value, b"\n"].concat())?;
    }
    Ok(())
}
