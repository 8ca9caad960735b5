//! In each task's own process, as the user: the plan's files and variables, and the binding.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use slurm_spank::SpankHandle;
use topo_order_core::job::{Action, DaemonOrder, Flag, JobOrder, Options, Settings, StepId, StepPlan};
use topo_order_core::launch::files::{Files, Hardware};
use topo_order_core::launch::rankfile::{Cores, Here};
use topo_order_core::launch::variables::{self, Variables};
use topo_order_core::launch::{Changes, TaskEnvironment};
use topo_order_core::machine::{CpuSet, Machine};
use topo_order_core::placement::{Plan, Pmi};
use topo_order_core::slurm::{job, step};

use crate::binding::{self, NodeBinder, NodeResources};
use crate::context::{FatalError, read_settings, use_process_executor};
use crate::job::JobStart;
use crate::slurmstepd::{PMIX_MAP, SharedState, StepdContext, get_step_id};
use crate::{containers, ffi, logger, recording, torchrun};

pub struct Task<'hook> {
    pub spank: &'hook SpankHandle<'hook>,
    pub step: StepId,
}

/// What the first of a node's tasks prepares for all of them.
#[derive(Serialize, Deserialize)]
struct NodeSetup {
    plan_variables: Variables,
    /// Slurm's own, in the job's order.
    slurm_variables: Vec<(String, String)>,
    resources: Option<NodeResources>,
}

impl<'hook> Task<'hook> {
    pub fn new(spank: &'hook SpankHandle<'hook>) -> Result<Self> {
        Ok(Self { spank, step: get_step_id(spank)? })
    }

    pub fn get_variable(&self, name: &str) -> Option<String> {
        let value = self.spank.getenv_os(name).ok().flatten()?;
        Some(String::from_utf8_lossy_owned(value.into_encoded_bytes()))
    }

    pub fn get_node_name(&self) -> String {
        self.get_variable(step::NODE_NAME).unwrap_or_default()
    }

    pub fn start(&self, context: &mut StepdContext) -> Result<()> {
        use_process_executor();
        if let Some(error) = &context.message_error {
            log::warn!("{} cannot use the plan that srun sent: {error:#}", self.get_node_name());
        }
        torchrun::remove_inherited_module(self)?;
        containers::remove_inherited_mounts(self)?;
        let script_changes = context.shared.as_ref().filter(|_| self.step.is_script()).and_then(|shared| {
            let changes = self.order_job(shared);
            changes.inspect_err(|error| log::warn!("the job's nodes stay in Slurm's order: {error:#}")).ok()
        });
        let changes = script_changes.map_or_else(|| self.prepare_environment(context), Ok)?;
        let directory = changes.get(variables::DIR).cloned().flatten().map(PathBuf::from);
        for (name, value) in changes {
            match value {
                Some(value) => self.spank.setenv(name, value, true)?,
                None => self.spank.unsetenv(name)?,
            }
        }
        if let Err(error) = self.prepare_programs(context, directory.as_deref()) {
            log::warn!("torchrun and containers on {} may lack the plan: {error:#}", self.get_node_name());
        }
        Ok(())
    }

    /// For what the task may start: torchrun and containers.
    fn prepare_programs(&self, context: &StepdContext, directory: Option<&Path>) -> Result<()> {
        context.container.adjust_recorder(self, directory)?;
        // A script's mpirun would pass these paths on to other nodes.
        let Some(directory) = directory.filter(|_| !self.step.is_script()) else { return Ok(()) };
        let worker_bindings = context.binder.as_ref().and_then(|binder| binder.worker_bindings.as_ref());
        torchrun::add_module(self, directory, worker_bindings)?;
        // The mounts fail under `--writable` in a directory that Apptainer did not build.
        if context.message.is_explicit {
            containers::add_apptainer_mounts(self, directory)?;
        }
        Ok(())
    }

    fn order_job(&self, shared: &SharedState) -> Result<Changes> {
        let environment = |name: &str| self.get_variable(name);
        let options = self.get_inherited_options();
        logger::show_warnings(options.has(Flag::Order));
        let settings = read_settings(self.spank)?;
        let policy = settings.get_policy(&options, job::partition(&environment).as_deref())?;
        let command = self.spank.job_argv_os()?.into_iter().map(Into::into).collect();
        let start = JobStart {
            step: self.step,
            environment: &environment,
            options: &options,
            settings: &settings,
            policy: &policy,
            command,
        };
        start.order_job(self.create_directory(shared, &settings), |plan, _, _| {
            let is_bound = policy.bind.is_some();
            self.get_hardware(plan, binding::read_machine(self, is_bound).ok().as_ref(), is_bound)
        })
    }

