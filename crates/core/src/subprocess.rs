//! Runs a command for its output, with a timeout.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::Pid;

use crate::timeout::{TimeoutError, kill_child};

/// Returns what `command` prints. It is killed after `timeout`.
pub fn output(command: &mut Command, timeout: Duration) -> Result<String> {
    Running::start(command)?.output(timeout)
}

/// A started command. It is killed when this is dropped.
#[derive(Debug)]
pub struct Running {
    program: String,
    child: Child,
}

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        Self::start_with_input(command, Stdio::null())
    }

    pub fn start_with_input(command: &mut Command, input: Stdio) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let child = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        Ok(Self { child: child.with_context(|| format!("cannot run {program}"))?, program })
    }

    pub fn output(self, timeout: Duration) -> Result<String> {
        Ok(self.wait_for_streams(timeout)?.0)
    }

    /// Returns stdout and stderr.
    pub fn wait_for_streams(mut self, timeout: Duration) -> Result<(String, String)> {
        let Self { program, child } = &mut self;
        let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let streams = read_pipes(pipes, timeout)?.ok_or_else(|| TimeoutError::new(program, timeout))?;
        let status = child.wait()?;
        let [output, errors] = streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        ensure!(status.code().is_some(), "{program} ended with {status}");
        // scontrol exits with 0 after some failed requests.
        let has_failed = !status.success() || output.is_empty() && errors.contains("error");
        let cause = errors.lines().chain(output.lines()).take(3).join("; ");
        ensure!(
            !has_failed,
            "{program} failed: {}",
            if cause.is_empty() { status.to_string() } else { cause }
        );
        Ok((output, errors))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            kill_child(Pid::from_child(&self.child));
        }
    }
}

/// Reads each pipe to its end, or returns `None` after `timeout`. It starts no thread, which would delay srun.
pub fn read_pipes<const COUNT: usize>(
    pipes: [Option<OwnedFd>; COUNT],
    timeout: Duration,
) -> Result<Option<[Vec<u8>; COUNT]>> {
    let start = Instant::now();
    pipes.iter().flatten().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
    let mut contents = [const { Vec::new() }; COUNT];
    let mut open = pipes.into_iter().flatten().map(File::from).zip(&mut contents).collect_vec();
    while !open.is_empty() {
        let Some(remaining) = timeout.checked_sub(start.elapsed()) else { return Ok(None) };
        let mut descriptors = open.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN)).collect_vec();
        match poll(&mut descriptors, Some(&remaining.try_into()?)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        open.retain_mut(|(pipe, bytes)| {
            pipe.read_to_end(bytes).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        });
    }
    Ok(Some(contents))
}
