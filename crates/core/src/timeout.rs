//! Bounds the time of file operations, which block indefinitely on a stalled file system.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result};
use once_cell::sync::OnceCell;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Returns its serialized result.
pub type Task = Box<dyn FnOnce() -> Vec<u8> + Send>;
/// Runs a task, and returns `None` if the timeout expires first.
pub type Executor = fn(Task, Duration) -> Result<Option<Vec<u8>>>;

static EXECUTOR: OnceCell<Executor> = OnceCell::new();

/// Distinguishes a stalled operation, which never fails a job, from a mistake in its input.
#[derive(Debug)]
pub struct TimeoutError(String);

impl TimeoutError {
    pub(crate) fn new(description: &str, timeout: Duration) -> Self {
        Self(format!("{description} timed out after {} s", timeout.as_secs_f32()))
    }
}

impl fmt::Display for TimeoutError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for TimeoutError {}

/// Replaces the default executor, a thread. A thread in an uninterruptible wait blocks `execve` and
/// `exit`, so the plugin uses a child process.
pub fn set_executor(executor: Executor) {
    EXECUTOR.get_or_init(|| executor);
}

/// Abandons `task` after `timeout`. It may run in another process, so only its result and its effects
/// on files are visible to the caller. `description` names the operation in the timeout error.
pub fn run_with_timeout<T: Serialize + DeserializeOwned>(
    description: &str,
    timeout: Duration,
    task: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let task = move || postcard::to_vec(&task().map_err(|error| format!("{error:#}"))).unwrap_or_default();
    let execute = EXECUTOR.get().copied().unwrap_or(run_in_thread);
    let bytes = execute(Box::new(task), timeout)?.ok_or_else(|| TimeoutError::new(description, timeout))?;
    let result: Result<T, String> =
        postcard::from_bytes(&bytes).with_context(|| format!("{description} ended without a result"))?;
    result.map_err(anyhow::Error::msg)
}

/// Polls `condition` until it holds, and returns false if `timeout` expires first.
pub fn wait_until(timeout: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > timeout {
            return false;
        }
        thread::sleep((start.elapsed() / 4).clamp(Duration::from_micros(50), Duration::from_millis(20)));
    }
    true
}

/// Kills and reaps a child process, but abandons one that is in an uninterruptible wait.
pub fn kill_child(pid: Pid) {
    if kill_process(pid, Signal::KILL).is_ok() {
        wait_until(Duration::from_millis(200), || {
            !matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(None))
        });
    }
}

fn run_in_thread(task: Task, timeout: Duration) -> Result<Option<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(task()))?;
    match receiver.recv_timeout(timeout) {
        Err(mpsc::RecvTimeoutError::Timeout) => Ok(None),
        result => Ok(Some(result.unwrap_or_default())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_and_errors_pass_through() {
        let timeout = Duration::from_secs(60);
        assert_eq!(run_with_timeout("adding", timeout, || Ok(1 + 2)).unwrap(), 3);
        let error = run_with_timeout::<()>("adding", timeout, || None.context("inner").context("outer"));
        assert_eq!(error.unwrap_err().to_string(), "outer: inner");
    }

    #[test]
    fn a_blocked_task_times_out() {
        let (_sender, receiver) = mpsc::channel::<()>();
        let error = run_with_timeout("reading x", Duration::from_millis(10), move || Ok(receiver.recv()?));
        assert_eq!(error.unwrap_err().to_string(), "reading x timed out after 0.01 s");
    }
}
