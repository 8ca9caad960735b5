//! One rank's byte counters for one communicator.

use std::cmp::Reverse;
use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::protocol::Operation;

/// The counters that all ranks of a communicator write. Each rank writes an equal share: its largest.
const MAX_COUNTER_COUNT: usize = 1 << 25;

pub struct Counters {
    id: u64,
    size: usize,
    rank: usize,
    /// Indexed by operation, and then by peer for an operation that has one.
    bytes: [Box<[AtomicU64]>; Operation::ALL.len()],
}

impl Counters {
    pub fn new(id: u64, size: usize, rank: usize) -> Self {
        let allocate =
            |operation| (0..if has_peer(operation) { size } else { 1 }).map(|_| 0.into()).collect();
        Self { id, size, rank, bytes: Operation::ALL.map(allocate) }
    }

    /// `bytes` is NCCL's count: that of one rank's block, for an all-gather or a reduce-scatter.
    pub fn add_bytes(&self, operation: Operation, peer: c_int, bytes: u64) {
        use Operation::{PatAllGather, PatReduceScatter, RingAllGather, RingReduceScatter};
        let is_block =
            matches!(operation, RingAllGather | PatAllGather | RingReduceScatter | PatReduceScatter);
        let index = if has_peer(operation) { peer as usize } else { 0 };
        if let Some(counter) = self.bytes[operation as usize].get(index) {
            counter.fetch_add(bytes.saturating_mul(if is_block { self.size as u64 } else { 1 }), Relaxed);
        }
    }

    /// Returns an element of the file's `communicators`.
    pub fn format_json(&self) -> String {
        let mut counters = Vec::new();
        for (row, operation) in self.bytes.iter().zip(0..) {
            let entries = row.iter().zip(0..).map(|(bytes, peer)| [operation, peer, bytes.load(Relaxed)]);
            counters.extend(entries.filter(|&[.., bytes]| bytes > 0));
        }
        counters.sort_by_key(|&[.., bytes]| Reverse(bytes));
        counters.truncate(MAX_COUNTER_COUNT.div_ceil(self.size));
        let Self { id, size, rank, .. } = self;
        format!(r#"{{"id":{id},"size":{size},"rank":{rank},"counters":{counters:?}}}"#)
    }
}

fn has_peer(operation: Operation) -> bool {
    matches!(operation, Operation::Send | Operation::Broadcast | Operation::Reduce)
}
