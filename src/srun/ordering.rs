//! Plans a step that srun is about to launch, and moves its ranks.

use anyhow::{Context, Result, bail};
use slurm_spank::SpankHandle;
use topo_order_core::binding::LocalTraffic;
use topo_order_core::hostlist::Hosts;
use topo_order_core::job::{
    Action, BindingRequest, Flag, JobOrder, Message, OrderingMode, Packed, PatternOrigin, PlannedJob, Policy,
    Scope, Settings, StepId, StepPlan, plan_job,
};
use topo_order_core::launch::JobCores;
use topo_order_core::launch::files::{Files, Hardware};
use topo_order_core::packing::fits_in_variable;
use topo_order_core::placement::{
    LauncherConstraint, Pattern, Plan, Pmi, Request, format_process_map, renumber_by_lowest_rank,
};
use topo_order_core::slurm::{Allocation, Controller, gpus, job, pmi, process_environment, step};
use topo_order_core::text::quoted;
use topo_order_core::timeout::TimeoutError;
use topo_order_core::topology::Topology;

use super::{SrunContext, send_message, send_variables};
use crate::context::FatalError;
use crate::ffi::{self, Layout, RawHandle, SrunOptions};
use crate::input::PluginReader;
use crate::job::JobRecord;
use crate::recording::StepRecording;
use crate::slurmstepd::{PMIX_MAP, get_step_id};
use crate::{command, planning};

impl SrunContext {
    /// Sends `message` if it succeeds. Otherwise no rank has moved, and `message` has what still applies.
    pub(super) fn plan_step(
        &mut self,
        spank: &SpankHandle,
        handle: RawHandle,
        settings: &Settings,
        policy: &Policy,
        message: &mut Message,
    ) -> Result<()> {
        if step::is_told_to_leave(&process_environment) {
            let is_own = self.options.is_own(Flag::Order) || self.options.is_own(Flag::Pattern);
            let level = if is_own { log::Level::Warn } else { log::Level::Info };
            log::log!(level, "ranks stay in Slurm's order: this step belongs to another launcher");
            return Ok(());
        }
        let (step, reader) = (get_step_id(spank)?, PluginReader { timeout: settings.timeout });
        // The admin's default binds only the steps that are ordered.
        message.binding = self.get_binding_request(policy).filter(|_| self.options.has(Flag::Bind));
        let pattern =
            self.own_inputs.pattern.take().unwrap_or_else(|| reader.load_inherited_pattern(&policy.pattern));
        if policy.mode == OrderingMode::On {
            self.recording =
                StepRecording::begin(spank, &self.options, settings, &pattern, self.job_order.as_ref())?;
            message.recording = self.recording.get_recorder_config();
        }

        let layout = self.find_layout(spank, handle)?;
        // With -M, srun has only now chosen its cluster.
        let controller = planning::create_controller(settings)?;
        let controller =
            self.controller.take().filter(|early| early.cluster == controller.cluster).unwrap_or(controller);
        // The layout is enough to order by, whatever a script has done to these variables.
        let allocation = Allocation::from_environment(&process_environment).ok().flatten();
        let pmi = get_pmi();
        let request = create_request(&layout, allocation.as_ref(), &pattern, &controller, step)?;
        let request = request.with_constraint(LauncherConstraint::Step(pmi));

        let job_hosts = self.job_order.as_ref().map(JobOrder::get_hosts).transpose()?;
        // A job that has grown has nodes that its order lacks.
        let job_hosts = job_hosts.filter(|hosts| job::has_all_nodes(hosts, &layout.hosts));
        let job_order = self.job_order.take().filter(|_| job_hosts.is_some());
        let record = job_order.as_ref().and_then(JobRecord::read);
        let (job_topology, job_cores) = record.map(|record| (record.topology, record.job_cores)).unzip();
        let topology = self.load_topology(job_topology, job_order.is_some(), policy, &controller, &reader)?;
        let has_own_plan = self.options.is_own(Flag::Pattern) || self.options.is_own(Flag::Topology);
        let origin = if has_own_plan { PatternOrigin::Own } else { PatternOrigin::Inherited };
        let scope = Scope { job_order: job_hosts.as_ref(), origin };
        let planned = plan_job(request, &topology, scope, |request, tree| {
            self.recording.resolve_pattern(pattern, request, tree)
        });
        let planned = planned
            .context("--topo-pattern")
            .map_err(|error| self.make_fatal_if_own(Flag::Pattern, error))?;
        let summary = format_summary(&planned.plan);
        if policy.mode == OrderingMode::Log {
            return send_message(&Message {
                step: Some(step),
                summary: Some(summary + " default=log"),
                ..Message::default()
            });
        }
        let job_cores = job_cores.unwrap_or_else(|| {
            // The only node of a step knows its own cores.
            let allocation =
                allocation.as_ref().filter(|_| layout.hosts.len() > 1 || self.options.has(Flag::Dir))?;
            JobCores::query(&controller, step.job, allocation)
        });
        self.export_files(&planned, allocation.as_ref(), job_cores.as_ref(), &controller, step, settings)?;

        let plan = &planned.plan;
        let step_plan = StepPlan {
            plan: plan.clone(),
            job_cores,
            job_order: get_task_order(job_order, allocation.as_ref(), &layout.hosts, plan, step)?,
            local_traffic: policy
                .bind
                .map(|_| LocalTraffic::new(plan, &planned.pattern))
                .transpose()?
                .unwrap_or_default(),
        };
        if !fits_in_variable(&step_plan.job_order.nodelist) {
            log::warn!(
                "ranks move, but SLURM_NODEID keeps Slurm's order: the new node list is too long for a variable"
            );
        }
        let new_layout = plan.original_index_of_rank();
        let ordered = Message {
            binding: self.get_binding_request(policy).map(|request| BindingRequest {
                job_gpu_count: self.get_job_gpu_count(&controller, step),
                ..request
            }),
            recording: self.recording.get_recorder_config(),
            summary: Some(summary),
            action: Action::Order {
                plan: Packed::new(&step_plan)?,
                process_map: get_process_map(&layout, &new_layout, pmi),
            },
            ..*message
        };
        let variables = ordered.encode_variables()?;
        if new_layout != layout.node_of_rank {
            layout.move_ranks(&new_layout, LauncherConstraint::Hostfile(pmi).accepts(&new_layout))?;
        }
        send_variables(variables);

        plan.warnings().iter().for_each(|warning| log::warn!("{warning}"));
        if self.options.has(Flag::Report) {
            command::print_report(&planned);
        }
        self.recording.set_plan(planned, self.options.has(Flag::Report));
        Ok(())
    }

