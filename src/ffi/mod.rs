//! All of the plugin's unsafe code: what it needs of Slurm and of the C library, behind safe functions.

mod exports;
mod handle;
mod layout;
mod process;
mod slurm;
mod srun_options;

pub use handle::{Argument, RawHandle};
pub use layout::Layout;
pub use process::{
    change_process_environment, get_plugin_path, register_fork_handler, remove_process_variable,
    run_in_child_process, set_memory_nodes, set_process_variable, set_thread_file_ids,
};
pub use slurm::{
    SLURM_RELEASE, get_default_mpi, get_gres_types, get_remote_cluster, get_tmp_fs, map_cores_to_cpus,
};
pub use srun_options::SrunOptions;

#[allow(dead_code, nonstandard_style, clippy::all, clippy::undocumented_unsafe_blocks)]
mod sys {
    include!(concat!(env!("OUT_DIR"), "/slurm_sys.rs"));
}
