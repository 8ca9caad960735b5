//! Counts Open MPI's collectives exactly, whichever algorithm it selects.
//!
//! Open MPI sends the messages of a collective through `mca_pml`, the function table of its
//! point-to-point messaging layer (PML), with a negative tag. The hooks in that table count them.
//! The program's own messages pass through, since the wrappers count those under every library.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::call::Form;
use crate::mpi::{Handle, Mpi, Scope};
use crate::routes::{self, Peer};
use crate::wrappers::{catch_panic, get_mpi};
use crate::{collectives, elf};

/// `MPI_ANY_TAG` is -1.
const MAX_INTERNAL_TAG: c_int = -2;

type DeleteFunction = extern "C-unwind" fn(Handle) -> c_int;
/// Buffer, count, datatype, rank, tag, and two more words. `pml_send` and the receives.
type TransferFunction = extern "C-unwind" fn(usize, u64, Handle, c_int, c_int, usize, usize) -> c_int;
type IsendFunction = extern "C-unwind" fn(usize, u64, Handle, c_int, c_int, usize, Handle, usize) -> c_int;

/// The entries of `mca_pml_base_module_t` from `pml_irecv_init` on.
#[repr(C)]
#[derive(Clone, Copy)]
struct Transfers {
    irecv_init: TransferFunction,
    irecv: TransferFunction,
    recv: TransferFunction,
    /// A collective starts each of its persistent requests once, so creating one counts as a send.
    isend_init: IsendFunction,
    isend: IsendFunction,
    send: TransferFunction,
}

const DELETE_COMMUNICATOR_INDEX: usize = 5;

struct Originals {
    transfers: Transfers,
    delete_communicator: DeleteFunction,
    /// Whether hcoll or UCC is loaded, which may run collectives without the PML.
    has_offload_library: bool,
}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();
/// The internal sends and receives so far. Only changes matter, so an increment may be lost.
static OPERATION_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The index of `pml_irecv_init`, in the releases whose table is known.
fn get_transfers_index(library_version: &str) -> Option<usize> {
    match library_version.strip_prefix("Open MPI v")?.split('.').next()? {
        "3" | "4" => Some(6),
        "5" | "6" => Some(7),
        _ => None,
    }
}

/// Does nothing unless `library` is a known release of Open MPI.
pub fn install_hooks(mpi: &Mpi, library: &CStr) {
    let table = elf::look_up(library, c"mca_pml") as *mut usize;
    let Some(transfers_index) = get_transfers_index(&mpi.get_library_version()).filter(|_| !table.is_null())
    else {
        return;
    };
    let mut has_offload_library = false;
    elf::for_each_object(|object| {
        let name = object.name().to_string_lossy();
        has_offload_library |= name.contains("/libhcoll.") || name.contains("/libucc.");
    });
    // SAFETY: the table is a writable variable with this layout in these releases. `MPI_Init` has
    // filled it and has not yet returned to the program, so no other thread is sending.
    unsafe {
        let transfers = table.add(transfers_index).cast::<Transfers>();
        let delete = table.add(DELETE_COMMUNICATOR_INDEX).cast::<DeleteFunction>();
        ORIGINALS.get_or_init(|| Originals {
            transfers: *transfers,
            delete_communicator: *delete,
            has_offload_library,
        });
        *transfers = Transfers {
            irecv: hook_irecv,
            recv: hook_recv,
            isend: hook_isend,
            send: hook_send,
            irecv_init: hook_irecv_init,
            isend_init: hook_isend_init,
        };
        *delete = hook_delete_communicator;
    }
}

/// Runs `collective`, and also returns whether the hooks count its messages. A nonblocking or
/// persistent one may send its first message later.
pub fn observe_collective(form: Form, collective: impl FnOnce() -> c_int) -> (c_int, bool) {
    let count_before = OPERATION_COUNT.load(Relaxed);
    let status = collective();
    let is_counted = ORIGINALS.get().is_some_and(|originals| match form {
        _ if OPERATION_COUNT.load(Relaxed) != count_before => true,
        Form::Blocking => false,
        Form::Nonblocking => !originals.has_offload_library,
        Form::Persistent => true,
    });
    (status, is_counted)
}

#[inline(always)]
fn get_originals() -> &'static Originals {
    // SAFETY: it is set before the hooks, which are the only callers, are installed.
    unsafe { ORIGINALS.get().unwrap_unchecked() }
}

#[inline(always)]
fn note_operation(tag: c_int) {
    if tag <= MAX_INTERNAL_TAG {
        OPERATION_COUNT.store(OPERATION_COUNT.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

/// Defines a hook that tail-calls the original for the program's own messages.
macro_rules! define_send_hook {
    ($hook:ident, $original:ident $(, $request:ident)?) => {
        extern "C-unwind" fn $hook(
            buffer: usize, count: u64, datatype: Handle, rank: c_int, tag: c_int, mode: usize, communicator: Handle,
            $($request: usize)?
        ) -> c_int {
            #[inline(never)]
            extern "C-unwind" fn send_and_count(
                buffer: usize, count: u64, datatype: Handle, rank: c_int, tag: c_int, mode: usize, communicator: Handle,
                $($request: usize)?
            ) -> c_int {
                let original = get_originals().transfers.$original;
                let status = original(buffer, count, datatype, rank, tag, mode, communicator, $($request)?);
                note_operation(tag);
                if status == 0 && count > 0 {
                    catch_panic(|| count_message(communicator, rank, count, datatype));
                }
                status
            }
            let next = if tag <= MAX_INTERNAL_TAG { send_and_count } else { get_originals().transfers.$original };
            next(buffer, count, datatype, rank, tag, mode, communicator, $($request)?)
        }
    };
}

define_send_hook!(hook_send, send);
define_send_hook!(hook_isend, isend, request);
define_send_hook!(hook_isend_init, isend_init, request);

macro_rules! define_receive_hook {
    ($hook:ident, $original:ident) => {
        extern "C-unwind" fn $hook(
            buffer: usize,
            count: u64,
            datatype: Handle,
            rank: c_int,
            tag: c_int,
            communicator: Handle,
            output: usize,
        ) -> c_int {
            note_operation(tag);
            (get_originals().transfers.$original)(buffer, count, datatype, rank, tag, communicator, output)
        }
    };
}

define_receive_hook!(hook_recv, recv);
define_receive_hook!(hook_irecv, irecv);
define_receive_hook!(hook_irecv_init, irecv_init);

fn count_message(communicator: Handle, rank: c_int, count: u64, datatype: Handle) {
    let mpi = get_mpi();
    // Open MPI aborts on a query that is made late in `MPI_Finalize`.
    if !mpi.is_finalized()
        && let Some(counters) = routes::find(mpi, Scope::Communicator(communicator), Peer::To(rank))
    {
        counters.exact.add(mpi.bytes(count, datatype), mpi.is_threaded);
    }
}

/// Also sees the communicators that Open MPI creates for itself.
extern "C-unwind" fn hook_delete_communicator(communicator: Handle) -> c_int {
    routes::forget(Scope::Communicator(communicator));
    collectives::forget_layout(communicator);
    (get_originals().delete_communicator)(communicator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_releases_are_hooked() {
        let versions = [
            "Open MPI v4.1.4, package: Debian",
            "Open MPI v5.0.7",
            "Open MPI v40.0",
            "MPICH Version: 4.0",
            "",
        ];
        assert_eq!(versions.map(get_transfers_index), [Some(6), Some(7), None, None, None]);
    }
}
