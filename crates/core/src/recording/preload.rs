//! Finding the recorder and the command, and adding it to `LD_PRELOAD`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

pub const PRELOAD: &str = "LD_PRELOAD";
const RECORDER: &str = "libtopo_order_record.so";
const COMMAND: &str = "topo-order";
const SEPARATORS: [char; 2] = [':', ' '];

/// The recorder that was built or installed with `file`, which is the plugin or the command.
pub fn recorder_beside(file: &Path) -> Result<PathBuf> {
    let file = file.canonicalize().with_context(|| file.display().to_string())?;
    let folder = file.parent().unwrap_or(&file);
    let prefix = glob::Pattern::escape(&folder.parent().unwrap_or(folder).to_string_lossy());
    let installed = ["lib*/slurm*", "lib/*/slurm*"].into_iter().flat_map(|plugins| {
        glob::glob(&format!("{prefix}/{plugins}/{RECORDER}")).into_iter().flatten().flatten()
    });
    let found = [folder.join(RECORDER)].into_iter().chain(installed).find(|path| path.is_file());
    found.with_context(|| format!("{RECORDER} is not installed with {}", file.display()))
}

/// The `topo-order` that was built or installed with `plugin`.
pub fn command_beside(plugin: &Path) -> Result<PathBuf> {
    let plugin = plugin.canonicalize().with_context(|| plugin.display().to_string())?;
    let installed = plugin.ancestors().skip(3).take(2).map(|prefix| prefix.join("bin").join(COMMAND));
    let found = [plugin.with_file_name(COMMAND)].into_iter().chain(installed).find(|path| path.is_file());
    found.with_context(|| format!("{COMMAND} is not installed with {}", plugin.display()))
}

/// The value of `LD_PRELOAD` that has the user's own libraries, and then the recorder once.
pub fn preloading(recorder: &Path, users_own: Option<&str>) -> Result<String> {
    let recorder = recorder.to_str().context("the recorder's path is not UTF-8")?;
    ensure!(
        !recorder.contains(SEPARATORS),
        "LD_PRELOAD cannot name {recorder}, which has a space or a colon"
    );
    let others = without_recorder(users_own.unwrap_or_default());
    Ok(if others.is_empty() { recorder.into() } else { format!("{others}:{recorder}") })
}

pub fn has_recorder(preload: &str) -> bool {
    preload.contains(RECORDER)
}

/// The user's own part of a value of `LD_PRELOAD`.
pub fn without_recorder(preload: &str) -> String {
    preload.split(SEPARATORS).filter(|file| !file.is_empty() && !file.ends_with(RECORDER)).join(":")
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    #[test]
    fn the_users_own_preload_is_kept() {
        let preloading = |own| super::preloading(Path::new("/lib/libtopo_order_record.so"), own).unwrap();
        assert_eq!(preloading(None), "/lib/libtopo_order_record.so");
        assert_eq!(
            preloading(Some("a.so /old/libtopo_order_record.so:b.so")),
            "a.so:b.so:/lib/libtopo_order_record.so"
        );
        assert!(super::preloading(Path::new("/my lib/libtopo_order_record.so"), None).is_err());
    }

    #[test]
    fn the_installed_command_and_slurms_plugins_find_each_other() {
        for plugins in ["lib/slurm", "lib64/slurm", "lib/x86_64-linux-gnu/slurm"] {
            let prefix = tempfile::Builder::new().prefix("[a]").tempdir().unwrap();
            let [command, recorder] =
                ["bin/topo-order", &format!("{plugins}/libtopo_order_record.so")].map(|name| {
                    let path = prefix.path().join(name);
                    fs::create_dir_all(path.parent().unwrap())
                        .and_then(|()| fs::write(&path, ""))
                        .map(|()| path)
                        .unwrap()
                });
            assert_eq!(super::recorder_beside(&command).unwrap(), recorder);
            assert_eq!(super::command_beside(&recorder).unwrap(), command);
        }
    }
}
