//! The file of `--topo-record`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::slurm::Environment;

/// Fails if [`Recording::finish`](super::Recording::finish) could not write `file`.
pub fn check_writable(file: &Path) -> Result<()> {
    let check = || {
        ensure!(!file.is_dir() && !file.as_os_str().as_bytes().ends_with(b"/"), "the path is a directory");
        ensure!(!file.exists() || file.is_file(), "the path is not a regular file");
        tempfile::tempfile_in(path::absolute(file)?.parent().context("the path has no parent")?)?;
        Ok(())
    };
    check().with_context(|| format!("cannot write {}", file.display()))
}

/// Makes `file` absolute, and replaces `%A`, `%a`, `%j` and `%s` in its name as srun's `--output` does.
pub fn resolve_output_file(file: &Path, environment: Environment) -> Result<PathBuf> {
    let get_job_id = || environment("SLURM_JOB_ID").unwrap_or("0".into());
    let get_id = |specifier: u8| match specifier {
        b'A' => Some(environment("SLURM_ARRAY_JOB_ID").unwrap_or_else(get_job_id)),
        b'a' => Some(environment("SLURM_ARRAY_TASK_ID").unwrap_or("0".into())),
        b'j' => Some(get_job_id()),
        b's' => Some(environment("SLURM_STEP_ID").unwrap_or("batch".into())),
        _ => None,
    };
    let mut parts = file.file_name().unwrap_or_default().as_bytes().split(|&byte| byte == b'%');
    let mut name = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        name.extend(match part.first().copied().and_then(get_id) {
            Some(id) => [id.as_bytes(), &part[1..]].concat(),
            None => [b"%", part].concat(),
        });
    }
    Ok(path::absolute(file.with_file_name(OsString::from_vec(name)))?)
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;

    use super::*;

    #[test]
    fn ids_are_substituted_in_names_that_are_not_utf8() {
        let environment = |name: &str| (name == "SLURM_JOB_ID").then(|| "42".to_owned());
        let file = Path::new(OsStr::from_bytes(b"/%j\xff/\xfe%j.%A_%a.%s.%x%"));
        let resolved = resolve_output_file(file, &environment).unwrap();
        assert_eq!(resolved.as_os_str().as_bytes(), b"/%j\xff/\xfe42.42_0.batch.%x%");
    }
}
