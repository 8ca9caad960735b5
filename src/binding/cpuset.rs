//! Lets a step use all of its job's cores where a cpuset cgroup confines it to its own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const CPUS_FILE: &str = "cpuset.cpus";

/// In slurmstepd, once the task `pid` is in its cgroup. The kernel keeps a step within its job's cpuset.
pub fn extend_to_job(pid: i32) -> Result<()> {
    let memberships = fs::read_to_string(format!("/proc/{pid}/cgroup"))?;
    find_cpuset(&memberships).map_or(Ok(()), |directory| copy_job_cpus(&directory))
}

/// `memberships` is the text of /proc/PID/cgroup, which lists version 1 hierarchies first.
fn find_cpuset(memberships: &str) -> Option<PathBuf> {
    memberships.lines().find_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        (hierarchy @ ("cpuset" | ""), path) => Some(Path::new("/sys/fs/cgroup").join(hierarchy).join(path)),
        _ => None,
    })
}

fn copy_job_cpus(task_directory: &Path) -> Result<()> {
    let is_step =
        |path: &&Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"step_"));
    // A cgroup without CPUs of its own has its parent's.
    let read_cpus =
        |path: &Path| fs::read_to_string(path.join(CPUS_FILE)).ok().filter(|cpus| !cpus.trim().is_empty());
    let Some(job_directory) = task_directory.ancestors().find(is_step).and_then(Path::parent) else {
        return Ok(());
    };
    let Some(job_cpus) = read_cpus(job_directory) else { return Ok(()) };
    let directories: Vec<_> = task_directory.ancestors().take_while(|&path| path != job_directory).collect();
    for directory in directories.into_iter().rev() {
        if read_cpus(directory).is_some_and(|cpus| cpus != job_cpus) {
            let path = directory.join(CPUS_FILE);
            fs::write(&path, &job_cpus).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cpuset_is_found_in_both_cgroup_versions() {
        let version_1 = "5:memory:/a\n3:cpuset:/slurm/uid_1/job_2/step_0\n0::/b";
        assert_eq!(
            find_cpuset(version_1).unwrap(),
            Path::new("/sys/fs/cgroup/cpuset/slurm/uid_1/job_2/step_0")
        );
        assert_eq!(
            find_cpuset("0::/job_2/step_0/user").unwrap(),
            Path::new("/sys/fs/cgroup/job_2/step_0/user")
        );
    }

    #[test]
    fn only_the_steps_own_cgroups_get_the_jobs_cpus() {
        let root = tempfile::tempdir().unwrap();
        let cgroups = [
            ("", "0-15\n", "0-15\n"),
            ("job_2", "0-7\n", "0-7\n"),
            ("job_2/step_0", "\n", "\n"),
            ("job_2/step_0/user", "0-1\n", "0-7\n"),
            ("job_2/step_1", "2-3\n", "2-3\n"),
        ];
        for (name, cpus, _) in cgroups {
            fs::create_dir_all(root.path().join(name)).unwrap();
            fs::write(root.path().join(name).join(CPUS_FILE), cpus).unwrap();
        }
        copy_job_cpus(&root.path().join("job_2/step_0/user/task_0")).unwrap();
        for (name, _, expected) in cgroups {
            assert_eq!(
                fs::read_to_string(root.path().join(name).join(CPUS_FILE)).unwrap(),
                expected,
                "{name}"
            );
        }
    }
}
