//! Runs the `topo-order` that is installed with the plugin, as the user. It never comes from `PATH`.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rustix::fs::{MemfdFlags, memfd_create};
use serde::de::DeserializeOwned;
use topo_order_core::internal::{CommandRequest, SUBCOMMAND};
use topo_order_core::job::PlannedJob;
use topo_order_core::packing::{pack, unpack};
use topo_order_core::recording::command_beside;
use topo_order_core::subprocess::Running;

use crate::ffi;

/// The command may have to parse or score 100 million pairs of ranks.
const TIMEOUT: Duration = Duration::from_secs(45);

pub fn send_request<T: DeserializeOwned>(request: &CommandRequest) -> Result<T> {
    let mut command = Command::new(command_beside(&ffi::get_plugin_path()?)?);
    let mut input = File::from(memfd_create("topo-order", MemfdFlags::CLOEXEC)?);
    input.write_all(&pack(request)?)?;
    input.rewind()?;
    let running = Running::start_with_input(command.arg(SUBCOMMAND), input.into())?;
    let (output, warnings) = running.wait_for_streams(TIMEOUT)?;
    warnings.lines().for_each(|line| log::warn!("{}", line.trim_start_matches("topo-order: ")));
    unpack::<Result<T, String>>(output.as_bytes())?.map_err(anyhow::Error::msg)
}

/// Prints the report on stderr, or only the scores if the command is missing.
pub fn print_report(planned: &PlannedJob) {
    match send_request::<String>(&CommandRequest::FormatReport(planned.clone().into())) {
        Ok(text) => print_text(&text),
        Err(error) => {
            let score = planned.plan.score();
            log::warn!(
                "{} hop-bytes, and {} in Slurm's order; no full report: {error:#}",
                score.after,
                score.before
            );
        }
    }
}

pub fn print_text(text: &str) {
    // There is nowhere to report a failure of stderr.
    _ = io::stderr().write_all(text.as_bytes());
}
