//! The SPANK plugin. `srun`, `allocator` and `slurmstepd` are named for the programs that load it, and
//! each has one context struct. `task` is what runs in a task's own process, as the user.

mod allocator;
mod binding;
mod command;
mod containers;
mod context;
mod directory;
#[allow(unsafe_code)]
mod ffi;
mod input;
mod job;
mod logger;
mod options;
mod planning;
mod recording;
mod shared_memory;
mod slurmstepd;
mod srun;
mod task;
mod torchrun;
