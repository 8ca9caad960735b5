//! Writes a rank's counts periodically, so that a rank that is killed has left most of them.
//!
//! A thread with all signals blocked does every file operation. A stalled or full file system, or
//! `RLIMIT_FSIZE`, therefore never reaches the program.

use std::cmp::Reverse;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::mem::MaybeUninit;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{process, ptr, thread};

use crate::directory::create_run_directory;
use crate::protocol::{self, Record, RecorderConfig};

/// The flows that one run keeps. Each rank has an equal share, and keeps its largest.
const MAX_FLOW_COUNT: usize = 1 << 25;

/// How long the last write may take, plus the shortest write interval for the world size.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns the rank's [`Record::Flow`]s so far. The result must never get shorter.
pub type Snapshot = fn() -> Vec<Record>;

/// The handle of a rank's writer thread.
pub struct Writer {
    /// Takes whether the rank has finished.
    stop: Sender<bool>,
    /// Disconnects when the thread ends.
    ended: Receiver<()>,
    timeout: Duration,
    /// A forked child does not have the thread.
    process_id: u32,
}

impl Writer {
    pub fn start(
        config: RecorderConfig,
        rank: u32,
        world_size: usize,
        snapshot: Snapshot,
    ) -> io::Result<Self> {
        let mut file = CountsFile::new(config, rank, world_size)?;
        let ((stop, stop_requests), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        let write_until_stopped = move || {
            let (_alive, start_time) = (alive, Instant::now());
            loop {
                let interval = protocol::get_write_interval(start_time.elapsed(), world_size);
                let request = stop_requests.recv_timeout(interval);
                // The next write may succeed, and the reader detects missing counts.
                drop(file.write_counts(snapshot(), request == Ok(true)));
                if request != Err(mpsc::RecvTimeoutError::Timeout) {
                    break;
                }
            }
        };
        with_signals_blocked(|| thread::Builder::new().name("topo-order".into()).spawn(write_until_stopped))?;
        let timeout = LAST_WRITE_TIMEOUT + protocol::get_write_interval(Duration::ZERO, world_size);
        Ok(Self { stop, ended, timeout, process_id: process::id() })
    }

    /// Starts the last write, calls `concurrent_work`, and then waits for the write until its timeout.
    pub fn stop<T>(self, is_finished: bool, concurrent_work: impl FnOnce() -> T) -> T {
        let deadline = Instant::now() + self.timeout;
        let is_writing = self.process_id == process::id() && self.stop.send(is_finished).is_ok();
        let result = concurrent_work();
        if is_writing {
            _ = self.ended.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        }
        result
    }
}

/// A thread that `work` spawns inherits the mask.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut original) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is initialized before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), original.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, original.as_ptr(), ptr::null_mut());
        result
    }
}

/// The file that this rank shares with the others on its host. Appending is atomic among the
/// processes of one host, even on NFS, and a rank overwrites only what it has appended itself.
struct CountsFile {
    config: RecorderConfig,
    path: PathBuf,
    rank: u32,
    max_flow_count: usize,
    /// The offset and length of each range that this rank has appended.
    extents: Vec<(u64, usize)>,
}

impl CountsFile {
    fn new(config: RecorderConfig, rank: u32, world_size: usize) -> io::Result<Self> {
        let hostname = fs::read_to_string("/proc/sys/kernel/hostname")?;
        let path = config.directory.join(protocol::format_counts_file_name(world_size, hostname.trim()));
        let max_flow_count = (MAX_FLOW_COUNT / world_size).max(1);
        Ok(Self { config, path, rank, max_flow_count, extents: Vec::new() })
    }

    fn write_counts(&mut self, mut flows: Vec<Record>, is_finished: bool) -> io::Result<()> {
        if flows.len() > self.max_flow_count {
            flows.sort_by_key(|record| match *record {
                Record::Flow { bytes, .. } => Reverse(bytes),
                _ => Reverse(u64::MAX),
            });
            flows.truncate(self.max_flow_count);
        }
        let status = Record::Status { rank: self.rank, is_finished, flow_count: flows.len() as u64 };
        let content: Vec<_> = [status].into_iter().chain(flows).flat_map(Record::to_bytes).collect();

        let file = self.open_file()?;
        let (old_extent_count, old_length) =
            (self.extents.len(), self.extents.iter().map(|extent| extent.1).sum());
        let (mut overwritten, appended) = content.split_at(old_length);
        let append_result = self.append_bytes(appended);
        // Also after a failed append, since the status then tells how many flows are missing.
        for &(offset, length) in &self.extents[..old_extent_count] {
            file.write_all_at(&overwritten[..length], offset)?;
            overwritten = &overwritten[length..];
        }
        append_result
    }

