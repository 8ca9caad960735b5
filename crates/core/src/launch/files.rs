//! The host and rank files of a plan.

use std::borrow::Cow;
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use itertools::Itertools;

use super::job_cores::JobCores;
use super::rankfile::{self, Cores, Here, Slots};
use super::{daemons, plan_json};
use crate::hostlist::Hosts;
use crate::job::PlannedJob;
use crate::placement::{Distribution, LauncherConstraint, Node, Plan, Pmi};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum File {
    Hosts,
    Srun,
    OpenMpi,
    OpenMpiThreads,
    IntelMpi,
    Mpich,
    DeepSpeed,
    Switches,
    Json,
}

/// What the files need to know of a node, and a plan does not.
#[derive(Debug, Clone, Default)]
pub struct Hardware {
    pub cores: Cores,
    pub here: Option<Here>,
    pub gpus: Option<u32>,
}

impl Hardware {
    /// Whether a core has several hardware threads.
    fn has_threads(&self) -> bool {
        let mut cores_here = self.here.iter().flat_map(|here| &here.machine.logical_order);
        self.cores.threads_per_core > 1 || cores_here.any(|core| core.len() > 1)
    }
}

impl File {
    /// plan.json is last, so a directory that has it is complete.
    pub const ALL: [Self; 9] = [
        Self::Hosts,
        Self::Srun,
        Self::OpenMpi,
        Self::OpenMpiThreads,
        Self::IntelMpi,
        Self::Mpich,
        Self::DeepSpeed,
        Self::Switches,
        Self::Json,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hosts => "hosts",
            Self::Srun => "hostfile.srun",
            Self::OpenMpi => "rankfile",
            Self::OpenMpiThreads => "rankfile.hwthreads",
            Self::IntelMpi => "machinefile.intel",
            Self::Mpich => "machinefile.mpich",
            Self::DeepSpeed => "hostfile.deepspeed",
            Self::Switches => "node_switch_list",
            Self::Json => "plan.json",
        }
    }

    /// `pmi` is that of the srun that will read the hostfile.
    fn get_constraint(self, pmi: Pmi) -> LauncherConstraint {
        match self {
            Self::Srun => LauncherConstraint::Hostfile(pmi),
            Self::IntelMpi | Self::Mpich => LauncherConstraint::Machinefile,
            Self::DeepSpeed => LauncherConstraint::NodeList(Distribution::Block),
            Self::Hosts | Self::OpenMpi | Self::OpenMpiThreads | Self::Switches | Self::Json => {
                LauncherConstraint::Rankfile
            }
        }
    }

    pub fn write(self, plan: &Plan, hardware: &Hardware, out: &mut dyn Write) -> io::Result<()> {
        let mut nodes = plan.nodes().iter();
        let name = |node: u32| plan.nodes()[node as usize].name.as_str();
        let workers = |node: &Node| node.workers.or(hardware.gpus).unwrap_or(node.tasks);
        let mut runs = plan.node_of_rank().iter().dedup_with_count();
        let mut number = std::fmt::NumBuffer::new();
        match self {
            Self::Hosts => nodes.try_for_each(|node| write_line([&node.name], out)),
            Self::Srun => runs.try_for_each(|(count, &node)| {
                out.write_all([name(node), "\n"].concat().repeat(count).as_bytes())
            }),
            Self::OpenMpi => {
                rankfile::write(plan, &hardware.cores, hardware.here.as_ref(), None, Slots::Cores, out)
            }
            Self::OpenMpiThreads => rankfile::write(
                plan,
                &hardware.cores,
                hardware.here.as_ref(),
                None,
                Slots::HardwareThreads,
                out,
            ),
            Self::IntelMpi | Self::Mpich => runs.try_for_each(|(count, &node)| {
                write_line([name(node), ":", count.format_into(&mut number)], out)
            }),
            Self::DeepSpeed => nodes.try_for_each(|node| {
                write_line([&node.name, " slots=", (workers(node) as usize).format_into(&mut number)], out)
            }),
            Self::Switches => write_switch_list(nodes.map(|node| (&*node.name, node.switch.as_deref())), out),
            Self::Json => plan_json::write(plan, hardware.cores.cpus_per_core, workers, out),
        }
    }
}

/// A plan's files. One whose launcher cannot follow the plan may hold a coarser one.
pub struct Files<'a> {
    plan: Cow<'a, Plan>,
    coarser_plans: Vec<(File, Plan)>,
    hardware: Hardware,
    job_cores: Option<JobCores>,
    logins: Option<Hosts>,
}

impl<'a> Files<'a> {
    /// Every file has the ranks where `plan` has them.
    pub fn new(plan: &'a Plan, hardware: Hardware) -> Self {
        Self { plan: Cow::Borrowed(plan), coarser_plans: Vec::new(), hardware, job_cores: None, logins: None }
    }

    /// With `job_cores`, the rankfiles have each node's own cores.
    pub fn with_job_cores(self, job_cores: Option<JobCores>) -> Self {
        Self { job_cores, ..self }
    }

    /// `logins` has the request's hosts as a hostfile gave them, such as `ann@n1`. All but srun take those.
    pub fn with_logins(self, logins: Option<Hosts>) -> Self {
        Self { logins, ..self }
    }

