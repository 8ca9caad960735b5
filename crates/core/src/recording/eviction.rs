//! Keeps the store within its limits. Other processes may be evicting too, so errors are ignored.

use std::cmp::Reverse;
use std::fs;
use std::time::Duration;

use indexmap::IndexMap;

use super::entry::{Entry, Format};
use super::run::Run;
use super::store::{Store, Warnings, list_names};
use super::workload::Workload;
use crate::sorting::OrderedByKey;

/// For one key and task count.
pub const MAX_JOBS_PER_KEY: usize = 5;
/// For one job under one key. The heaviest runs are kept.
const MAX_RUNS_PER_JOB: usize = 16;
const MAX_RUN_COUNT: usize = 1000;
const MAX_STORE_BYTES: u64 = 256 << 20;
/// No write takes as long, so an older temporary file belongs to a process that was killed.
const MAX_TEMPORARY_FILE_AGE: Duration = Duration::from_secs(3600);

/// Groups by job, in the order of each job's first item.
pub fn group_by_job<T>(items: impl IntoIterator<Item = T>, get_job: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let mut jobs = IndexMap::<u64, Vec<T>>::new();
    items.into_iter().for_each(|item| jobs.entry(get_job(&item)).or_default().push(item));
    jobs.into_values().collect()
}

impl Store {
    /// Called after a run of `workload` has been inserted.
    pub(super) fn evict_runs(&self, workload: &Workload) {
        workload.keys.iter().for_each(|key| self.trim_index(&key.name, workload.task_count));

        let (mut run_count, mut byte_count) = (0, 0);
        for entry in self.list_all_entries() {
            let size = fs::metadata(self.get_run_path(&entry)).map_or(0, |metadata| metadata.len());
            if run_count == 0 || run_count < MAX_RUN_COUNT && byte_count + size <= MAX_STORE_BYTES {
                (run_count, byte_count) = (run_count + 1, byte_count + size);
            } else {
                self.remove_run(&entry, self.read_run(&entry, &mut Warnings::new()).as_ref());
            }
        }

        let directory = self.get_runs_directory();
        for name in list_names(&directory).filter(|name| name.starts_with(".tmp")) {
            let modified = fs::metadata(directory.join(&name)).and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_TEMPORARY_FILE_AGE)) {
                _ = fs::remove_file(directory.join(name));
            }
        }
    }

    /// A run is removed with the last key that lists it.
    fn trim_index(&self, index_name: &str, task_count: usize) {
        let entries = self.list_index(index_name).into_iter().filter(|entry| entry.task_count == task_count);
        for (age, job) in group_by_job(entries, |entry| entry.job_hash).into_iter().enumerate() {
            let kept_count = if age < MAX_JOBS_PER_KEY { MAX_RUNS_PER_JOB } else { 0 };
            for entry in job.iter().ordered_by_key(|entry| Reverse(entry.byte_count)).skip(kept_count) {
                self.remove_from_index(index_name, entry);
                let run = self.read_run(entry, &mut Warnings::new());
                let mut keys = run.iter().flat_map(|run| &run.header.workload.keys);
                if !keys.any(|key| self.get_index_directory(&key.name).join(entry.to_string()).exists()) {
                    self.remove_run(entry, run.as_ref());
                }
            }
        }
    }

    /// `run` is the entry's content, if it is readable.
    pub(super) fn remove_run(&self, entry: &Entry, run: Option<&Run>) {
        let path = self.get_run_path(entry);
        _ = if entry.format == Format::Version1Counts {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        };
        // Last, so that a concurrent `insert_run` either sees that the file is gone or has its indexes removed.
        for index_name in run.iter().flat_map(|run| run.header.workload.list_index_names()) {
            self.remove_from_index(&index_name, entry);
        }
    }

    fn remove_from_index(&self, index_name: &str, entry: &Entry) {
        let directory = self.get_index_directory(index_name);
        _ = fs::remove_file(directory.join(entry.to_string()));
        // Fails unless the index is now empty.
        _ = fs::remove_dir(directory);
    }
}
