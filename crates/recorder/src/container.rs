//! Takes the recorder out of `LD_PRELOAD` on the way into a container. A loader that lacks the file
//! complains in every process, and one with an older C library would refuse to start the program.
//!
//! For Apptainer and enroot it also prepares the mounts with which it is preloaded again inside.

#[path = "../../core/src/container/mounts.rs"]
mod mounts;

use std::ffi::{CStr, c_char, c_int};
use std::mem::{self, MaybeUninit};
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{env, slice, thread};

use mounts::{DIRECTORY_DESTINATION, MOUNT_VARIABLES, RECORDER_MOUNT_POINT, STORE_MOUNT_POINT};

use crate::directory::create_run_directory;
use crate::protocol::RecorderConfig;

/// After this, the container starts without the store.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

type Strings = *const *mut c_char;

/// These enter a container without the C library, or from a program that is linked statically.
const RUNTIMES: [&CStr; 7] =
    [c"apptainer", c"singularity", c"enroot", c"shifter", c"sarus", c"podman", c"podman-hpc"];

unsafe extern "C" {
    static environ: Strings;
}

/// Looked up when the recorder is loaded, since the loader must not be called after a `vfork`.
struct Loaded {
    path: Option<&'static CStr>,
    execve: usize,
    execvpe: usize,
}

fn loaded() -> &'static Loaded {
    static LOADED: OnceLock<Loaded> = OnceLock::new();
    // SAFETY: the names end in NUL, `dladdr` fills `info` if it succeeds, and a preloaded library stays.
    LOADED.get_or_init(|| unsafe {
        let mut info = MaybeUninit::uninit();
        let found = libc::dladdr(notice as *const _, info.as_mut_ptr()) != 0;
        let [execve, execvpe] =
            [c"execve", c"execvpe"].map(|name| libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) as usize);
        Loaded { path: found.then(|| CStr::from_ptr(info.assume_init().dli_fname)), execve, execvpe }
    })
}

/// Must be called when the recorder is loaded, with the name of the program.
pub fn notice(name: &CStr) {
    if let Some(path) = loaded().path
        && RUNTIMES.contains(&name)
    {
        // SAFETY: the C library has set the environment before any other library starts.
        unsafe { withdraw(path, environ) };
        match name.to_bytes() {
            b"apptainer" | b"singularity" => _ = add_apptainer_mounts(path),
            // Its hook mounts the directory.
            b"enroot" => _ = create_user_directory(),
            _ => {}
        }
    }
}

/// Adds the recorder and the store to the list of mounts that the plugin has begun.
fn add_apptainer_mounts(recorder: &CStr) -> Option<()> {
    let (name, list) = MOUNT_VARIABLES
        .into_iter()
        .filter_map(|name| Some((name, env::var(name).ok()?)))
        .find(|(_, list)| list.lines().any(mounts::is_own_mount))?;
    // The plugin creates the mount points only in a step that it records itself.
    let step_directory = PathBuf::from(env::var_os("TOPO_ORDER_DIR")?);
    step_directory.join(RECORDER_MOUNT_POINT).metadata().ok()?;
    let format_mount =
        |source: &Path, point| mounts::format_mount(source, &format!("{DIRECTORY_DESTINATION}/{point}"));
    let store_mount = format_mount(&create_user_directory()?, STORE_MOUNT_POINT)?;
    let recorder_mount = format_mount(recorder.to_str().ok()?.as_ref(), RECORDER_MOUNT_POINT)?;
    // SAFETY: `main` has not started, and our own thread no longer reads the environment. Go reads the
    // initial array, in which `setenv` replaces the entry of a variable that exists.
    unsafe { env::set_var(name, [list, store_mount, recorder_mount].join("\n")) };
    Some(())
}

/// Returns the user's part of the store, which must exist before it can be mounted.
fn create_user_directory() -> Option<PathBuf> {
    let config = RecorderConfig::from_process_environment()?;
    let user_directory = config.directory.ancestors().nth(2)?.to_owned();
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || _ = sender.send(create_run_directory(&config))).ok()?;
    receiver.recv_timeout(STORE_TIMEOUT).ok()?.ok().map(|()| user_directory)
}

/// Overwrites `path` in `LD_PRELOAD` with separators, since memory cannot be allocated before an exec.
unsafe fn withdraw(path: &CStr, environment: Strings) {
    if environment.is_null() {
        return;
    }
    // SAFETY: the array ends in a null pointer, and its strings in NUL. One that has our path was
    // made at run time, so it is writable.
    unsafe {
        for entry in (0..).map(|index| *environment.add(index)).take_while(|entry| !entry.is_null()) {
            let Some(value) = CStr::from_ptr(entry).to_bytes().strip_prefix(b"LD_PRELOAD=") else { continue };
            let length = value.len();
            let value = slice::from_raw_parts_mut(entry.cast::<u8>().add("LD_PRELOAD=".len()), length);
            let files = value.split_mut(|byte| b": ".contains(byte));
            files.filter(|file| *file == path.to_bytes()).for_each(|file| file.fill(b':'));
        }
    }
}

/// Calls `real`, which is `execve` or `execvpe`.
unsafe fn execute(real: usize, program: *const c_char, arguments: Strings, environment: Strings) -> c_int {
    // SAFETY: the arguments are the caller's, and both functions have this signature.
    unsafe {
        if let Some(path) = loaded().path
            && libc::access(path.as_ptr(), libc::R_OK) != 0
        {
            withdraw(path, environment);
        }
        mem::transmute::<usize, extern "C" fn(*const c_char, Strings, Strings) -> c_int>(real)(
            program,
            arguments,
            environment,
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(program: *const c_char, arguments: Strings, environment: Strings) -> c_int {
    // SAFETY: the caller's arguments are passed on.
    unsafe { execute(loaded().execve, program, arguments, environment) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(program: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller's arguments are passed on, with the process's environment.
    unsafe { execute(loaded().execve, program, arguments, environ) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(program: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller's arguments are passed on, with the process's environment.
    unsafe { execute(loaded().execvpe, program, arguments, environ) }
}
