//! What the plugin needs of the C library and the kernel.

use std::ffi::{CStr, OsStr, c_int, c_uint, c_ulong};
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, ptr};

use anyhow::{Context, Result, ensure};
use rustix::process::Pid;
use topo_order_core::launch::Changes;
use topo_order_core::machine::CpuSet;
use topo_order_core::subprocess::read_pipes;
use topo_order_core::timeout::{Task, kill_child};

use super::exports::catch_errors;
use crate::{context, logger};

/// In srun, sbatch or salloc, whose environment becomes the job's or the step's.
pub fn set_process_variable(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: SPANK has no other way to do this in these programs, which change their environment
    // from the same thread before and after each hook. Their other threads only wait for I/O.
    unsafe { env::set_var(name, value) }
}

pub fn remove_process_variable(name: &str) {
    // SAFETY: as in `set_process_variable`.
    unsafe { env::remove_var(name) }
}

pub fn change_process_environment(changes: Changes) {
    for (name, value) in changes {
        match value {
            Some(value) => set_process_variable(&name, value),
            None => remove_process_variable(&name),
        }
    }
}

/// Has [`context::prepare_fork`] run in the parent before each `fork`.
pub fn register_fork_handler() {
    extern "C" fn prepare_fork() {
        catch_errors("the planning in salloc", context::prepare_fork);
    }
    // SAFETY: the handler cannot unwind, and the library is never unloaded. It runs before the handlers
    // that Slurm registered earlier take their locks, and does not call `fork`: it uses `posix_spawn`.
    unsafe { libc::pthread_atfork(Some(prepare_fork), None, None) };
}

/// The executor for `run_with_timeout`. Unlike a blocked thread, a blocked child process keeps its
/// parent neither from exiting nor from starting the user's program.
pub fn run_in_child_process(task: Task, timeout: Duration) -> Result<Option<Vec<u8>>> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: the child uses only the allocator, which glibc keeps usable after `fork`, and locks of
    // this library, which only the calling thread takes. It ends with `_exit` and never returns.
    let pid = unsafe {
        match libc::fork() {
            0 => {
                _ = panic::catch_unwind(AssertUnwindSafe(|| run_task(task, writer)));
                libc::_exit(0)
            }
            pid => pid,
        }
    };
    ensure!(pid > 0, "fork failed: {}", io::Error::last_os_error());
    drop(writer);
    let output = read_pipes([Some(reader.into())], timeout);
    Pid::from_raw(pid).into_iter().for_each(kill_child);
    let Some([bytes]) = output? else { return Ok(None) };
    let (result, records) = postcard::from_bytes(&bytes).unwrap_or_default();
    logger::replay_records(records);
    Ok(Some(result))
}

/// In the child. If it blocks, it must not hold the step's streams, sockets or locks open.
fn run_task(task: Task, mut output: PipeWriter) -> Result<()> {
    let (null, output_fd) =
        (File::options().read(true).write(true).open("/dev/null")?, output.as_raw_fd() as c_uint);
    // SAFETY: these take no pointers. The descriptors' owners are never used or dropped in this process.
    unsafe {
        let null = std::os::fd::IntoRawFd::into_raw_fd(null);
        (0..3).filter(|&stream| stream != output_fd).for_each(|stream| _ = libc::dup2(null, stream as c_int));
        libc::syscall(libc::SYS_close_range, 3, output_fd.saturating_sub(1), 0);
        libc::syscall(libc::SYS_close_range, output_fd.max(2) + 1, c_uint::MAX, 0);
    }
    Ok(output.write_all(&postcard::to_vec(&logger::capture_records(task))?)?)
}

pub fn get_plugin_path() -> Result<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `info` if it succeeds, with a name that lasts while the plugin is loaded.
    unsafe {
        ensure!(
            libc::dladdr(get_plugin_path as *const _, info.as_mut_ptr()) != 0,
            "dladdr cannot find the plugin's file"
        );
        Ok(OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()).into())
    }
}

/// Gives the calling thread, and no other, only this user's rights to files.
pub fn set_thread_file_ids(uid: u32, gid: u32) -> Result<()> {
    rustix::thread::set_thread_groups(&[])?;
    // SAFETY: these take no pointers. Each returns the previous id, so the second call shows the effect.
    let ids = unsafe {
        libc::setfsgid(gid);
        libc::setfsuid(uid);
        (libc::setfsuid(uid) as u32, libc::setfsgid(gid) as u32)
    };
    ensure!(ids == (uid, gid), "cannot set the file system uid {uid} and gid {gid}");
    Ok(())
}

/// Changes the NUMA nodes of the process's memory policy, and keeps its mode.
pub fn set_memory_nodes(numa_nodes: &CpuSet) -> Result<()> {
    let bits = c_ulong::BITS as usize;
    // The kernel reads one bit fewer than it is told to, so there is a spare word.
    let mask = [numa_nodes.to_kernel_mask(), vec![0]].concat();
    let (mut mode, zero): (c_int, c_ulong) = (0, 0);
    // SAFETY: the first call writes only `mode`, and the second reads no more bits than `mask` has.
    let has_failed = unsafe {
        libc::syscall(libc::SYS_get_mempolicy, &raw mut mode, ptr::null_mut::<c_ulong>(), zero, zero, zero)
            != 0
            || mode != libc::MPOL_DEFAULT
                && libc::syscall(libc::SYS_set_mempolicy, mode, mask.as_ptr(), mask.len() * bits) != 0
    };
    let result = if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) };
    result.with_context(|| format!("cannot bind memory to the NUMA nodes {numa_nodes}"))
}
