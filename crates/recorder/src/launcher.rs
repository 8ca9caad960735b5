//! In the mpirun of a batch script: has the ranks' counts merged before the script goes on.
//!
//! Nothing else can. Open MPI does not wait for the srun that it starts, and on one node starts none.

use std::ffi::CStr;
use std::process::{self, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{panic, thread};

use crate::protocol::RecorderConfig;

/// A last resort: the merger has shorter timeouts of its own.
const MERGER_TIMEOUT: Duration = Duration::from_secs(60);

/// A child that a launcher forks has its name, and is not the launcher.
static LAUNCHER: OnceLock<u32> = OnceLock::new();

/// Takes the name of the program. Open MPI also calls its launcher `orterun` or `prterun`.
pub fn notice(name: &CStr) {
    let name = name.to_bytes();
    if name.starts_with(b"mpirun") || name.starts_with(b"mpiexec") || name.ends_with(b"rterun") {
        LAUNCHER.get_or_init(process::id);
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_exit() {
    if LAUNCHER.get().is_some_and(|&launcher| launcher == process::id()) {
        drop(panic::catch_unwind(run_merger));
    }
}

/// If the merger fails, a later run reads the counts as they are.
fn run_merger() -> Option<()> {
    let merger = RecorderConfig::from_process_environment()?.merger?;
    let mut child = Command::new(merger).args(["run", "--as-merger"]).stdin(Stdio::null()).spawn().ok()?;
    let deadline = Instant::now() + MERGER_TIMEOUT;
    while child.try_wait().ok()?.is_none() {
        if Instant::now() > deadline {
            return child.kill().ok();
        }
        thread::sleep(Duration::from_millis(1));
    }
    Some(())
}