    fn prepare_environment(&self, context: &mut StepdContext) -> Result<Changes> {
        let inherited = |name: &str| self.get_variable(name);
        let mut environment = TaskEnvironment::new(&inherited);
        let (message, binder) = (&context.message, &mut context.binder);
        logger::show_warnings(message.is_explicit);
        // What the user exported from `plan --format env` has no step, and gives way only to a new plan.
        if context.shared.is_some() || inherited(step::STEP_VARIABLE).is_some() {
            // The ranks on mpirun's own node have the counts, so those on the others need them too.
            environment.remove_inherited(matches!(message.action, Action::NumberDaemons(_)));
            environment.remove(step::STEP_VARIABLE);
            environment.remove(JobOrder::VARIABLE);
        }
        let is_launcher =
            matches!(message.action, Action::NumberDaemons(_)) || step::is_told_to_leave(&inherited);
        recording::prepare_task(message.recording.as_deref(), is_launcher, &mut environment);

        let setup = match (&message.action, &context.shared) {
            (Action::Refuse, _) => bail!(FatalError::Refused),
            (Action::NumberDaemons(order), _) => {
                self.number_daemon(order.unpack()?, &mut environment);
                None
            }
            (Action::Order { plan, process_map }, Some(shared)) => {
                // No program starts with a variable of this length.
                if matches!(process_map, Some((Pmi::Pmix, _))) {
                    self.spank.unsetenv(PMIX_MAP)?;
                }
                shared.node_setup.get_or_init(|| {
                    let setup =
                        plan.unpack().and_then(|plan| self.prepare_node(plan, shared, binder.as_ref()));
                    let host = self.get_node_name();
                    setup
                        .inspect_err(|error| {
                            log::warn!("{host} cannot use the plan that srun sent: {error:#}")
                        })
                        .ok()
                })?
            }
            _ => {
                self.warn_if_asynchronous(context.has_order_option)?;
                None
            }
        };
        let Some(NodeSetup { plan_variables, slurm_variables, resources }) = setup else {
            if let Some(binder) = binder {
                binder.bind_unordered_task(self, &mut environment)?;
                environment.set(step::STEP_VARIABLE, self.step.to_string());
            }
            return Ok(environment.into_changes());
        };
        slurm_variables.into_iter().for_each(|(name, value)| environment.set(&name, value));
        environment.set(step::STEP_VARIABLE, self.step.to_string());
        environment.set_managed_if_unset(plan_variables);
        if let Some((binder, resources)) = binder.as_mut().zip(resources) {
            binder.bind_task(self, &resources, &mut environment);
        }
        environment.set_managed_if_unset(variables::describe_threads(job::cpus_per_task(&inherited)));
        environment.set_managed_if_unset(variables::describe_cpus(&CpuSet::allowed()?));
        Ok(environment.into_changes())
    }

    fn prepare_node(
        &self,
        step_plan: StepPlan,
        shared: &SharedState,
        binder: Option<&NodeBinder>,
    ) -> Result<NodeSetup> {
        let StepPlan { plan, job_order, local_traffic, job_cores } = step_plan;
        let node = self.find_node(&plan)?;
        let machine = binding::read_machine(self, binder.is_some());
        let files = Files::new(&plan, self.get_hardware(&plan, machine.as_ref().ok(), false)?)
            .with_job_cores(job_cores);
        let directory = self
            .create_directory(shared, &read_settings(self.spank)?)
            .and_then(|directory| files.write_private(&directory).map(|()| directory))
            .inspect_err(|error| log::warn!("{} has no {}: {error:#}", self.get_node_name(), variables::DIR))
            .ok();
        // Slurm's daemons keep their own node indexes. Only the tasks see the job's.
        let lists = job_order.to_variables(&|name| self.get_variable(name));
        let slurm_variables =
            lists.into_iter().flat_map(|lists| lists.into_iter().chain([(job::NODE_ID, node.to_string())]));
        Ok(NodeSetup {
            plan_variables: variables::describe_plan(&plan, Some(node), directory.as_deref()),
            slurm_variables: slurm_variables.map(|(name, value)| (name.into(), value)).collect(),
            resources: binder
                .and_then(|binder| NodeResources::find(self, binder, machine, local_traffic.on(&plan, node))),
        })
    }