    fn find_layout<'hook>(&self, spank: &'hook SpankHandle, handle: RawHandle) -> Result<Layout<'hook>> {
        let layout = Layout::find(handle, spank).context("this Slurm's step layout failed a check");
        let is_heterogeneous = self.component_count > 1 || job::is_heterogeneous(&process_environment);
        let distribution = layout.as_ref().map_or(Some(Default::default()), Layout::get_distribution);
        if let Some(obstacle) = job::obstacle(is_heterogeneous, distribution) {
            bail!(obstacle);
        }
        layout
    }

    fn load_topology(
        &mut self,
        job_topology: Option<Topology>,
        is_job_ordered: bool,
        policy: &Policy,
        controller: &Controller,
        reader: &PluginReader,
    ) -> Result<Topology> {
        let partition = job::partition(&process_environment);
        if let Some(catalog) = self.own_inputs.catalog.take() {
            return controller.resolve(catalog, partition.as_deref(), None);
        }
        let is_own = self.options.is_own(Flag::Topology);
        if let Some(topology) = job_topology.filter(|_| !is_own) {
            return Ok(topology);
        }
        match policy.topology.load(controller, reader, partition.as_deref(), None) {
            // The step must still agree with the lists that its script sees.
            Err(error) if is_job_ordered && !is_own => {
                log::warn!("the step follows the job's order without a topology: {error:#}");
                Ok(Topology::default())
            }
            result => result,
        }
    }

    /// See [`BindingRequest::job_gpu_count`]. An unknown count stands for all of a node's GPUs.
    fn get_job_gpu_count(&self, controller: &Controller, step: StepId) -> Option<u32> {
        let is_only_step = || {
            let used_cpus = controller.get_used_cpus(step.job, &[step.step]);
            used_cpus.is_ok_and(|used| used.values().all(|&count| count == 0))
        };
        let may_move = SrunOptions::find().is_set("cpus-per-task")
            && gpus::are_allocated(ffi::get_gres_types().as_deref())
            && (!self.is_in_existing_job || is_only_step());
        may_move.then(|| job::gpus_per_node(&process_environment).unwrap_or(u32::MAX))
    }

    /// Writes the files for `--topo-dir`.
    fn export_files(
        &self,
        planned: &PlannedJob,
        allocation: Option<&Allocation>,
        job_cores: Option<&JobCores>,
        controller: &Controller,
        step: StepId,
        settings: &Settings,
    ) -> Result<()> {
        let Some(parent) = self.options.get_path(Flag::Dir) else { return Ok(()) };
        let export = || {
            let cores = allocation.map(|job| job.query_cores(controller)).transpose()?.unwrap_or_default();
            let hardware = Hardware { cores, here: None, gpus: planned.request.gpus_per_node() };
            let files = Files::new(&planned.plan, hardware).with_job_cores(job_cores.cloned());
            planning::export_files(&files, parent, step, settings)
        };
        match export().map_err(|error| self.make_fatal_if_own(Flag::Dir, error)) {
            Err(error) if !error.is::<FatalError>() => log::warn!("{error:#}"),
            result => result?,
        }
        Ok(())
    }

    fn make_fatal_if_own(&self, flag: Flag, error: anyhow::Error) -> anyhow::Error {
        if self.options.is_own(flag) && !error.is::<TimeoutError>() {
            FatalError::Usage(error).into()
        } else {
            error
        }
    }
}

