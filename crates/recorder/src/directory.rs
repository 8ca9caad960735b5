//! Creates a run's directory, `STORE/runs-UID/active/RUN`. The launcher creates none of it, so that
//! a job without MPI leaves nothing behind.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use crate::protocol::RecorderConfig;

const PRIVATE_MODE: u32 = 0o700;

/// Succeeds if the directory exists already. Fails if `runs-UID` belongs to another user.
pub fn create_run_directory(config: &RecorderConfig) -> io::Result<()> {
    let user_directory = config.directory.ancestors().nth(2).ok_or(ErrorKind::InvalidInput)?;
    if let Some(store) = user_directory.parent().filter(|_| config.is_store_shared) {
        create_with_modes(store, 0o1777, 0o755)?;
    }
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(PRIVATE_MODE).create(user_directory)?;
    // SAFETY: `geteuid` has no preconditions.
    if fs::symlink_metadata(user_directory)?.uid() != unsafe { libc::geteuid() } {
        return Err(ErrorKind::PermissionDenied.into());
    }
    builder.create(&config.directory)
}

/// Ignores the umask, and leaves the mode of an existing directory unchanged.
fn create_with_modes(path: &Path, mode: u32, ancestor_mode: u32) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    create_with_modes(path.parent().ok_or(ErrorKind::NotFound)?, ancestor_mode, ancestor_mode)?;
    match fs::create_dir(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result.and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_config(root: &Path, is_store_shared: bool) -> RecorderConfig {
        let directory = root.join("cache/store/runs-0/active/run");
        RecorderConfig { directory, merger: None, metadata: Vec::new(), is_store_shared }
    }

    #[test]
    fn only_a_shared_store_is_accessible_to_other_users() {
        for (is_shared, expected) in [(false, [0o700; 5]), (true, [0o700, 0o700, 0o700, 0o1777, 0o755])] {
            let root = tempfile::tempdir().unwrap();
            let config = make_config(root.path(), is_shared);
            create_run_directory(&config).unwrap();
            create_run_directory(&config).unwrap();
            let modes = config.directory.ancestors().map(|path| path.metadata().unwrap().mode() & 0o7777);
            assert_eq!(modes.take(5).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn a_directory_of_another_user_is_rejected() {
        let root = tempfile::tempdir().unwrap();
        let config = make_config(root.path(), true);
        let user_directory = config.directory.ancestors().nth(2).unwrap();
        fs::create_dir_all(user_directory).unwrap();
        std::os::unix::fs::chown(user_directory, Some(12345), None).unwrap();
        assert_eq!(create_run_directory(&config).unwrap_err().kind(), ErrorKind::PermissionDenied);
        assert!(!config.directory.exists());
    }
}
