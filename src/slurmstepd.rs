//! In slurmstepd, as root. It opens no file that a user names and decodes no plan: the tasks do that.

use anyhow::Result;
use slurm_spank::SpankHandle;
use topo_order_core::job::{Action, Message, Options, OrderingMode, StepId};
use topo_order_core::placement::Pmi;
use topo_order_core::slurm::job;

use crate::binding::NodeBinder;
use crate::containers::ContainerContext;
use crate::context::read_settings;
use crate::directory::StepDirectory;
use crate::ffi::RawHandle;
use crate::logger;
use crate::shared_memory::OncePerNode;
use crate::task::Task;

pub const PMIX_MAP: &str = "SLURM_PMIX_MAPPING_SERV";
const PMI2_MAP: &str = "SLURM_PMI2_PROC_MAPPING";
/// Enough for any summary that srun writes.
const MAX_SUMMARY_CHARS: usize = 300;

/// Each task inherits a copy.
#[derive(Default)]
pub struct StepdContext {
    /// Whether srun's last option asked for ordering.
    pub has_order_option: bool,
    pub message: Message,
    /// Why srun's message could not be decoded.
    pub message_error: Option<anyhow::Error>,
    /// Only for an ordered step or script.
    pub shared: Option<SharedState>,
    pub binder: Option<NodeBinder>,
    pub container: ContainerContext,
}

pub struct SharedState {
    pub directory: StepDirectory,
    pub node_setup: OncePerNode,
}

impl StepdContext {
    pub fn new(spank: &SpankHandle) -> Self {
        Self { container: ContainerContext::new(spank), ..Self::default() }
    }

    pub fn prepare_step(&mut self, spank: &SpankHandle, handle: RawHandle) -> Result<()> {
        let step = get_step_id(spank)?;
        let environment = |name: &str| spank.getenv_lossy(name).ok().flatten();
        let message = Message::decode_variables(&environment, step);
        // Slurm copies the environment several times for each task, and a plan can be most of it.
        Message::list_variables(&environment).iter().try_for_each(|name| spank.unsetenv(name))?;

        let is_ordered = if step.is_script() {
            let options = Options::inherit(&|name| spank.getenv_os(name).ok().flatten());
            let partition = job::partition(&environment);
            let policy =
                read_settings(spank).and_then(|settings| settings.get_policy(&options, partition.as_deref()));
            // The task reports the error, if the user asked for ordering.
            policy.map_or(true, |policy| policy.mode == OrderingMode::On)
        } else {
            self.message = message.map_err(|error| self.message_error = Some(error)).unwrap_or_default();
            self.apply_message(spank, handle, step)?;
            matches!(self.message.action, Action::Order { .. })
        };
        if is_ordered {
            self.shared = Some(SharedState {
                directory: StepDirectory::reserve(step)?,
                node_setup: OncePerNode::new()?,
            });
        }
        Ok(())
    }

    fn apply_message(&mut self, spank: &SpankHandle, handle: RawHandle, step: StepId) -> Result<()> {
        // The MPI plugin has not started yet. The user could have set the same text.
        if let Action::Order { process_map: Some((pmi, map)), .. } = &self.message.action {
            handle.set_long_job_variable(if *pmi == Pmi::Pmix { PMIX_MAP } else { PMI2_MAP }, map)?;
        }
        if let Some(summary) =
            self.message.summary.as_ref().filter(|_| spank.job_nodeid().is_ok_and(|id| id == 0))
        {
            let summary: String =
                summary.chars().take(MAX_SUMMARY_CHARS).flat_map(char::escape_default).collect();
            logger::log_for_admin(&format!("step={step} uid={} {summary}", spank.job_uid()?));
        }
        let environment = |name: &str| spank.getenv_lossy(name).ok().flatten();
        self.binder =
            self.message.binding.map(|request| NodeBinder::new(request, &environment)).transpose()?;
        self.container.export_recording(spank, &self.message)
    }

    /// slurmstepd forks all tasks before it calls the hook for the first.
    pub fn finish_forking(&mut self, spank: &SpankHandle) -> Result<()> {
        if let Some(binder) = &mut self.binder {
            binder.finish_forking(spank.task_pid()?);
        }
        Ok(())
    }

    pub fn start_task(&mut self, spank: &SpankHandle) -> Result<()> {
        Task::new(spank)?.start(self)
    }

    /// A script that failed or was killed may have launches that are still being merged.
    pub fn finish_task(&self, spank: &SpankHandle) -> Result<()> {
        if get_step_id(spank)?.is_script() && spank.task_exit_status()? == 0 {
            let directory = self.shared.as_ref().and_then(|shared| shared.directory.peek());
            directory.into_iter().for_each(crate::recording::warn_if_not_learned);
        }
        Ok(())
    }

    pub fn remove_directory(&mut self, spank: &SpankHandle) -> Result<()> {
        self.shared
            .take()
            .map_or(Ok(()), |shared| shared.directory.remove(spank.job_uid()?, spank.job_gid()?))
    }
}

pub fn get_step_id(spank: &SpankHandle) -> Result<StepId> {
    Ok(StepId { job: spank.job_id()?, step: spank.job_stepid()? })
}