    /// Checks that `plan` has this node's ranks here, and returns the node's index into the plan.
    fn find_node(&self, plan: &Plan) -> Result<usize> {
        let (host, mut node) = (self.get_node_name(), 0);
        for local_id in 0..self.spank.job_local_task_count()? {
            let rank = self.spank.local_to_global_id(local_id)?;
            node = *plan
                .node_of_rank()
                .get(rank as usize)
                .with_context(|| format!("the plan has no rank {rank}"))? as usize;
            let planned_host = &plan.nodes()[node].name;
            ensure!(*planned_host == host, "the plan has rank {rank} on {planned_host}");
        }
        Ok(node)
    }

    /// A launcher's daemon takes `SLURM_NODEID` for its index into the launcher's list of nodes.
    fn number_daemon(
        &self,
        DaemonOrder { hosts, job_order }: DaemonOrder,
        environment: &mut TaskEnvironment,
    ) {
        let lists = job_order.and_then(|order| order.to_variables(&|name| self.get_variable(name)));
        lists.into_iter().flatten().for_each(|(name, value)| environment.set(name, value));
        let step_hosts =
            environment.get(job::STEP_NODELIST).and_then(|list| list.parse().ok()).unwrap_or_default();
        // Every node comes to the same result, so no index is used twice.
        let hosts = hosts.filter(|hosts| job::has_same_nodes(hosts, &step_hosts)).unwrap_or(step_hosts);
        let host = self.get_node_name();
        if let Some(index) = hosts.iter().position(|name| name == host) {
            environment.set(job::NODE_ID, index.to_string());
        }
    }

    /// srun calls no hook for such a step, and so could not warn.
    fn warn_if_asynchronous(&self, has_order_option: bool) -> Result<()> {
        if job::is_asynchronous(&|name| self.get_variable(name))
            && self.spank.task_global_id()? == 0
            && (has_order_option || self.get_inherited_options().has(Flag::Order))
        {
            logger::show_warnings(true);
            log::warn!("ranks stay in Slurm's order: a step started with --async cannot be ordered");
        }
        Ok(())
    }

    fn get_inherited_options(&self) -> Options {
        Options::inherit(&|name| self.spank.getenv_os(name).ok().flatten())
    }

    /// Slurm counts a job's CPUs in threads or in cores, and tells this node which cores those are.
    fn get_hardware(&self, plan: &Plan, reachable: Option<&Machine>, is_bound: bool) -> Result<Hardware> {
        let name = self.get_node_name();
        let cpu_count = plan.nodes().iter().find(|node| node.name == name).map_or(1, |node| node.cpus);
        let core_count = self.spank.job_alloc_cores()?.parse::<CpuSet>()?.len() as u32;
        let cpus_per_core = cpu_count.div_ceil(core_count.max(1));
        let machine =
            reachable.and_then(|reachable| binding::get_job_machine(self, reachable, is_bound).ok());
        let thread_count = machine.iter().flat_map(|machine| &machine.logical_order).map(CpuSet::len).max();
        let cores = Cores {
            cpus_per_core,
            threads_per_core: thread_count.map_or(cpus_per_core, |count| count as u32),
        };
        let here = machine.map(|machine| Here { name, machine });
        Ok(Hardware { cores, here, gpus: job::gpus_per_node(&|name| self.get_variable(name)) })
    }

    fn create_directory(&self, shared: &SharedState, settings: &Settings) -> Result<PathBuf> {
        let expand_tmp_fs = || {
            let system = rustix::system::uname();
            let hostname = system.nodename().to_string_lossy();
            let pattern = ffi::get_tmp_fs().unwrap_or_else(|| "/tmp".into());
            pattern
                .replace("%n", &self.get_node_name())
                .replace("%h", hostname.split('.').next().unwrap_or_default())
                .into()
        };
        shared.directory.create(&settings.tmpdir.clone().unwrap_or_else(expand_tmp_fs))
    }
}
