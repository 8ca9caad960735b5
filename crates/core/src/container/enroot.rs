//! The plugin's half of its agreement with packaging/enroot-hook.sh, for containers that pyxis starts.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::recording::PRELOAD;
use crate::{subprocess, text};

/// Where the hook mounts the recorder. enroot has a tmpfs there, so the image is not changed.
pub const ENROOT_RECORDER: &str = "/var/run/topo-order/libtopo_order_record.so";
const PRELOAD_FILE: &str = ".container/enroot_preload";
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Before the container starts: asks the hook to preload the recorder if it loads there. pyxis hides
/// the job's `LD_PRELOAD` from hooks, so the request holds `user_preload`.
pub fn request_enroot_preload(step_directory: &Path, user_preload: &str) -> Result<()> {
    fs::create_dir_all(step_directory.join(".container"))?;
    text::write(&step_directory.join(PRELOAD_FILE), |out| out.write_all(user_preload.as_bytes()))
}

/// Inside a container, whose C library may be older than the node's, or not be glibc.
pub fn is_loadable(library: &str) -> bool {
    let mut probe = Command::new("/bin/sh");
    probe.env_clear().args(["-c", &format!("{PRELOAD}=$0 /bin/sh -c 'echo loaded' 2>&1"), library]);
    subprocess::output(&mut probe, PROBE_TIMEOUT).is_ok_and(|output| output.trim() == "loaded")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shared_library_is_loadable() {
        assert!(is_loadable("libm.so.6"));
        assert!(!is_loadable("/etc/passwd"));
        assert!(!is_loadable("/nonexistent.so"));
    }
}
