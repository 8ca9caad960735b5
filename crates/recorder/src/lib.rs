//! The recorder: preloaded into an MPI program, it counts the bytes that each rank sends to each other.
//!
//! Of MPI's functions it exports only those that start MPI, which every library has. Once MPI has
//! started, it redirects the functions that this library really has to its wrappers. A program that
//! probes for an optional function therefore gets the same answer as without the recorder.

mod call;
mod collectives;
mod container;
mod counters;
mod directory;
mod elf;
mod functions;
mod init;
mod launcher;
mod mpi;
mod nccl;
mod pml;
#[path = "../../core/src/recording/protocol.rs"]
mod protocol;
mod redirect;
mod routes;
mod shutdown;
mod wrappers;
mod writer;

use std::ffi::{CStr, c_char};

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    // SAFETY: the C library has set it before any other library starts.
    let name = unsafe { CStr::from_ptr(program_invocation_short_name) };
    container::notice(name);
    launcher::notice(name);
    init::clear_weak_references();
    nccl::defer_to_other_profiler();
}

// Loading the system's libgcc_s would shut out a newer one that the program loads later.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// AddressSanitizer otherwise stops a program in which any library is loaded before its own.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
