//! A rank's last write: in `MPI_Finalize`, in `MPI_Abort`, or else at exit.

use std::ffi::c_int;
use std::sync::{Mutex, OnceLock};

use crate::counters::{self, lock};
use crate::protocol::{Record, RecorderConfig};
use crate::wrappers::{catch_panic, get_mpi};
use crate::writer::Writer;

static WRITER: Mutex<Option<Writer>> = Mutex::new(None);
/// Set to this rank if MPI was finalized without the wrapper of `MPI_Finalize`.
static BYPASSED_RANK: OnceLock<u32> = OnceLock::new();

pub fn start_writer(config: RecorderConfig, rank: u32, world_size: usize) {
    *lock(&WRITER) = Writer::start(config, rank, world_size, list_records).ok();
}

fn list_records() -> Vec<Record> {
    let mut records = counters::list_flows();
    records.extend(BYPASSED_RANK.get().map(|&rank| Record::Bypassed { rank }));
    records
}

/// `finalize` takes long enough to hide the last write.
pub fn stop_writer_during(finalize: impl FnOnce() -> c_int) -> c_int {
    let writer = lock(&WRITER).take();
    match writer {
        Some(writer) => writer.stop(true, finalize),
        None => finalize(),
    }
}

/// For a rank that ends without finishing.
pub fn stop_writer() {
    // In a forked child, the lock may be held by a thread that does not exist.
    if let Some(writer) = WRITER.try_lock().ok().and_then(|mut writer| writer.take()) {
        if get_mpi().is_finalized() {
            BYPASSED_RANK.get_or_init(|| get_mpi().world_rank);
        }
        writer.stop(false, || ());
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = stop_writer_at_exit;

extern "C" fn stop_writer_at_exit() {
    catch_panic(stop_writer);
}
