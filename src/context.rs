//! The plugin's state in each program, and which code serves each hook there.

use std::ffi::OsString;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use slurm_spank::{Context as Program, SpankHandle};
use topo_order_core::job::{Flag, Settings};

use crate::allocator::AllocatorContext;
use crate::ffi::{self, RawHandle};
use crate::options;
use crate::slurmstepd::StepdContext;
use crate::srun::SrunContext;

#[derive(Debug, Clone, Copy)]
pub enum Hook {
    Init,
    InitPostOpt,
    LocalUserInit,
    TaskPostFork,
    TaskInit,
    TaskExit,
    Exit,
}

/// The only errors that end a command or a task. After any other, it runs without the plugin.
#[derive(Debug)]
pub enum FatalError {
    /// A mistake in the options on the command's own line.
    Usage(anyhow::Error),
    /// In a task whose srun has reported such a mistake.
    Refused,
}

enum Context {
    Srun(Box<SrunContext>),
    Allocator(Box<AllocatorContext>),
    Stepd(Box<StepdContext>),
}

static CONTEXT: Mutex<Option<Context>> = Mutex::new(None);

fn lock_context() -> MutexGuard<'static, Option<Context>> {
    CONTEXT.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn run_hook(hook: Hook, spank: &SpankHandle, handle: RawHandle) -> Result<()> {
    let mut context = lock_context();
    match (hook, &mut *context) {
        (Hook::Init, context) => {
            *context = Some(match spank.context()? {
                Program::Local => Context::Srun(SrunContext::new().into()),
                Program::Allocator => Context::Allocator(AllocatorContext::new().into()),
                Program::Remote => Context::Stepd(StepdContext::new(spank).into()),
                // slurmd logs a wrong argument as it starts.
                Program::Slurmd => return read_settings(spank).map(drop),
                _ => return Ok(()),
            });
            options::register_options(handle)
        }
        (Hook::InitPostOpt, Some(Context::Srun(srun))) => srun.prepare_step(spank),
        (Hook::LocalUserInit, Some(Context::Srun(srun))) => srun.order_step(spank, handle),
        (Hook::Exit, Some(Context::Srun(srun))) => srun.finish_step(),
        (Hook::InitPostOpt, Some(Context::Allocator(allocator))) => allocator.export_options(spank),
        (Hook::Exit, Some(Context::Allocator(allocator))) => allocator.remove_directory(),
        (Hook::InitPostOpt, Some(Context::Stepd(stepd))) => stepd.prepare_step(spank, handle),
        (Hook::TaskPostFork, Some(Context::Stepd(stepd))) => stepd.finish_forking(spank),
        (Hook::TaskInit, Some(Context::Stepd(stepd))) => stepd.start_task(spank),
        (Hook::TaskExit, Some(Context::Stepd(stepd))) => stepd.finish_task(spank),
        (Hook::Exit, Some(Context::Stepd(stepd))) => stepd.remove_directory(spank),
        _ => Ok(()),
    }
}

/// Slurm calls this for each of the plugin's options, in the order in which it parses them.
pub fn add_option(flag: Flag, value: OsString) {
    match &mut *lock_context() {
        Some(Context::Srun(srun)) => srun.options.add_own(flag, value),
        Some(Context::Allocator(allocator)) => allocator.options.add_own(flag, value),
        Some(Context::Stepd(stepd)) => stepd.has_order_option = flag != Flag::NoOrder,
        None => {}
    }
}

/// Runs before each `fork` in salloc, except those of a running hook.
pub fn prepare_fork() -> Result<()> {
    match CONTEXT.try_lock().as_deref_mut() {
        Ok(Some(Context::Allocator(allocator))) => allocator.order_allocation(),
        _ => Ok(()),
    }
}

/// The admin's arguments in plugstack.conf.
pub fn read_settings(spank: &SpankHandle) -> Result<Settings> {
    // Slurm may not signal a task that waits in a hook, and drains its node after 90 s by default.
    const MAX_NODE_TIMEOUT: Duration = Duration::from_secs(15);
    let mut settings = Settings::parse(spank.plugin_argv()?)?;
    if spank.context()? == Program::Remote {
        settings.timeout = settings.timeout.min(MAX_NODE_TIMEOUT);
    }
    Ok(settings)
}

/// Makes file operations with a timeout run in child processes.
pub fn use_process_executor() {
    topo_order_core::timeout::set_executor(ffi::run_in_child_process);
}

impl fmt::Display for FatalError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Usage(error) => write!(out, "{error:#}"),
            Self::Refused => out.write_str("srun refused the step"),
        }
    }
}

impl std::error::Error for FatalError {}
