//! Brings a step's directory and variables into any Apptainer container that its task starts.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::mounts::{
    DIRECTORY_DESTINATION, RECORDER_MOUNT_POINT, SCRIPT_DESTINATION, STORE_MOUNT_POINT, format_mount,
    is_own_mount,
};
use crate::launch::variables::{DIR, MASTER_ADDR, NODE_RANK, NODELIST, SWITCH};
use crate::recording::nccl::PROFILER_VARIABLE;
use crate::recording::{self, RECORDING_VARIABLE, RecorderConfig};
use crate::slurm::Environment;
use crate::{text, torchrun};

const SCRIPT_FILE: &str = ".apptainer.sh";

/// Writes the files that a container needs into `step_directory`, unless another of the node's tasks has
/// done so. Returns the lines for the task's list of mounts.
///
/// The recorder adds its own mounts when Apptainer starts, since the store may not exist before that.
pub fn prepare_apptainer(step_directory: &Path, environment: Environment) -> Result<String> {
    let script = step_directory.join(SCRIPT_FILE);
    if !script.exists() {
        if environment(RECORDING_VARIABLE).is_some() {
            fs::create_dir_all(step_directory.join(STORE_MOUNT_POINT))?;
            File::create(step_directory.join(RECORDER_MOUNT_POINT))?;
        }
        text::write(&script, |out| out.write_all(format_script(environment).as_bytes()))?;
    }
    let mounts =
        [format_mount(&script, SCRIPT_DESTINATION), format_mount(step_directory, DIRECTORY_DESTINATION)];
    let mounts: Option<Vec<_>> = mounts.into_iter().collect();
    Ok(mounts.with_context(|| format!("Apptainer cannot mount {step_directory:?}"))?.join("\n"))
}

/// The user's own part of a list of mounts.
pub fn remove_own_mounts(list: &str) -> String {
    list.split('\n').filter(|line| !is_own_mount(line)).join("\n")
}

fn format_script(environment: Environment) -> String {
    let is_profiler = environment(PROFILER_VARIABLE).is_some_and(|path| recording::has_recorder(&path));
    let parameters = [
        ("mount", DIRECTORY_DESTINATION.into()),
        ("script", SCRIPT_DESTINATION.into()),
        ("archive", torchrun::ARCHIVE_FILE.into()),
        ("recorder", format!("{DIRECTORY_DESTINATION}/{RECORDER_MOUNT_POINT}")),
        ("recording", translate_recording(environment).unwrap_or_default()),
        ("is_profiler", if is_profiler { "yes".into() } else { String::new() }),
    ];
    let assignments =
        parameters.map(|(name, value)| format!("topo_order_{name}={}\n", quote(&value))).concat();
    // `--cleanenv` drops these.
    let exports = [DIR, NODELIST, MASTER_ADDR, NODE_RANK, SWITCH]
        .into_iter()
        .filter_map(|name| Some(format!("{name}={}", quote(&environment(name)?))))
        .join(" ");
    format!("{assignments}topo_order_export_plan() {{ export {exports}; }}\n{}", include_str!("apptainer.sh"))
}

/// The recorder's configuration, with the path that its directory has inside the container.
fn translate_recording(environment: Environment) -> Option<String> {
    let config = RecorderConfig::decode(&environment(RECORDING_VARIABLE)?)?;
    let relative_path = config.directory.strip_prefix(config.directory.ancestors().nth(2)?).ok()?;
    let directory = Path::new(DIRECTORY_DESTINATION).join(STORE_MOUNT_POINT).join(relative_path);
    Some(RecorderConfig { directory, merger: None, ..config }.encode())
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_mounts_are_removed_and_the_users_stay() {
        let root = tempfile::tempdir().unwrap();
        let directory = root.path().join("a,\"b' c");
        fs::create_dir(&directory).unwrap();
        let own_mounts = prepare_apptainer(&directory, &|_| None).unwrap();
        assert!(own_mounts.contains("a,\"\"b' c\",dst="), "{own_mounts}");
        let user_mounts = "type=bind,src=/data,dst=/data\ntype=bind,\"src=/a,b\",dst=/c";
        assert_eq!(remove_own_mounts(&format!("{user_mounts}\n{own_mounts}")), user_mounts);
    }
}
