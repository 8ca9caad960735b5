//! The interface between the recorder's NCCL plugin and its reader. The recorder's crate compiles
//! this file too, so it uses only the standard library.
//!
//! Each process that uses NCCL has one JSON file in the run's directory, which it replaces atomically:
//!
//! ```text
//! {"task": 3, "local_rank": 0, "host": HASH, "is_finished": false, "communicators": [
//!   {"id": HASH, "size": 8, "rank": 5, "counters": [[OPERATION, PEER, BYTES], ...]}, ...]}
//! ```

/// The 1 is the format version.
pub const FILE_PREFIX: &str = "nccl1.";
/// Marks a file that is still being written.
pub const TEMPORARY_SUFFIX: &str = ".tmp";
/// Names the library that NCCL and RCCL load as their profiler.
pub const PROFILER_VARIABLE: &str = "NCCL_PROFILER_PLUGIN";

/// A function and algorithm of NCCL, merged with those that use the same links.
///
/// A counter has the bytes of the whole buffer, with the protocol's overhead. Files have the
/// discriminants, so add new variants last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    /// The counter's peer is the receiver.
    Send,
    /// The counter's peer is the root.
    Broadcast,
    /// The counter's peer is the root.
    Reduce,
    RingAllReduce,
    TreeAllReduce,
    RingAllGather,
    PatAllGather,
    RingReduceScatter,
    PatReduceScatter,
}

impl Operation {
    /// In the order of the discriminants.
    pub const ALL: [Self; 9] = [
        Self::Send,
        Self::Broadcast,
        Self::Reduce,
        Self::RingAllReduce,
        Self::TreeAllReduce,
        Self::RingAllGather,
        Self::PatAllGather,
        Self::RingReduceScatter,
        Self::PatReduceScatter,
    ];
}
