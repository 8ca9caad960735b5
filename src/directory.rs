//! A step's or a job's private directory. It is created and removed with the user's rights alone, so
//! no link or mount that is put there can lead root anywhere.

use std::fs::{self, File};
use std::io::{ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, Mode, OFlags, mkdirat, openat};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::geteuid;
use rustix::rand::{GetRandomFlags, getrandom};
use topo_order_core::job::StepId;
use walkdir::{DirEntry, WalkDir};

use crate::ffi;

/// Well below Slurm's UnkillableStepTimeout, which drains the node.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(10);
/// A younger directory that is still empty may be about to be locked.
const MIN_STALE_AGE: Duration = Duration::from_secs(60);
/// Another step of the user may remove the empty group directory at any moment.
const MAX_CREATE_ATTEMPTS: usize = 5;

/// A name that nobody can predict. It has no `-`, which Open MPI 5 refuses in the path of a rankfile.
pub fn generate_name(step: StepId) -> Result<String> {
    let mut random = [0; 8];
    getrandom(&mut random, GetRandomFlags::empty())?;
    Ok(format!("topo_order.{step}.{:016x}", u64::from_ne_bytes(random)))
}

/// One user's directories are grouped, so that finding stale ones does not list all of /tmp. The name
/// includes the host, because another host's locks may not show on a shared file system.
fn get_group_name(uid: u32) -> String {
    format!("topo_order.{uid}.{:08x}", crc32fast::hash(rustix::system::uname().nodename().to_bytes()))
}

/// A new directory, locked while any process has this open. One without a lock is from a killed process.
pub struct LockedDirectory {
    pub path: PathBuf,
    name: String,
    temporary_directory: OwnedFd,
    lock: File,
}

impl LockedDirectory {
    /// It also removes the user's stale directories.
    pub fn create(temporary_directory: &Path, name: &str) -> Result<Self> {
        let create = || {
            let root = openat(
                CWD,
                temporary_directory,
                OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
                Mode::empty(),
            )?;
            let group = temporary_directory.join(get_group_name(geteuid().as_raw()));
            let path = if (0..MAX_CREATE_ATTEMPTS).any(|_| create_in_group(&group, name).is_ok()) {
                let entries = fs::read_dir(&group)?.flatten().filter(|entry| entry.file_name() != name);
                // It may be in use, or just removed by another step.
                entries.for_each(|entry| _ = remove_if_stale(&entry.path()));
                group.join(name)
            } else {
                // Another user has taken the group's name.
                mkdirat(&root, name, Mode::RWXU)?;
                temporary_directory.join(name)
            };
            let lock = open_directory(&path)?;
            // A file system without locks has none for `remove_if_stale` either.
            _ = lock.lock();
            anyhow::Ok(Self { path, name: name.into(), temporary_directory: root, lock })
        };
        create().with_context(|| format!("cannot create a directory in {}", temporary_directory.display()))
    }

    pub fn remove(self) -> Result<()> {
        remove_by_name(&self.temporary_directory, geteuid().as_raw(), &self.name)
    }
}

fn create_in_group(group: &Path, name: &str) -> Result<()> {
    _ = mkdirat(CWD, group, Mode::RWXU);
    let group = open_directory(group)?;
    ensure!(group.metadata()?.uid() == geteuid().as_raw(), "the directory belongs to another user");
    Ok(mkdirat(&group, name, Mode::RWXU)?)
}

