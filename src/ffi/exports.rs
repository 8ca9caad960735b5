//! The symbols that Slurm loads, and the one boundary for errors and panics.
//!
//! No hook ever fails: an error from a node's hook can drain the node, one from srun's leaks the
//! step, and `optional` would swallow both. To stop a mistaken command, a hook ends its process.

use std::ffi::{c_char, c_int};
use std::panic::{self, AssertUnwindSafe};

use anyhow::Result;
use slurm_spank::spank_sys::spank_t;
use slurm_spank::{init_spank_handle, spank_callback_with_globals};

use super::handle::RawHandle;
use super::sys;
use crate::context::{self, FatalError, Hook};
use crate::logger;

#[unsafe(no_mangle)]
static plugin_name: [u8; 11] = *b"topo_order\0";
#[unsafe(no_mangle)]
static plugin_type: [u8; 6] = *b"spank\0";
#[unsafe(no_mangle)]
static plugin_version: u32 = sys::SLURM_VERSION_NUMBER;

// slurm-spank marks its own callback for export, though nothing uses it.
std::arch::global_asm!(".hidden spank_option_callback");

macro_rules! export {
    ($($symbol:ident => $hook:ident,)*) => {$(
        // A test program has no Slurm to link against.
        #[cfg_attr(not(test), unsafe(no_mangle))]
        #[cfg_attr(test, allow(dead_code))]
        unsafe extern "C" fn $symbol(spank: spank_t, argc: c_int, argv: *const *const c_char) -> c_int {
            // SAFETY: Slurm calls a hook with a live handle and the plugin's arguments.
            unsafe { call_hook(Hook::$hook, spank, argc, argv) }
        }
    )*};
}

export! {
    slurm_spank_init => Init,
    slurm_spank_init_post_opt => InitPostOpt,
    slurm_spank_local_user_init => LocalUserInit,
    slurm_spank_task_post_fork => TaskPostFork,
    slurm_spank_task_init => TaskInit,
    slurm_spank_task_exit => TaskExit,
    slurm_spank_exit => Exit,
}

#[derive(Default)]
struct Stateless;

// SAFETY: the trait requires that a plugin be fit to run inside Slurm; this one has no behaviour.
unsafe impl slurm_spank::Plugin for Stateless {
    /// Nothing calls it. The default would link a second logger into the library.
    fn setup(&mut self, _: &mut slurm_spank::SpankHandle) -> Result<(), Box<dyn std::error::Error>> {
        Ok(())
    }
}

/// # Safety
/// The arguments must be those that Slurm gave to `hook`, which is still running.
unsafe fn call_hook(hook: Hook, spank: spank_t, argc: c_int, argv: *const *const c_char) -> c_int {
    logger::install();
    let mut is_fatal = false;
    let mut result = AssertUnwindSafe(&mut is_fatal);
    spank_callback_with_globals::<Stateless, _>(move |_, options, _| {
        let handle = init_spank_handle(spank, argc, argv, options);
        // SAFETY: `spank` is live until this hook returns, and no hook keeps it.
        let raw_handle = unsafe { RawHandle::new(spank) };
        // Caught in here, a panic cannot poison the crate's locks for the later hooks.
        **result = catch_errors(&format!("the {hook:?} hook"), || {
            let result = context::run_hook(hook, &handle, raw_handle);
            #[cfg(debug_assertions)]
            panic_on_request(hook, &handle);
            result
        });
        Ok(())
    });
    match (is_fatal, hook) {
        (false, _) => 0,
        // SAFETY: `_exit` has no preconditions. A forked task must not run slurmstepd's exit handlers.
        (true, Hook::TaskInit) => unsafe { libc::_exit(1) },
        (true, _) => std::process::exit(1),
    }
}

/// Logs an error or a panic of `callback`, and returns whether it was fatal.
pub(super) fn catch_errors(name: &str, callback: impl FnOnce() -> Result<()>) -> bool {
    match panic::catch_unwind(AssertUnwindSafe(callback)) {
        Ok(Ok(())) => false,
        Ok(Err(error)) => {
            if !matches!(error.downcast_ref(), Some(FatalError::Refused)) {
                log::error!("{error:#}");
            }
            error.is::<FatalError>()
        }
        Err(_) => {
            log::error!("a bug stopped {name}; the step goes on without it");
            false
        }
    }
}

/// Lets the tests panic in a hook. Release builds do not have it.
#[cfg(debug_assertions)]
fn panic_on_request(hook: Hook, spank: &slurm_spank::SpankHandle) {
    const NAME: &str = "TOPO_ORDER_PANIC_IN";
    let request = spank.getenv(NAME).unwrap_or_else(|_| std::env::var(NAME).ok());
    assert!(request != Some(format!("{hook:?}")), "{NAME} requested this panic");
}
