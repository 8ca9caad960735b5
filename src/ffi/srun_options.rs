//! Reads and sets srun's own options by name, through functions that need no structure's layout.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::transmute;

use anyhow::{Context, Result, ensure};

use super::slurm::{find_symbol, take_string};

type IsSet = unsafe extern "C" fn(options: *mut c_void, name: *const c_char) -> bool;
type Get = unsafe extern "C" fn(options: *mut c_void, name: *const c_char) -> *mut c_char;
type Set = unsafe extern "C" fn(
    options: *mut c_void,
    name: *const c_char,
    value: *const c_char,
    is_early: bool,
) -> c_int;
type Reset = unsafe extern "C" fn(options: *mut c_void, name: *const c_char) -> bool;

struct Symbols {
    options: *mut c_void,
    is_set: IsSet,
    get: Get,
    set: Set,
    reset: Reset,
}

/// If a symbol is missing, no option is set. Only srun and salloc, whose `opt` has one type, may use it.
pub struct SrunOptions(Option<Symbols>);

impl SrunOptions {
    pub fn find() -> Self {
        let find_symbols = || {
            // SAFETY: the functions have these types in every release from 22.05 to 26.11.
            unsafe {
                Some(Symbols {
                    options: find_symbol(c"opt")?,
                    is_set: transmute::<*mut c_void, IsSet>(find_symbol(c"slurm_option_isset")?),
                    get: transmute::<*mut c_void, Get>(find_symbol(c"slurm_option_get")?),
                    set: transmute::<*mut c_void, Set>(find_symbol(c"slurm_option_set")?),
                    reset: transmute::<*mut c_void, Reset>(find_symbol(c"slurm_option_reset")?),
                })
            }
        };
        Self(find_symbols())
    }

    pub fn is_available(&self) -> bool {
        self.0.is_some()
    }

    /// Whether the command line or the environment has the option. False for a name that this release lacks.
    pub fn is_set(&self, name: &str) -> bool {
        let Some((symbols, name)) = self.0.as_ref().zip(CString::new(name).ok()) else { return false };
        // SAFETY: `options` is srun's `opt`, which only the calling thread uses, and `name` is a C string.
        unsafe { (symbols.is_set)(symbols.options, name.as_ptr()) }
    }

    /// The option's value, if it is set.
    pub fn get(&self, name: &str) -> Option<String> {
        let (symbols, name) = (self.0.as_ref().filter(|_| self.is_set(name))?, CString::new(name).ok()?);
        // SAFETY: as in `is_set`. The result is null or a new string from Slurm's allocator.
        unsafe { take_string((symbols.get)(symbols.options, name.as_ptr())) }
    }

    pub fn set(&self, name: &str, value: &str) -> Result<()> {
        let symbols = self.0.as_ref().context("symbol slurm_option_set not found in srun")?;
        let (c_name, c_value) = (CString::new(name)?, CString::new(value)?);
        // SAFETY: as in `is_set`. Slurm copies the value.
        let status = unsafe { (symbols.set)(symbols.options, c_name.as_ptr(), c_value.as_ptr(), false) };
        ensure!(status == 0, "slurm_option_set failed with {status} for --{name}");
        Ok(())
    }

    pub fn reset(&self, name: &str) {
        if let Some((symbols, name)) = self.0.as_ref().zip(CString::new(name).ok()) {
            // SAFETY: as in `is_set`.
            unsafe { (symbols.reset)(symbols.options, name.as_ptr()) };
        }
    }
}
