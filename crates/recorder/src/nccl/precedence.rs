//! Defers to a profiler that NCCL would load if `NCCL_PROFILER_PLUGIN` did not name the recorder.
//!
//! This happens in the process, because a container or a job's script changes what NCCL finds.

use std::env;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use super::protocol::PROFILER_VARIABLE;

const RECORDER_SUFFIX: &[u8] = b"/libtopo_order_record.so";
const DEFAULT_LIBRARIES: [&CStr; 2] = [c"libnccl-profiler.so", c"librccl-profiler.so"];

type Setenv = unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> c_int;

/// Must be called when the recorder is loaded.
pub fn defer_to_other_profiler() {
    // The loader must not be called after a fork.
    get_next_setenv();
    if is_recorder_selected()
        && is_recorder_preloaded()
        && DEFAULT_LIBRARIES.into_iter().any(is_on_library_path)
    {
        // SAFETY: a preloaded library is initialized before `main`, so no thread reads the environment.
        unsafe { env::remove_var(PROFILER_VARIABLE) };
    }
}

/// NCCL applies each line of a `nccl.conf` with `overwrite` = 0, so the recorder's value would win.
/// Reading those files here instead would block every process on a home directory that hangs.
#[unsafe(no_mangle)]
unsafe extern "C" fn setenv(name: *const c_char, value: *const c_char, overwrite: c_int) -> c_int {
    // SAFETY: `name` is null or a C string, and the arguments are passed on.
    unsafe {
        let replaces_recorder = overwrite == 0
            && !name.is_null()
            && CStr::from_ptr(name).to_bytes() == PROFILER_VARIABLE.as_bytes()
            && is_recorder_selected();
        get_next_setenv()(name, value, overwrite | c_int::from(replaces_recorder))
    }
}

fn get_next_setenv() -> Setenv {
    static NEXT: OnceLock<Setenv> = OnceLock::new();
    // SAFETY: the C library defines `setenv`, with this signature.
    *NEXT.get_or_init(|| unsafe {
        mem::transmute::<*mut c_void, Setenv>(libc::dlsym(libc::RTLD_NEXT, c"setenv".as_ptr()))
    })
}

/// A list that includes the recorder is the user's own value.
fn is_recorder_selected() -> bool {
    env::var_os(PROFILER_VARIABLE)
        .is_some_and(|value| value.as_bytes().ends_with(RECORDER_SUFFIX) && !value.as_bytes().contains(&b','))
}

fn is_recorder_preloaded() -> bool {
    env::var_os("LD_PRELOAD").is_some_and(|paths| {
        paths.as_bytes().split(|byte| b": ".contains(byte)).any(|path| path.ends_with(RECORDER_SUFFIX))
    })
}

/// With RTLD_NOLOAD, glibc searches for the file as usual, and reports an error only if it finds none.
fn is_on_library_path(name: &CStr) -> bool {
    // SAFETY: `name` is a C string, and RTLD_NOLOAD runs no code.
    unsafe {
        libc::dlerror();
        !libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).is_null()
            || libc::dlerror().is_null()
    }
}
