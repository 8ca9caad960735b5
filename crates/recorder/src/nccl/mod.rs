//! A profiler plugin for NCCL and RCCL, which counts each communicator's bytes by operation.

mod counters;
mod interface;
mod precedence;
#[path = "../../../core/src/recording/nccl/protocol.rs"]
mod protocol;
mod writer;

pub use precedence::defer_to_other_profiler;
