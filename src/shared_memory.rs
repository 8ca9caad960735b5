//! Lets a node's tasks share work. slurmstepd creates these before it forks the tasks.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::fs::{FlockOperation, MemfdFlags, OFlags, fcntl_lock, fcntl_setfl, memfd_create};
use rustix::io::retry_on_intr;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Only a task that hangs before the barrier takes this long; one that dies releases the others at once.
const BARRIER_TIMEOUT: Duration = Duration::from_secs(20);

/// A value that the first task computes and the others read.
pub struct OncePerNode(File);

impl OncePerNode {
    pub fn new() -> Result<Self> {
        Ok(Self(create_memory_file()?))
    }

    pub fn get_or_init<T: Serialize + DeserializeOwned>(&self, compute: impl FnOnce() -> T) -> Result<T> {
        // Unlike flock's, these locks belong to a process, and the tasks share one open file.
        retry_on_intr(|| fcntl_lock(&self.0, FlockOperation::LockExclusive))?;
        let bytes = read_whole_file(&self.0).and_then(|mut bytes| {
            if bytes.is_empty() {
                bytes = postcard::to_vec(&compute())?;
                self.0.write_all_at(&bytes, 0)?;
            }
            Ok(bytes)
        });
        fcntl_lock(&self.0, FlockOperation::Unlock)?;
        Ok(postcard::from_bytes(&bytes?)?)
    }
}

/// Collects one entry from each task.
pub struct TaskBarrier {
    entries: File,
    completion_event: OwnedFd,
    /// Each task holds the writer until it has arrived or died, so end of file means that no more will come.
    pending_reader: PipeReader,
    pending_writer: Option<PipeWriter>,
}

impl TaskBarrier {
    pub fn new() -> Result<Self> {
        let entries = create_memory_file()?;
        fcntl_setfl(&entries, OFlags::APPEND)?;
        let (pending_reader, pending_writer) = io::pipe()?;
        let completion_event = eventfd(0, EventfdFlags::CLOEXEC)?;
        Ok(Self { entries, completion_event, pending_reader, pending_writer: Some(pending_writer) })
    }

    /// Declares that this process will add no entry. Returns false if it already has.
    pub fn close(&mut self) -> bool {
        self.pending_writer.take().is_some()
    }

    /// Returns the entries in the order of the tasks. Those of tasks that have died are missing.
    pub fn exchange<Entry: Serialize + DeserializeOwned>(
        &mut self,
        task_index: usize,
        task_count: usize,
        entry: Entry,
    ) -> Result<Vec<Entry>> {
        self.entries.write_all(&postcard::to_vec(&(task_index, entry))?)?;
        self.close();
        if self.read_entries::<Entry>()?.len() >= task_count {
            rustix::io::write(&self.completion_event, &1u64.to_ne_bytes())?;
        }
        let mut events = [
            PollFd::new(&self.completion_event, PollFlags::IN),
            PollFd::new(&self.pending_reader, PollFlags::IN),
        ];
        let timeout = BARRIER_TIMEOUT.try_into()?;
        retry_on_intr(|| poll(&mut events, Some(&timeout)))?;
        let mut entries = self.read_entries()?;
        entries.sort_by_key(|&(index, _)| index);
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }

    fn read_entries<Entry: DeserializeOwned>(&self) -> Result<Vec<(usize, Entry)>> {
        let bytes = read_whole_file(&self.entries)?;
        let (mut entries, mut remainder) = (Vec::new(), &bytes[..]);
        while let Ok((entry, rest)) = postcard::take_from_bytes(remainder) {
            entries.push(entry);
            remainder = rest;
        }
        Ok(entries)
    }
}

fn create_memory_file() -> Result<File> {
    Ok(memfd_create("topo-order", MemfdFlags::CLOEXEC)?.into())
}

fn read_whole_file(file: &File) -> Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_caller_computes() {
        let once = OncePerNode::new().unwrap();
        assert_eq!([1, 2].map(|value| once.get_or_init(|| value).unwrap()), [1, 1]);
    }

    #[test]
    fn the_barrier_returns_what_it_has_when_no_other_task_can_arrive() {
        assert_eq!(TaskBarrier::new().unwrap().exchange(1, 3, 'b').unwrap(), ['b']);
    }
}
