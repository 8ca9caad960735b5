//! In srun: validates the options and chooses the nodes before there is a step, then orders the step.

mod daemons;
mod node_selection;
mod ordering;

use std::fs::File;
use std::os::fd::AsRawFd;

use anyhow::Result;
use slurm_spank::SpankHandle;
use topo_order_core::job::{
    Action, BindingRequest, Flag, JobOrder, Message, Options, OrderingMode, Policy, Settings,
};
use topo_order_core::slurm::{Controller, Source, job, process_environment, step};

use self::node_selection::StepCreationLock;
use crate::context::{FatalError, read_settings, use_process_executor};
use crate::ffi::{self, RawHandle, SrunOptions};
use crate::input::PluginReader;
use crate::options::{self, OwnInputs};
use crate::recording::{StepRecording, cancel_not_learned_warning};
use crate::slurmstepd::get_step_id;
use crate::{logger, planning};

#[derive(Default)]
pub struct SrunContext {
    pub options: Options,
    /// What an srun inside this step inherits.
    job_options: Options,
    job_order: Option<JobOrder>,
    /// Whether the step joins a job that existed before this srun.
    is_in_existing_job: bool,
    /// srun parses the options of each component of a heterogeneous step in turn.
    component_count: usize,
    own_inputs: OwnInputs,
    /// One that is already fetching the topology.
    controller: Option<Controller>,
    creation_lock: Option<StepCreationLock>,
    /// Set if the step starts an MPI launcher's daemons.
    daemon_action: Option<Action>,
    recording: StepRecording,
}

impl SrunContext {
    /// Before srun parses its options and its environment.
    pub fn new() -> Self {
        use_process_executor();
        let job_order = JobOrder::from_environment(&process_environment);
        // srun and its tasks get the lists as Slurm made them, and each node reorders those.
        for (name, list) in job_order.iter().flat_map(|order| order.restore_lists(&process_environment)) {
            ffi::set_process_variable(name, list);
        }
        let options = options::take_inherited_options();
        Self { job_options: options.clone(), options, job_order, ..Self::default() }
    }

    pub fn prepare_step(&mut self, spank: &SpankHandle) -> Result<()> {
        self.component_count += 1;
        reserve_standard_descriptors();
        options::export_to_environment(&self.job_options);
        logger::show_warnings(self.options.has(Flag::Order));
        let srun_options = SrunOptions::find();
        let job_id =
            srun_options.get("jobid").and_then(|id| id.parse().ok()).or(job::id(&process_environment));
        self.is_in_existing_job = job_id.is_some();
        self.job_order.take_if(|order| job_id != Some(order.job_id));
        // `order_step` reports a wrong argument.
        let Ok(settings) = read_settings(spank) else { return Ok(()) };
        let is_left_alone = step::is_told_to_leave(&process_environment);
        if !is_left_alone {
            self.own_inputs = options::validate_own_options(
                &mut self.options,
                &PluginReader { timeout: settings.timeout },
            )?;
        }
        let policy = self.get_policy(&settings)?;
        let is_ordered = policy.mode == OrderingMode::On && !is_left_alone;
        if is_ordered {
            self.daemon_action = daemons::prepare_daemons(&srun_options, self.job_order.as_ref())?;
        }
        if let Some(job_order) = self.job_order.as_ref().filter(|_| self.component_count == 1) {
            let is_launcher = self.daemon_action.is_some();
            self.creation_lock =
                node_selection::prepare_nodes(job_order, &srun_options, &settings, is_ordered, is_launcher);
        }
        if policy.mode == OrderingMode::Off || is_left_alone || self.daemon_action.is_some() {
            return Ok(());
        }
        // The response arrives while srun waits for its step.
        if policy.topology == Source::Controller && self.job_order.is_none() {
            self.controller.insert(planning::create_controller(&settings)?).prefetch_topology();
        }
        // A later message would miss the other components of a heterogeneous step, and `--async` has none.
        if let Some(binding) = self.get_binding_request(&policy).filter(|_| self.options.has(Flag::Bind)) {
            send_message(&Message { is_explicit: true, binding: Some(binding), ..Message::default() })?;
        }
        Ok(())
    }

    pub fn order_step(&mut self, spank: &SpankHandle, handle: RawHandle) -> Result<()> {
        let step = get_step_id(spank)?;
        self.creation_lock.take().into_iter().for_each(|lock| lock.release(step));
        if step.is_script() {
            self.job_order
                .iter()
                .flat_map(|order| order.directory.as_deref())
                .for_each(cancel_not_learned_warning);
            return Ok(());
        }
        let mut message = Message {
            step: Some(step),
            is_explicit: self.options.has(Flag::Order),
            uses_pyxis: crate::containers::uses_pyxis(&|name| std::env::var_os(name).is_some()),
            ..Message::default()
        };
        if let Some(action) = self.daemon_action.take() {
            return send_message(&Message { action, ..message });
        }
        let result = read_settings(spank).and_then(|settings| {
            let policy = self.get_policy(&settings)?;
            if policy.mode == OrderingMode::Off {
                return Ok(());
            }
            self.plan_step(spank, handle, &settings, &policy, &mut message)
        });
        match result {
            Ok(()) => return Ok(()),
            // Failing here would leak the step, so its tasks are told to exit instead.
            Err(error) if error.is::<FatalError>() => {
                log::error!("{error}");
                message.action = Action::Refuse;
            }
            Err(error) => log::warn!("ranks stay in Slurm's order: {error:#}"),
        }
        send_message(&message)
    }

    pub fn finish_step(&mut self) -> Result<()> {
        std::mem::take(&mut self.recording).finish();
        Ok(())
    }

    fn get_policy(&self, settings: &Settings) -> Result<Policy> {
        let policy = settings.get_policy(&self.options, job::partition(&process_environment).as_deref())?;
        if policy.is_explicit || self.options.has(Flag::NoOrder) {
            return Ok(policy);
        }
        // Steps must agree with the lists that their script sees, even if the admin's default has changed.
        let mode = match (self.job_order.is_some(), policy.mode) {
            (true, _) => OrderingMode::On,
            (false, OrderingMode::On) if self.is_in_existing_job => OrderingMode::Off,
            (false, mode) => mode,
        };
        Ok(Policy { mode, ..policy })
    }

    fn get_binding_request(&self, policy: &Policy) -> Option<BindingRequest> {
        let srun_options = SrunOptions::find();
        policy.bind.map(|mode| BindingRequest {
            mode,
            has_cpu_bind: srun_options.is_available().then(|| srun_options.is_set("cpu-bind")),
            has_gpu_bind: srun_options.is_set("gpu-bind"),
            is_explicit: self.options.has(Flag::Bind) || self.options.has(Flag::Report),
            has_report: self.options.has(Flag::Report),
            job_gpu_count: None,
        })
    }
}

/// If stdin is closed, a file of the plugin would take its descriptor, and srun would hang on what reuses it.
fn reserve_standard_descriptors() {
    while let Ok(null) = File::options().read(true).write(true).open("/dev/null")
        && null.as_raw_fd() <= libc::STDERR_FILENO
    {
        std::mem::forget(null);
    }
}

fn send_message(message: &Message) -> Result<()> {
    send_variables(message.encode_variables()?);
    Ok(())
}

/// srun's environment becomes the step's.
fn send_variables(variables: Vec<(String, String)>) {
    Message::list_variables(&process_environment).iter().for_each(|name| ffi::remove_process_variable(name));
    variables.into_iter().for_each(|(name, value)| ffi::set_process_variable(&name, value));
}
