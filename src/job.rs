//! Chooses a job's one order before its script starts: on the batch host, or in salloc.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use topo_order_core::hostlist::Hosts;
use topo_order_core::job::{
    Flag, JobOrder, Options, PatternOrigin, PlannedJob, Policy, Scope, Settings, StepId, plan_job,
};
use topo_order_core::launch::files::{File, Files, Hardware};
use topo_order_core::launch::{Changes, JobCores, TaskEnvironment, variables};
use topo_order_core::placement::{LauncherConstraint, Plan, Pmi, SlurmOrder};
use topo_order_core::slurm::{Allocation, Controller, Environment, Source, job, pmi, step};
use topo_order_core::topology::Topology;

use crate::input::PluginReader;
use crate::recording::JobRecording;
use crate::{command, ffi, planning};

/// What a job's steps share, in the job's directory. A step that cannot read it asks the controller itself.
#[derive(Serialize, Deserialize)]
pub struct JobRecord {
    pub topology: Topology,
    pub job_cores: Option<JobCores>,
}

impl JobRecord {
    /// The name includes the version of the format.
    const FILE_NAME: &str = ".job-3";

    pub fn read(order: &JobOrder) -> Option<Self> {
        postcard::from_bytes(&fs::read(order.directory.as_ref()?.join(Self::FILE_NAME)).ok()?).ok()
    }

    fn write(&self, directory: &Path) -> Result<()> {
        Ok(fs::write(directory.join(Self::FILE_NAME), postcard::to_vec(self)?)?)
    }
}

/// A job whose script is about to start.
pub struct JobStart<'a> {
    pub step: StepId,
    pub environment: Environment<'a>,
    pub options: &'a Options,
    pub settings: &'a Settings,
    pub policy: &'a Policy,
    /// The script and its arguments. Empty in salloc.
    pub command: Vec<std::ffi::OsString>,
}

impl JobStart<'_> {
    /// Returns the changes to the script's environment, which has only what is true of all the job's nodes.
    pub fn order_job(
        &self,
        directory: Result<PathBuf>,
        get_hardware: impl FnOnce(&Plan, &Allocation, &Controller) -> Result<Hardware>,
    ) -> Result<Changes> {
        let Self { environment, options, settings, policy, .. } = *self;
        let controller = planning::create_controller(settings)?;
        let allocation =
            Allocation::from_environment(environment)?.context("SLURM_JOB_NODELIST is not set")?;
        let reader = PluginReader { timeout: settings.timeout };
        if policy.topology == Source::Controller {
            controller.prefetch_topology();
        }
        let topology = policy.topology.load(&controller, &reader, allocation.partition.as_deref(), None)?;
        let pattern = reader.load_inherited_pattern(&policy.pattern);
        let directory =
            directory.inspect_err(|error| log::warn!("the script has no {}: {error:#}", variables::DIR)).ok();

        // Launchers fill whole nodes in the order of Slurm's lists, so that decides the job's order.
        let request =
            allocation.request(allocation.hosts.clone(), &allocation.tasks, LauncherConstraint::Rankfile)?;
        let whole_nodes = LauncherConstraint::NodeList(request.distribution());
        let mut recording = JobRecording::begin(self, &pattern, &request);
        let scope = Scope { job_order: None, origin: PatternOrigin::Inherited };
        let by_node = plan_job(request.with_constraint(whole_nodes), &topology, scope, |request, tree| {
            recording.resolve_pattern(pattern, request, tree)
        })?;
        let hosts: Hosts = by_node.plan.nodes().iter().map(|node| &node.name).collect();
        let scope = Scope { job_order: Some(&hosts), ..scope };
        let by_rank = by_node.replan(LauncherConstraint::Rankfile, &topology, scope)?;
        // salloc has already reported on a job that it starts an interactive step in.
        if JobOrder::from_environment(environment).is_none() {
            self.report(&by_node, &by_rank, &topology)?;
        }

        // Where the site has no default, the script's srun may still choose PMI-2.
        let pmi = Some(pmi::in_use(environment, ffi::get_default_mpi)).filter(|&pmi| pmi != Pmi::None);
        // The only node of a job knows its own cores.
        let job_cores = (allocation.hosts.len() > 1)
            .then(|| JobCores::query(&controller, self.step.job, &allocation))
            .flatten();
        let files = Files::new(&by_rank.plan, get_hardware(&by_rank.plan, &allocation, &controller)?)
            .with_job_cores(job_cores.clone())
            .for_launchers(&File::ALL, pmi.unwrap_or(Pmi::Pmi2), |constraint| {
                by_rank.replan(constraint, &topology, scope)
            })?;
        if let Some(parent) = options.get_path(Flag::Dir) {
            planning::export_files(&files, parent, self.step, settings)
                .unwrap_or_else(|error| log::warn!("{error:#}"));
        }
        let directory = directory.filter(|directory| {
            let record = JobRecord { topology, job_cores };
            let result = files.write_private(directory).and_then(|()| record.write(directory));
            result.inspect_err(|error| log::warn!("the script has no {}: {error:#}", variables::DIR)).is_ok()
        });

        let mut script = TaskEnvironment::new(environment);
        script.remove_inherited(false);
        script.set(step::STEP_VARIABLE, self.step.to_string());
        script.set_managed_if_unset(variables::describe_plan(&by_rank.plan, None, directory.as_deref()));
        script.set_managed_if_unset(variables::describe_threads(job::cpus_per_task(environment)));
        recording.export([&by_node, &by_rank], directory.as_deref(), &mut script);
        let original_nodelist = allocation.hosts.to_string();
        let order =
            JobOrder { job_id: self.step.job, original_nodelist, nodelist: hosts.to_string(), directory };
        match order.to_variables(environment) {
            Some(lists) => lists.into_iter().for_each(|(name, value)| script.set(name, value)),
            None => log::warn!(
                "the script's lists keep Slurm's order: the new order of {} nodes is too long for a variable",
                hosts.len()
            ),
        }
        Ok(script.into_changes())
    }

    fn report(&self, by_node: &PlannedJob, by_rank: &PlannedJob, topology: &Topology) -> Result<()> {
        by_node.plan.warnings().iter().for_each(|warning| log::warn!("{warning}"));
        if !self.options.has(Flag::Report) {
            return Ok(());
        }
        let slurm_order = match self.policy.topology {
            Source::Controller => SlurmOrder::from_version(ffi::SLURM_RELEASE),
            _ => SlurmOrder::Listed,
        };
        let rebased = by_node.compare_with(slurm_order, topology)?;
        command::print_report(rebased.as_ref().unwrap_or(by_node));
        let (node_score, rank_score) = (by_node.plan.score(), by_rank.plan.score().after);
        if rebased.is_some() {
            let list_score = node_score.before;
            command::print_text(&format!(
                "Slurm's order above is srun's. A plain mpirun would follow the node list, for {list_score}.\n"
            ));
        }
        if rank_score < node_score.after {
            log::warn!(
                "that is with whole nodes, as under mpirun; srun and the files scatter ranks, for {rank_score}"
            );
        }
        Ok(())
    }
}
