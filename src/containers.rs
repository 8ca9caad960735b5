//! Prepares a task for Apptainer, which it may start later, and for pyxis, which is another SPANK plugin.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use slurm_spank::SpankHandle;
use topo_order_core::container::{self, ENROOT_RECORDER, MOUNT_VARIABLES};
use topo_order_core::job::Message;
use topo_order_core::recording::nccl::{self, PROFILER_VARIABLE};
use topo_order_core::recording::{self, PRELOAD, RECORDING_VARIABLE};

use crate::task::Task;

/// Any of these makes pyxis start or join a container.
const PYXIS_VARIABLES: [&str; 4] = [
    "_SLURM_SPANK_OPTION_pyxis_container_image",
    "_SLURM_SPANK_OPTION_pyxis_container_name",
    "PYXIS_CONTAINER_IMAGE",
    "PYXIS_CONTAINER_NAME",
];

/// What slurmstepd sees before any task has entered a container.
#[derive(Default)]
pub struct ContainerContext {
    uses_pyxis: bool,
    host_root_id: Option<(u64, u64)>,
    /// The recorder's configuration, for a recorded step under pyxis.
    recording: Option<String>,
}

impl ContainerContext {
    /// In the `init` hook, after which Slurm removes the options from the step's environment.
    pub fn new(spank: &SpankHandle) -> Self {
        let uses_pyxis = uses_pyxis(&|name| spank.getenv_os(name).is_ok_and(|value| value.is_some()));
        Self { uses_pyxis, host_root_id: get_root_id(), recording: None }
    }

    /// enroot's hook mounts the store that the recording names, and may run before our `task_init`.
    pub fn export_recording(&mut self, spank: &SpankHandle, message: &Message) -> Result<()> {
        self.uses_pyxis |= message.uses_pyxis;
        self.recording = message.recording.clone().filter(|_| self.uses_pyxis);
        Ok(self.recording.iter().try_for_each(|config| spank.setenv(RECORDING_VARIABLE, config, true))?)
    }

    /// Under pyxis, replaces the node's recorder with the container's, if that loads. pyxis enters the
    /// container in its own `task_init`, so the order in plugstack.conf decides who can test that.
    pub fn adjust_recorder(&self, task: &Task, step_directory: Option<&Path>) -> Result<()> {
        let config = self.recording.clone().or_else(|| task.get_variable(RECORDING_VARIABLE));
        let Some(config) = config.filter(|_| self.uses_pyxis) else { return Ok(()) };
        let user_preload = recording::without_recorder(&task.get_variable(PRELOAD).unwrap_or_default());
        set_or_remove(task, PRELOAD, &user_preload)?;
        if get_root_id() == self.host_root_id {
            return step_directory
                .map_or(Ok(()), |path| container::request_enroot_preload(path, &user_preload));
        }
        if task.get_variable(PROFILER_VARIABLE).is_some_and(|path| recording::has_recorder(&path)) {
            task.spank.unsetenv(PROFILER_VARIABLE)?;
        }
        if container::is_loadable(ENROOT_RECORDER) {
            let recorder = Path::new(ENROOT_RECORDER);
            task.spank.setenv(RECORDING_VARIABLE, config, true)?;
            task.spank.setenv(PRELOAD, recording::preloading(recorder, Some(&user_preload))?, true)?;
            for (name, value) in nccl::get_profiler_variables(recorder, &|name| task.get_variable(name)) {
                task.spank.setenv(name, value, true)?;
            }
        }
        Ok(())
    }
}

pub fn uses_pyxis(is_set: &dyn Fn(&str) -> bool) -> bool {
    PYXIS_VARIABLES.iter().any(|name| is_set(name) || is_set(&format!("SLURM_SPANK_{name}")))
}

/// Removes the mounts of the step in which this job or step was submitted. Their sources are on
/// another node, or are gone, and Apptainer would refuse to start.
pub fn remove_inherited_mounts(task: &Task) -> Result<()> {
    for name in MOUNT_VARIABLES {
        let inherited = task.get_variable(name).unwrap_or_default();
        let user_mounts = container::remove_own_mounts(&inherited);
        if user_mounts != inherited {
            set_or_remove(task, name, &user_mounts)?;
        }
    }
    Ok(())
}

pub fn add_apptainer_mounts(task: &Task, step_directory: &Path) -> Result<()> {
    let own_mounts = container::prepare_apptainer(step_directory, &|name| task.get_variable(name))?;
    // Setting the first variable would hide the user's value of the second.
    let (name, list) = MOUNT_VARIABLES
        .into_iter()
        .find_map(|name| Some((name, task.get_variable(name).filter(|list| !list.is_empty())? + "\n")))
        .unwrap_or((MOUNT_VARIABLES[0], String::new()));
    Ok(task.spank.setenv(name, list + &own_mounts, true)?)
}

fn set_or_remove(task: &Task, name: &str, value: &str) -> Result<()> {
    Ok(if value.is_empty() { task.spank.unsetenv(name) } else { task.spank.setenv(name, value, true) }?)
}

/// The device and inode of the root directory.
fn get_root_id() -> Option<(u64, u64)> {
    fs::metadata("/").ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