fn get_pmi() -> Pmi {
    let option = SrunOptions::find().get("mpi");
    pmi::in_use(&|name| option.clone().or_else(|| process_environment(name)), ffi::get_default_mpi)
}

fn create_request(
    layout: &Layout,
    allocation: Option<&Allocation>,
    pattern: &Pattern,
    controller: &Controller,
    step: StepId,
) -> Result<Request> {
    let distribution = layout.get_distribution().unwrap_or_default();
    let request = Request::from_layout(layout.hosts.clone(), layout.node_of_rank.clone(), distribution)?;
    let request = allocation.into_iter().fold(request, |request, job| job.equip(request));
    if !matches!(pattern, Pattern::Groups(_)) {
        return Ok(request);
    }
    // Only the controller knows the GPUs of a step that does not simply take all of its job's.
    let srun_options = SrunOptions::find();
    let divides_gpus =
        ["gres", "gpus", "gpus-per-task", "gpus-per-socket", "ntasks-per-gpu", "tres-per-task"].iter().any(
            |name| {
                srun_options.get(name).is_some_and(|value| *name != "tres-per-task" || value.contains("gpu"))
            },
        );
    let has_own_count = srun_options.get("gpus-per-node") != process_environment("SLURM_GPUS_PER_NODE");
    let takes_all =
        srun_options.is_available() && request.gpus_per_node().is_some() && !divides_gpus && !has_own_count;
    let own_count =
        (!takes_all).then(|| step::gpus_per_node(controller, &step.to_string(), &request)).flatten();
    let gpu_count = own_count.or(request.gpus_per_node());
    Ok(request.with_resources(None, gpu_count))
}

/// The order of the job's nodes as the step's tasks see it, which agrees with the step's plan.
fn get_task_order(
    job_order: Option<JobOrder>,
    allocation: Option<&Allocation>,
    step_hosts: &Hosts,
    plan: &Plan,
    step: StepId,
) -> Result<JobOrder> {
    let job_order = job_order.unwrap_or_else(|| {
        let job_hosts =
            allocation.map(|job| &job.hosts).filter(|hosts| job::has_all_nodes(hosts, step_hosts));
        let nodelist = job_hosts.unwrap_or(step_hosts).to_string();
        JobOrder { job_id: step.job, original_nodelist: nodelist.clone(), nodelist, directory: None }
    });
    job_order.with_step_order(&plan.nodes().iter().map(|node| &node.name).collect())
}

/// srun numbers the nodes of its map in Slurm's order, which makes an ordered step's map long. PMI-2's
/// map only groups ranks, so a short one with renumbered nodes serves as well. PMIx's must keep Slurm's
/// numbers, but its only limit is that of a variable in srun.
fn get_process_map(layout: &Layout, new_layout: &[u32], pmi: Pmi) -> Option<(Pmi, String)> {
    match pmi {
        // Where Slurm 26.05 has grouped unequal nodes by leaf, its own map is wrong even if no rank moves.
        Pmi::Pmi2 if LauncherConstraint::Step(pmi).accepts(new_layout) => {
            Some((pmi, format_process_map(&renumber_by_lowest_rank(new_layout).1)))
        }
        Pmi::Pmix
            if new_layout != layout.node_of_rank
                && !LauncherConstraint::Hostfile(pmi).accepts(new_layout) =>
        {
            log::warn!(
                "the nodes hand PMIx its map of ranks, so it does no harm that srun finds {PMIX_MAP} too long"
            );
            Some((pmi, format_process_map(new_layout)))
        }
        _ => None,
    }
}

fn format_summary(plan: &Plan) -> String {
    format!(
        "ranks={} nodes={} before={} after={} pattern={}",
        plan.node_of_rank().len(),
        plan.nodes().len(),
        plan.score().before,
        plan.score().after,
        quoted(plan.pattern()).replace('"', "")
    )
}
