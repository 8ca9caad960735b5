//! The parts of SPANK that slurm-spank does not wrap.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use anyhow::{Result, bail, ensure};
use slurm_spank::spank_sys::{
    spank_get_item, spank_item_S_JOB_ENV, spank_option, spank_option_register, spank_setenv, spank_t,
};
use topo_order_core::job::Flag;

use super::exports::catch_errors;
use super::slurm::{slurm_xfree, slurm_xstrdup};
use crate::context;

/// An option's argument, and its name in `--help`.
#[derive(Clone, Copy)]
pub enum Argument {
    None,
    Required(&'static CStr),
    Optional(&'static CStr),
}

/// The handle of the running hook.
#[derive(Clone, Copy)]
pub struct RawHandle(pub(super) spank_t);

impl RawHandle {
    /// # Safety
    /// `spank` must be the handle of a hook that outlasts the result.
    pub(super) unsafe fn new(spank: spank_t) -> Self {
        Self(spank)
    }

    /// slurm-spank's own options have no optional values, and lose the order by which sbatch's command
    /// line overrides `#SBATCH`.
    pub fn register_option(self, flag: Flag, argument: Argument, usage: &str) -> Result<()> {
        let (name, usage) = (CString::new(flag.name())?, CString::new(usage)?);
        let (has_arg, arginfo) = match argument {
            Argument::None => (0, ptr::null()),
            Argument::Required(name) => (1, name.as_ptr()),
            Argument::Optional(name) => (2, name.as_ptr()),
        };
        let (name, usage, val) = (name.as_ptr(), usage.as_ptr(), flag as c_int);
        let mut option = spank_option { name, arginfo, usage, has_arg, val, cb: Some(option_callback) };
        // SAFETY: the handle is live, and Slurm copies the option and its strings.
        let status = unsafe { spank_option_register(self.0, &raw mut option) };
        ensure!(status == 0, "spank_option_register failed with {status} for --{}", flag.name());
        Ok(())
    }

    /// In slurmstepd. `spank_setenv` silently drops a value of 128 KiB.
    pub fn set_long_job_variable(self, name: &str, value: &str) -> Result<()> {
        let (key, entry) = (CString::new(name)?, CString::new(format!("{name}={value}"))?);
        let placeholder = CString::new(format!("{name}="))?;
        let mut slot: *mut *mut c_char = ptr::null_mut();
        // SAFETY: the handle is live. `S_JOB_ENV` gives the step's own array of C strings, which ends in
        // null and has the placeholder. Each comes from Slurm's allocator, as does the new one.
        unsafe {
            let has_array = spank_setenv(self.0, key.as_ptr(), c"".as_ptr(), 1) == 0
                && spank_get_item(self.0, spank_item_S_JOB_ENV, &raw mut slot) == 0;
            while has_array && !(*slot).is_null() {
                if CStr::from_ptr(*slot) == &*placeholder {
                    slurm_xfree(slot.cast());
                    *slot = slurm_xstrdup(entry.as_ptr());
                    return Ok(());
                }
                slot = slot.add(1);
            }
        }
        bail!("cannot set {name} in the step's environment")
    }
}

unsafe extern "C" fn option_callback(id: c_int, value: *const c_char, _is_remote: c_int) -> c_int {
    // SAFETY: Slurm passes null or a C string.
    let value = if value.is_null() { c"" } else { unsafe { CStr::from_ptr(value) } };
    catch_errors("an option's callback", || {
        context::add_option(Flag::ALL[id as usize], OsStr::from_bytes(value.to_bytes()).into());
        Ok(())
    });
    0
}