fn open_directory(path: &Path) -> Result<File> {
    Ok(openat(CWD, path, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?.into())
}

fn remove_if_stale(path: &Path) -> Result<()> {
    let directory = open_directory(path)?;
    if fs::read_dir(path)?.next().is_some() || directory.metadata()?.modified()?.elapsed()? > MIN_STALE_AGE {
        directory.try_lock()?;
        remove_tree(path)?;
    }
    Ok(())
}

fn remove_by_name(temporary_directory: &OwnedFd, uid: u32, name: &str) -> Result<()> {
    let root = PathBuf::from(format!("/proc/self/fd/{}", temporary_directory.as_raw_fd()));
    let group = root.join(get_group_name(uid));
    let result = remove_tree(&group.join(name)).and(remove_tree(&root.join(name)));
    // This fails while the user has other steps.
    _ = fs::remove_dir(group);
    result.with_context(|| format!("cannot remove {name}"))
}

/// Unlike `fs::remove_dir_all`, it needs no stack frame or open file for each level that a user has nested.
fn remove_tree(path: &Path) -> Result<()> {
    if fs::symlink_metadata(path).is_err() {
        return Ok(());
    }
    let entries = WalkDir::new(path).follow_root_links(false).same_file_system(true).contents_first(true);
    let remove = |entry: DirEntry| {
        if entry.file_type().is_dir() { fs::remove_dir(entry.path()) } else { fs::remove_file(entry.path()) }
    };
    // An entry that cannot be removed makes the last one, the directory itself, fail.
    match entries.into_iter().flatten().map(remove).last() {
        Some(Err(error)) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// The directory that a task creates and slurmstepd removes.
pub struct StepDirectory {
    name: String,
    /// A task may see another /tmp than slurmstepd does (job_container/tmpfs), so it sends that as an
    /// open file. The lock stays in this socket until slurmstepd ends.
    task_socket: UnixDatagram,
    daemon_socket: UnixDatagram,
}

impl StepDirectory {
    /// In slurmstepd, before it forks the tasks.
    pub fn reserve(step: StepId) -> Result<Self> {
        let (task_socket, daemon_socket) = UnixDatagram::pair()?;
        Ok(Self { name: generate_name(step)?, task_socket, daemon_socket })
    }

    /// In one task, as the user.
    pub fn create(&self, temporary_directory: &Path) -> Result<PathBuf> {
        let directory = LockedDirectory::create(temporary_directory, &self.name)?;
        let files = [directory.temporary_directory.as_fd(), directory.lock.as_fd()];
        let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut message = SendAncillaryBuffer::new(&mut buffer);
        message.push(SendAncillaryMessage::ScmRights(&files));
        net::sendmsg(&self.task_socket, &[IoSlice::new(&[0])], &mut message, SendFlags::DONTWAIT)?;
        Ok(directory.path)
    }

    /// In slurmstepd, after the tasks. It uses a thread, because Slurm kills the children of slurmstepd
    /// while a job is being cancelled.
    pub fn remove(self, uid: u32, gid: u32) -> Result<()> {
        let Some(temporary_directory) = self.receive_file(0, RecvFlags::empty()) else { return Ok(()) };
        let (sender, receiver) = mpsc::channel();
        let name = self.name.clone();
        thread::Builder::new().spawn(move || {
            sender.send(
                ffi::set_thread_file_ids(uid, gid)
                    .and_then(|()| remove_by_name(&temporary_directory, uid, &name)),
            )
        })?;
        receiver.recv_timeout(REMOVAL_TIMEOUT).with_context(|| format!("cannot remove {}", self.name))?
    }

    /// In slurmstepd: the directory itself, if a task has created it.
    pub fn peek(&self) -> Option<OwnedFd> {
        self.receive_file(1, RecvFlags::PEEK)
    }

    fn receive_file(&self, index: usize, flags: RecvFlags) -> Option<OwnedFd> {
        let mut buffer = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut message = RecvAncillaryBuffer::new(&mut buffer);
        let flags = flags | RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        net::recvmsg(&self.daemon_socket, &mut [IoSliceMut::new(&mut [0])], &mut message, flags).ok()?;
        match message.drain().next()? {
            RecvAncillaryMessage::ScmRights(mut files) => files.nth(index),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unlocked_directory_is_removed_by_the_next_and_the_last_leaves_nothing() {
        let root = tempfile::tempdir().unwrap();
        let create = |name| {
            let directory = LockedDirectory::create(root.path(), name).unwrap();
            fs::write(directory.path.join("hosts"), "").unwrap();
            directory
        };
        let (live, stale_path) = (create("live"), create("stale").path);
        let next = create("next");
        assert!(live.path.exists() && !stale_path.exists());
        live.remove().and(next.remove()).unwrap();
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_link_with_the_groups_name_is_not_followed() {
        let root = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(".", root.path().join(get_group_name(geteuid().as_raw()))).unwrap();
        assert_eq!(LockedDirectory::create(root.path(), "step").unwrap().path, root.path().join("step"));
    }
}
