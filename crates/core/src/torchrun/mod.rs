//! Makes an unchanged torchrun follow the plan and bind its workers.
//!
//! torchrun loads entry points from every distribution on `sys.path`. So a task gets a ZIP archive
//! with one Python module at the end of its `PYTHONPATH`, and nothing is installed.

mod workers;
mod zip;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
pub use workers::WorkerBindings;

pub const PYTHON_PATH: &str = "PYTHONPATH";
/// The archive's name in a step's directory.
pub const ARCHIVE_FILE: &str = ".topo_order_torchrun.zip";

const METADATA: &str =
    concat!("Metadata-Version: 2.1\nName: topo-order-torchrun\nVersion: ", env!("CARGO_PKG_VERSION"), "\n");
const ENTRY_POINTS: &str = "[torchrun.handlers]\ntopo_order = topo_order_torchrun:install\n";

/// The content of the archive. Without `worker_bindings`, the workers keep their task's CPUs.
pub fn build_archive(worker_bindings: Option<&WorkerBindings>) -> Result<Vec<u8>> {
    let json = worker_bindings.map(serde_json::to_string).transpose()?;
    let mut members = vec![
        ("topo_order_torchrun.py", include_str!("topo_order_torchrun.py")),
        ("topo_order_torchrun.dist-info/METADATA", METADATA),
        ("topo_order_torchrun.dist-info/entry_points.txt", ENTRY_POINTS),
    ];
    members.extend(json.as_deref().map(|json| ("worker_bindings.json", json)));
    Ok(zip::encode_archive(&members))
}

/// `python_path` with `archive` as its last entry, in place of an enclosing step's archive.
pub fn append_archive(python_path: Option<&OsStr>, archive: &Path) -> Result<OsString> {
    ensure!(
        !archive.as_os_str().as_bytes().contains(&b':'),
        "{PYTHON_PATH} cannot hold {}, which contains a colon",
        archive.display()
    );
    let user_entries = python_path.and_then(remove_archive);
    Ok(user_entries.into_iter().chain([archive.into()]).collect_vec().join(OsStr::new(":")))
}

/// The user's own part of `python_path`, or `None` if that is empty.
pub fn remove_archive(python_path: &OsStr) -> Option<OsString> {
    // An empty entry stays: it means the working directory.
    let entries = python_path.as_bytes().split(|&byte| byte == b':');
    let joined = entries.filter(|entry| !entry.ends_with(ARCHIVE_FILE.as_bytes())).collect_vec().join(&b':');
    (!joined.is_empty()).then(|| OsString::from_vec(joined))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn archive_follows_user_entries_and_replaces_an_older_archive() {
        let archive = format!("/new/{ARCHIVE_FILE}");
        let stale = format!("/a:/old/{ARCHIVE_FILE}:/b");
        for (python_path, expected_prefix) in
            [(None, ""), (Some(""), ""), (Some("/a:"), "/a::"), (Some(stale.as_str()), "/a:/b:")]
        {
            let actual = append_archive(python_path.map(OsStr::new), archive.as_ref()).unwrap();
            assert_eq!(actual, *format!("{expected_prefix}{archive}"));
        }
        assert!(append_archive(None, "/a:b/c.zip".as_ref()).is_err());
    }

    #[test]
    fn python_loads_the_entry_point_from_the_archive() {
        let directory = tempfile::tempdir().unwrap();
        let archive = directory.path().join(ARCHIVE_FILE);
        std::fs::write(&archive, build_archive(None).unwrap()).unwrap();
        let program = "import importlib.metadata, os, zipfile
print(zipfile.ZipFile(os.environ['PYTHONPATH']).testzip())
print(importlib.metadata.entry_points(group='torchrun.handlers')['topo_order'].load().__name__)";
        let output =
            Command::new("python3").args(["-c", program]).env(PYTHON_PATH, archive).output().unwrap();
        assert_eq!(output.stdout, b"None\ninstall\n", "{output:?}");
    }
}
