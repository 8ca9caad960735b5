//! Symbols of the Slurm program that loaded the plugin, beyond the SPANK interface.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{mem, ptr};

use anyhow::{Context, Result};
use topo_order_core::job::StepId;
use topo_order_core::machine::CpuSet;

use super::sys::{self, slurm_conf_t, slurmdb_cluster_rec_t};

/// The release that the plugin is built for, such as `(24, 11)`.
pub const SLURM_RELEASE: (u32, u32) =
    (sys::SLURM_VERSION_NUMBER >> 16, sys::SLURM_VERSION_NUMBER >> 8 & 0xff);

const _: () =
    assert!(StepId::BATCH == sys::SLURM_BATCH_SCRIPT && StepId::INTERACTIVE == sys::SLURM_INTERACTIVE_STEP);

unsafe extern "C" {
    static mut slurm_conf: slurm_conf_t;
    static mut working_cluster_rec: *const slurmdb_cluster_rec_t;

    pub(super) fn slurm_xstrdup(text: *const c_char) -> *mut c_char;
    pub(super) fn slurm_xfree(pointer: *mut *mut c_void);
}

/// Slurm's `TmpFS`, with `%h` and `%n` still in it.
pub fn get_tmp_fs() -> Option<String> {
    // SAFETY: Slurm fills in its configuration before it loads plugins, and only reads it afterwards.
    unsafe { copy_string(slurm_conf.tmp_fs) }
}

/// Slurm's `MpiDefault`.
pub fn get_default_mpi() -> Option<String> {
    // SAFETY: as in `get_tmp_fs`.
    unsafe { copy_string(slurm_conf.mpi_default) }
}

/// Slurm's `GresTypes`.
pub fn get_gres_types() -> Option<String> {
    // SAFETY: as in `get_tmp_fs`.
    unsafe { copy_string(slurm_conf.gres_plugins) }
}

/// The cluster that `-M` chose, unless it is the local one.
pub fn get_remote_cluster() -> Option<String> {
    // SAFETY: the pointer is null, or a record that srun set before the step and keeps to its end.
    // For the configuration, as in `get_tmp_fs`.
    let (chosen, local) =
        unsafe { (copy_string(working_cluster_rec.as_ref()?.name), copy_string(slurm_conf.cluster_name)) };
    chosen.filter(|chosen| Some(chosen) != local.as_ref())
}

/// Slurm's numbering of `cores` depends on how slurm.conf describes the node, which SPANK does not tell.
/// So this calls the function that slurmstepd exports for its cgroup plugin.
pub fn map_cores_to_cpus(cores: &str) -> Result<CpuSet> {
    type Function = unsafe extern "C" fn(cores: *mut c_char, cpus: *mut *mut c_char) -> c_int;
    let symbol = find_symbol(c"xcpuinfo_abs_to_mac").with_context(|| {
        format!("symbol xcpuinfo_abs_to_mac not found in slurmstepd; cannot map cores {cores} to CPU ids")
    })?;
    let (mut input, mut output) = (CString::new(cores)?.into_bytes_with_nul(), ptr::null_mut());
    // SAFETY: the function has this type in every release. It reads one C string, and leaves null or
    // one from Slurm's allocator in `output`.
    let cpus = unsafe {
        let status =
            mem::transmute::<*mut c_void, Function>(symbol)(input.as_mut_ptr().cast(), &raw mut output);
        take_string(output).filter(|_| status == 0)
    };
    cpus.with_context(|| format!("xcpuinfo_abs_to_mac cannot map cores {cores} to CPU ids"))?.parse()
}

/// For a symbol that not every Slurm program has.
pub(super) fn find_symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: `name` is a C string.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|symbol| !symbol.is_null())
}

/// # Safety
/// `pointer` must be null or point to a C string.
pub(super) unsafe fn copy_string(pointer: *const c_char) -> Option<String> {
    // SAFETY: guaranteed by the caller.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}

/// # Safety
/// `pointer` must be null or a C string from Slurm's allocator that nothing else uses.
pub(super) unsafe fn take_string(mut pointer: *mut c_char) -> Option<String> {
    // SAFETY: guaranteed by the caller. `slurm_xfree` accepts null.
    unsafe {
        let string = copy_string(pointer);
        slurm_xfree((&raw mut pointer).cast());
        string
    }
}
