//! In sbatch and salloc: validates the options before there is a job, and passes them on to it.

use std::env;
use std::fs::File;

use anyhow::Result;
use slurm_spank::SpankHandle;
use topo_order_core::job::{JobOrder, Options, OrderingMode, Settings, StepId};
use topo_order_core::launch::files::Hardware;
use topo_order_core::slurm::{job, process_environment};

use crate::context::read_settings;
use crate::directory::{self, LockedDirectory};
use crate::input::PluginReader;
use crate::job::JobStart;
use crate::{ffi, logger, options, recording};

pub struct AllocatorContext {
    pub options: Options,
    /// The job that this command runs in.
    enclosing_job_id: Option<u32>,
    /// Set in salloc until its job has an order.
    pending_settings: Option<Settings>,
    directory: Option<LockedDirectory>,
}

impl AllocatorContext {
    pub fn new() -> Self {
        let (inherited, enclosing_job_id) =
            (options::take_inherited_options(), job::id(&process_environment));
        // A pattern or a file that suits the enclosing job need not suit this one.
        let options = if enclosing_job_id.is_some() { Options::default() } else { inherited };
        Self { options, enclosing_job_id, pending_settings: None, directory: None }
    }

    pub fn export_options(&mut self, spank: &SpankHandle) -> Result<()> {
        // Slurm would export each option as it was typed, even one that a later option overrides.
        self.options
            .own_flags()
            .iter()
            .try_for_each(|flag| spank.job_control_unsetenv(flag.get_remote_variable()))?;
        options::remove_option_variables();
        ffi::remove_process_variable(JobOrder::VARIABLE);
        options::export_to_environment(&self.options);

        let settings = read_settings(spank);
        let timeout = settings.as_ref().map_or(Settings::default().timeout, |settings| settings.timeout);
        options::validate_own_options(&mut self.options, &PluginReader { timeout })?;
        if let Ok(settings) = settings
            && settings.get_policy(&self.options, None)?.mode == OrderingMode::On
            && env::current_exe()?.ends_with("salloc")
            && self.pending_settings.replace(settings).is_none()
        {
            ffi::register_fork_handler();
        }
        Ok(())
    }

    /// SPANK has no hook between salloc's allocation and its command. This runs as salloc forks that
    /// command, when the job's variables are in salloc's own environment.
    pub fn order_allocation(&mut self) -> Result<()> {
        let Some(job_id) = job::id(&process_environment).filter(|&id| Some(id) != self.enclosing_job_id)
        else {
            return Ok(());
        };
        let Some(settings) = self.pending_settings.take() else { return Ok(()) };
        let policy = settings.get_policy(&self.options, job::partition(&process_environment).as_deref())?;
        if policy.mode != OrderingMode::On {
            return Ok(());
        }
        logger::show_warnings(policy.is_explicit);
        let step = StepId { job: job_id, step: StepId::INTERACTIVE };
        let directory =
            directory::generate_name(step).and_then(|name| LockedDirectory::create(&env::temp_dir(), &name));
        let directory = directory.map(|directory| self.directory.insert(directory).path.clone());
        let (environment, options) = (&process_environment, &self.options);
        let start = JobStart {
            step,
            environment,
            options,
            settings: &settings,
            policy: &policy,
            command: Vec::new(),
        };
        let changes = start.order_job(directory, |_, allocation, controller| {
            Ok(Hardware {
                cores: allocation.query_cores(controller)?,
                here: None,
                gpus: allocation.gpus_per_node,
            })
        });
        match changes {
            Ok(changes) => ffi::change_process_environment(changes),
            Err(error) => log::warn!("the job's nodes stay in Slurm's order: {error:#}"),
        }
        Ok(())
    }

    pub fn remove_directory(&mut self) -> Result<()> {
        let open_directory = self.directory.as_ref().and_then(|directory| File::open(&directory.path).ok());
        open_directory.into_iter().for_each(recording::warn_if_not_learned);
        self.directory.take().map_or(Ok(()), LockedDirectory::remove)
    }
}
