//! Version 4 of NCCL's profiler interface, which NCCL 2.27 and every later release load.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::{panic, ptr};

use super::counters::Counters;
use super::protocol::Operation;
use super::writer;

const SUCCESS: c_int = 0;
const COLLECTIVE_EVENT: u8 = 1 << 1;
const POINT_TO_POINT_EVENT: u8 = 1 << 2;

/// `ncclProfiler_v4_t`
#[repr(C)]
struct Profiler {
    name: &'static c_char,
    init: unsafe extern "C" fn(
        *mut Context,
        *mut c_int,
        *const c_char,
        u64,
        c_int,
        c_int,
        c_int,
        Handle,
    ) -> c_int,
    start_event: unsafe extern "C" fn(Context, *mut Handle, *const Event) -> c_int,
    stop_event: extern "C" fn(Handle) -> c_int,
    record_event_state: extern "C" fn(Handle, c_int, Handle) -> c_int,
    finalize: unsafe extern "C" fn(Context) -> c_int,
}

/// From `Arc::into_raw`, or null for a communicator that is not recorded.
type Context = *const Counters;
type Handle = *mut c_void;

/// `ncclProfilerEventDescr_v4_t`
#[repr(C)]
struct Event {
    kind: u8,
    parent: Handle,
    rank: c_int,
    details: EventDetails,
}

#[repr(C)]
union EventDetails {
    collective: Collective,
    point_to_point: PointToPoint,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Collective {
    sequence_number: u64,
    function: *const c_char,
    send_buffer: Handle,
    receive_buffer: Handle,
    count: usize,
    root: c_int,
    datatype: *const c_char,
    channel_count: u8,
    warp_count: u8,
    algorithm: *const c_char,
    protocol: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct PointToPoint {
    function: *const c_char,
    buffer: Handle,
    datatype: *const c_char,
    count: usize,
    peer: c_int,
}

#[unsafe(export_name = "ncclProfiler_v4")]
static PROFILER: Profiler = Profiler {
    // SAFETY: the literal is static.
    name: unsafe { &*c"topo-order".as_ptr() },
    init,
    start_event,
    stop_event,
    record_event_state,
    finalize,
};

/// Always succeeds: NCCL would log a failure, and a communicator that is not recorded needs no warning.
unsafe extern "C" fn init(
    context: *mut Context,
    event_mask: *mut c_int,
    _name: *const c_char,
    id: u64,
    _node_count: c_int,
    size: c_int,
    rank: c_int,
    _logger: Handle,
) -> c_int {
    let register = || writer::register_communicator(id, size.try_into().ok()?, rank.try_into().ok()?);
    let counters = panic::catch_unwind(register).ok().flatten();
    // SAFETY: NCCL passes two valid pointers. The mask is shared by all communicators and read atomically.
    unsafe {
        if counters.is_some() {
            AtomicI32::from_ptr(event_mask).store((COLLECTIVE_EVENT | POINT_TO_POINT_EVENT).into(), Relaxed);
        }
        *context = counters.map_or(ptr::null(), Arc::into_raw);
    }
    SUCCESS
}

unsafe extern "C" fn start_event(context: Context, handle: *mut Handle, event: *const Event) -> c_int {
    // SAFETY: NCCL passes valid pointers and static strings, and `kind` selects the union's field. Only
    // events of other kinds can have the context of another process, so `kind` is checked first.
    unsafe {
        *handle = ptr::null_mut();
        match (*event).kind {
            COLLECTIVE_EVENT if let Some(counters) = context.as_ref() => {
                let Collective { function, count, root, datatype, algorithm, protocol, .. } =
                    (*event).details.collective;
                if let Some(operation) = classify_collective(read_name(function), read_name(algorithm)) {
                    let bytes = get_byte_count(count, read_name(datatype));
                    counters.add_bytes(operation, root, add_protocol_overhead(bytes, read_name(protocol)));
                }
            }
            POINT_TO_POINT_EVENT if let Some(counters) = context.as_ref() => {
                let PointToPoint { function, datatype, count, peer, .. } = (*event).details.point_to_point;
                if read_name(function) == b"Send" {
                    counters.add_bytes(Operation::Send, peer, get_byte_count(count, read_name(datatype)));
                }
            }
            _ => {}
        }
    }
    SUCCESS
}

extern "C" fn stop_event(_handle: Handle) -> c_int {
    SUCCESS
}

extern "C" fn record_event_state(_handle: Handle, _state: c_int, _arguments: Handle) -> c_int {
    SUCCESS
}

unsafe extern "C" fn finalize(context: Context) -> c_int {
    if !context.is_null() {
        // SAFETY: `init` made the pointer, and NCCL finalizes a communicator once.
        let counters = unsafe { Arc::from_raw(context) };
        drop(panic::catch_unwind(|| writer::unregister_communicator(&counters)));
    }
    SUCCESS
}

/// `name` must be null or a C string.
unsafe fn read_name<'a>(name: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's guarantee.
    if name.is_null() { b"" } else { unsafe { CStr::from_ptr(name) }.to_bytes() }
}

/// Algorithms that reduce in a switch (CollNet, NVLS) have no pairs of ranks, and count as rings.
fn classify_collective(function: &[u8], algorithm: &[u8]) -> Option<Operation> {
    Some(match (function, algorithm) {
        (b"AllReduce", b"TREE" | b"NVLS_TREE") => Operation::TreeAllReduce,
        (b"AllReduce", _) => Operation::RingAllReduce,
        (b"AllGather", b"PAT") => Operation::PatAllGather,
        (b"AllGather", _) => Operation::RingAllGather,
        (b"ReduceScatter", b"PAT") => Operation::PatReduceScatter,
        (b"ReduceScatter", _) => Operation::RingReduceScatter,
        (b"Broadcast", _) => Operation::Broadcast,
        (b"Reduce", _) => Operation::Reduce,
        _ => return None,
    })
}

/// NCCL reports `ncclUint8` as `Unknown`.
fn get_byte_count(element_count: usize, datatype: &[u8]) -> u64 {
    let element_size = match datatype {
        [.., b'6', b'4'] => 8,
        [.., b'3', b'2'] => 4,
        [.., b'1', b'6'] => 2,
        _ => 1,
    };
    (element_count as u64).saturating_mul(element_size)
}

/// LL sends a 4-byte flag with every 4 bytes, and LL128 an 8-byte flag with every 120.
fn add_protocol_overhead(bytes: u64, protocol: &[u8]) -> u64 {
    bytes.saturating_add(match protocol {
        b"LL" => bytes,
        b"LL128" => bytes / 15,
        _ => 0,
    })
}
