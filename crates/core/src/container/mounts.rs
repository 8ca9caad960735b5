//! What Apptainer is asked to mount. The recorder's crate compiles this file too, so it uses only the
//! standard library.
//!
//! Under `--writable`, and so in `apptainer build`, a mount whose destination is missing is fatal. So
//! each destination is a path that every image has and Apptainer does not need, or is below one.

#![allow(dead_code, reason = "the plugin and the recorder each add some of the mounts")]

use std::path::Path;

/// Lists of mounts, one on each line. Apptainer reads the second only if the first is not set. They
/// add to `--bind`, `--mount` and `APPTAINER_BIND`.
pub const MOUNT_VARIABLES: [&str; 2] = ["APPTAINER_MOUNT", "SINGULARITY_MOUNT"];

/// The image's own file has only comments, and Apptainer sources it at every start.
pub const SCRIPT_DESTINATION: &str = "/.singularity.d/env/01-base.sh";
/// For the step's directory. The image's own files are only for Singularity before 3.6.
pub const DIRECTORY_DESTINATION: &str = "/.singularity.d/actions";
/// Mount points, relative to the step's directory.
pub const STORE_MOUNT_POINT: &str = ".container/store";
pub const RECORDER_MOUNT_POINT: &str = ".container/libtopo_order_record.so";

/// One line of such a list, which is a CSV record. `None` if `source` cannot be written in one.
pub fn format_mount(source: &Path, destination: &str) -> Option<String> {
    let source = source.to_str().filter(|path| !path.contains(['\n', '\r']))?;
    Some(format!("type=bind,\"src={}\",dst={destination}", source.replace('"', "\"\"")))
}

/// Whether [`format_mount`] made `line`, for one of the destinations above.
pub fn is_own_mount(line: &str) -> bool {
    line.rsplit_once("\",dst=").is_some_and(|(_, destination)| {
        destination == SCRIPT_DESTINATION || destination.starts_with(DIRECTORY_DESTINATION)
    })
}