    /// Gives each of `files` whose launcher cannot follow the plan the one that `replan` makes for it.
    pub fn for_launchers(
        mut self,
        files: &[File],
        pmi: Pmi,
        replan: impl Fn(LauncherConstraint) -> Result<PlannedJob>,
    ) -> Result<Self> {
        let layout = self.plan.original_index_of_rank();
        for &file in files.iter().filter(|file| !file.get_constraint(pmi).accepts(&layout)) {
            let constraint = file.get_constraint(pmi);
            let plan =
                match self.coarser_plans.iter().find(|(other, _)| other.get_constraint(pmi) == constraint) {
                    Some((_, plan)) => plan.clone(),
                    None => replan(constraint)?.plan,
                };
            self.coarser_plans.push((file, plan));
        }
        Ok(self)
    }

    pub fn to_static(&self) -> Files<'static> {
        let Self { plan, coarser_plans, hardware, job_cores, logins } = self;
        let plan = Cow::Owned(Plan::clone(plan));
        Files {
            plan,
            coarser_plans: coarser_plans.clone(),
            hardware: hardware.clone(),
            job_cores: job_cores.clone(),
            logins: logins.clone(),
        }
    }

    pub fn get_plan(&self, file: File) -> &Plan {
        self.coarser_plans.iter().find(|(own, _)| *own == file).map_or(&self.plan, |(_, plan)| plan)
    }

    fn has_threads(&self) -> bool {
        let mut kinds = self.job_cores.iter().flat_map(JobCores::list_kinds);
        self.hardware.has_threads() || kinds.any(|kind| kind.shape.threads_per_core > 1)
    }

    pub fn write(&self, file: File, out: &mut dyn Write) -> io::Result<()> {
        let (plan, has_logins) =
            (self.get_plan(file), !matches!(file, File::Srun | File::Switches | File::Json));
        match self.logins.as_ref().filter(|_| has_logins) {
            Some(logins) => {
                file.write(&renamed(plan, logins).map_err(io::Error::other)?, &self.hardware, out)
            }
            None if matches!(file, File::OpenMpi | File::OpenMpiThreads) => {
                let slots = if file == File::OpenMpi { Slots::Cores } else { Slots::HardwareThreads };
                let Hardware { cores, here, .. } = &self.hardware;
                rankfile::write(plan, cores, here.as_ref(), self.job_cores.as_ref(), slots, out)
            }
            None => file.write(plan, &self.hardware, out),
        }
    }

    /// Writes every file into `directory`, which is created if need be. Each appears whole or not at all.
    pub fn write_all(&self, directory: &Path) -> Result<()> {
        fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
        self.write_each(directory, |path, fill| text::write(path, fill))
    }

    /// As [`Files::write_all`], but faster, for a new directory that nothing reads yet.
    pub fn write_private(&self, directory: &Path) -> Result<()> {
        self.write_each(directory, |path, fill| {
            let write = || {
                let mut out = BufWriter::with_capacity(1 << 16, fs::File::create(path)?);
                fill(&mut out).and_then(|()| out.flush())
            };
            write().with_context(|| format!("cannot write {}", path.display()))
        })
    }

    fn write_each(&self, directory: &Path, write_file: impl Fn(&Path, Fill) -> Result<()>) -> Result<()> {
        let script = directory.join("hydra-srun");
        write_file(&script, &|out| out.write_all(daemons::format_hydra_srun().as_bytes()))?;
        let mode = fs::metadata(&script)?.permissions().mode();
        // Whoever may read it may run it.
        fs::set_permissions(&script, Permissions::from_mode(mode | (mode & 0o444) >> 2))
            .with_context(|| format!("cannot make {} executable", script.display()))?;
        File::ALL.into_iter().try_for_each(|file| {
            let path = directory.join(file.name());
            // A link spares each node of a large step a third of its writing.
            let twin = match file {
                File::OpenMpiThreads if !self.has_threads() => Some(File::OpenMpi),
                File::Mpich => Some(File::IntelMpi),
                _ => None,
            };
            if twin.is_some_and(|twin| fs::hard_link(directory.join(twin.name()), &path).is_ok()) {
                return Ok(());
            }
            write_file(&path, &|out| self.write(file, out))
        })
    }
}

type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

fn renamed(plan: &Plan, names: &Hosts) -> Result<Plan> {
    let nodes =
        plan.nodes().iter().map(|node| Node { name: names[node.original_index].into(), ..node.clone() });
    Plan::new(plan.pattern().into(), plan.score(), Vec::new(), nodes.collect(), plan.node_of_rank().into())
}

/// Numbers the switches from 1, in the order in which they appear.
pub fn write_switch_list<'a>(
    nodes: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut switches, mut digits) =
        (IndexSet::<_, rustc_hash::FxBuildHasher>::default(), std::fmt::NumBuffer::new());
    nodes.into_iter().try_for_each(|(node, switch)| {
        let number = (switches.insert_full(switch).0 + 1).format_into(&mut digits);
        write_line(["Node ", node, " from switch number ", number], out)
    })
}

/// Several times as fast as `writeln!`, which counts on every node of a large step.
fn write_line<const PARTS: usize>(parts: [&str; PARTS], out: &mut dyn Write) -> io::Result<()> {
    parts.iter().chain(&["\n"]).try_for_each(|part| out.write_all(part.as_bytes()))
}
