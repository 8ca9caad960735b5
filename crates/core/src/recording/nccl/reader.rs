//! Joins the files that a run's processes have written into communicators.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::communicators::{Communicators, Counter, Worker, merge_counters};
use super::protocol::{FILE_PREFIX, Operation, TEMPORARY_SUFFIX};

/// A process that is killed may not have written its newest communicators. Those are left out, unless
/// they have more than this percentage of the bytes.
const MAX_INCOMPLETE_PERCENT: u128 = 1;

#[derive(Deserialize)]
struct ProcessFile {
    task: u32,
    local_rank: u32,
    host: u64,
    is_finished: bool,
    communicators: Vec<Membership>,
}

/// One rank's view of a communicator.
#[derive(Deserialize)]
struct Membership {
    id: u64,
    size: u32,
    rank: u32,
    counters: Vec<(Operation, u32, u64)>,
}

#[derive(Default)]
struct PartialCommunicator {
    members: BTreeMap<u32, Worker>,
    counters: Vec<Counter>,
}

impl Communicators {
    /// Reads the directory of a run with `task_count` tasks. Returns `None` if no process used NCCL.
    pub fn read(directory: &Path, task_count: usize) -> Result<Option<Self>> {
        let files = read_files(directory)?;
        if files.is_empty() {
            return Ok(None);
        }
        let is_finished = files.iter().all(|file| file.is_finished);
        let mut hosts = BTreeMap::new();
        let mut partials: BTreeMap<(u64, u32), PartialCommunicator> = BTreeMap::new();
        for ProcessFile { task, local_rank, host, communicators, .. } in files {
            let worker = Worker(task, local_rank);
            ensure!(
                *hosts.entry(worker).or_insert(host) == host,
                "NCCL processes on two hosts both have task rank {task} and LOCAL_RANK={local_rank}"
            );
            for Membership { id, size, rank, counters } in communicators {
                ensure!(rank < size, "NCCL counts name rank {rank} of a communicator of size {size}");
                let partial = partials.entry((id, size)).or_default();
                partial.members.insert(rank, worker);
                partial.counters.extend(counters.into_iter().map(|(operation, peer, bytes)| {
                    Counter(operation, if operation == Operation::Send { rank } else { 0 }, peer, bytes)
                }));
            }
        }
        let communicators = Self::new(task_count, hosts, select_complete(partials)?, is_finished);
        communicators.validate(task_count)?;
        Ok(Some(communicators))
    }
}

/// Returns the members and counters of the communicators for which every rank has a file.
fn select_complete(
    partials: BTreeMap<(u64, u32), PartialCommunicator>,
) -> Result<Vec<(Vec<Worker>, Vec<Counter>)>> {
    let (mut complete, mut example) = (Vec::new(), (0, 0));
    let (mut total_bytes, mut incomplete_bytes) = (0, 0);
    for ((_, size), PartialCommunicator { members, counters }) in partials {
        let bytes: u128 = counters.iter().map(|counter| u128::from(counter.3)).sum();
        total_bytes += bytes;
        if members.len() == size as usize {
            // Every rank counts each collective, and the one that wrote last has the most.
            complete.push((members.into_values().collect(), merge_counters(counters, u64::max)));
        } else if bytes > 0 {
            incomplete_bytes += bytes;
            example = (members.len(), size);
        }
    }
    let (member_count, size) = example;
    ensure!(
        incomplete_bytes * 100 <= total_bytes * MAX_INCOMPLETE_PERCENT,
        "only {member_count} of {size} ranks of an NCCL communicator wrote counts; each must load the \
         recorder as its profiler and have write access to the store"
    );
    Ok(complete)
}

fn read_files(directory: &Path) -> Result<Vec<ProcessFile>> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect),
    };
    let is_counts_file = |name: &str| name.starts_with(FILE_PREFIX) && !name.ends_with(TEMPORARY_SUFFIX);
    let read_file = |path: &Path| -> Result<_> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
    entries
        .with_context(|| format!("cannot list {}", directory.display()))?
        .iter()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_counts_file))
        .map(|entry| {
            read_file(&entry.path()).with_context(|| format!("cannot read {}", entry.path().display()))
        })
        .collect()
}