    /// Forgets the extents if the directory has been merged and removed, as happens to a suspended job.
    fn open_file(&mut self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(false).mode(0o600);
        let create_file = || create_run_directory(&self.config).and_then(|()| options.open(&self.path));
        let file = if self.extents.is_empty() {
            create_file()
        } else {
            options.open(&self.path).or_else(|_| create_file())
        }?;
        if let Some(&(offset, _)) = self.extents.first()
            && !self.has_own_status_at(&file, offset)?
        {
            self.extents.clear();
        }
        if self.rank == 0 && self.extents.is_empty() {
            fs::write(self.config.directory.join(protocol::METADATA_FILE), &self.config.metadata)?;
        }
        Ok(file)
    }

    fn has_own_status_at(&self, file: &File, offset: u64) -> io::Result<bool> {
        let mut bytes = [0; Record::SIZE];
        file.read_at(&mut bytes, offset)?;
        Ok(
            matches!(Record::from_bytes(bytes), Record::Status { rank, is_finished: false, .. } if rank == self.rank),
        )
    }

    /// Uses one system call, so that no other rank's records are interleaved.
    fn append_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !bytes.is_empty() {
            let mut file = OpenOptions::new().append(true).open(&self.path)?;
            let length = file.write(bytes)?;
            self.extents.push((file.stream_position()? - length as u64, length));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn create_file(root: &Path, rank: u32) -> CountsFile {
        let directory = root.join("runs/active/run");
        let config =
            RecorderConfig { directory, merger: None, metadata: b"text".into(), is_store_shared: false };
        CountsFile::new(config, rank, 4).unwrap()
    }

    fn make_flow(from: u32, to: u32, bytes: u64) -> Record {
        Record::Flow { from, to, bytes, is_modelled: false }
    }

    fn make_status(rank: u32, is_finished: bool, flow_count: u64) -> Record {
        Record::Status { rank, is_finished, flow_count }
    }

    fn read_records(file: &CountsFile) -> Vec<Record> {
        fs::read(&file.path).unwrap().as_chunks().0.iter().copied().map(Record::from_bytes).collect()
    }

    #[test]
    fn ranks_that_share_a_file_overwrite_only_their_own_records() {
        let root = tempfile::tempdir().unwrap();
        let [mut first, mut second] = [0, 1].map(|rank| create_file(root.path(), rank));
        first.write_counts(vec![make_flow(0, 2, 5)], false).unwrap();
        second.write_counts(vec![], false).unwrap();
        first.write_counts(vec![make_flow(0, 1, 7), make_flow(0, 2, 6)], true).unwrap();
        let expected =
            [make_status(0, true, 2), make_flow(0, 1, 7), make_status(1, false, 0), make_flow(0, 2, 6)];
        assert_eq!(read_records(&first), expected);
    }

    #[test]
    fn a_removed_directory_is_created_again() {
        let root = tempfile::tempdir().unwrap();
        let mut file = create_file(root.path(), 0);
        file.write_counts(vec![make_flow(0, 1, 5)], false).unwrap();
        fs::remove_dir_all(&file.config.directory).unwrap();
        file.write_counts(vec![make_flow(0, 1, 9)], true).unwrap();
        assert_eq!(read_records(&file), [make_status(0, true, 1), make_flow(0, 1, 9)]);
        assert_eq!(fs::read(file.config.directory.join(protocol::METADATA_FILE)).unwrap(), b"text");
    }

    #[test]
    fn only_the_largest_flows_are_kept() {
        let root = tempfile::tempdir().unwrap();
        let mut file = CountsFile { max_flow_count: 2, ..create_file(root.path(), 0) };
        file.write_counts(vec![make_flow(0, 1, 5), make_flow(0, 2, 1), make_flow(0, 3, 9)], true).unwrap();
        assert_eq!(read_records(&file), [make_status(0, true, 2), make_flow(0, 3, 9), make_flow(0, 1, 5)]);
    }
}
