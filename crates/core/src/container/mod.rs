//! Makes a step's files, torchrun's module and the recorder available inside containers.

mod apptainer;
mod enroot;
mod mounts;

pub use apptainer::{prepare_apptainer, remove_own_mounts};
pub use enroot::{ENROOT_RECORDER, is_loadable, request_enroot_preload};
pub use mounts::MOUNT_VARIABLES;
