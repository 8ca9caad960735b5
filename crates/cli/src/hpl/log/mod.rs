//! What HPL prints: netlib's, hpcc's, Intel's, AMD's and NVIDIA's, with HPL-AI and HPL-MxP.

mod label;
mod line;
mod progress;
mod reader;
mod solve;
mod stream;

pub(crate) use reader::CANCELLED;
pub use reader::Log;
pub(crate) use solve::{Gap, Solve, Verdict};
