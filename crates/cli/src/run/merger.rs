//! Runs after the launcher of a recorded run has exited.

use std::fs;

use anyhow::{Context, Result};
use topo_order_core::job::JobOrder;
use topo_order_core::packing::unpack;
use topo_order_core::recording::{PLANNED_VARIABLE, RecorderConfig, Recording};
use topo_order_core::slurm::process_environment;

use crate::report::Placed;

/// Merges the ranks' counts into the store, and returns the report on them if one was requested.
pub fn merge() -> Result<Option<String>> {
    let recording = RecorderConfig::from_process_environment()
        .and_then(|config| Recording::from_recorder_config(&config))
        .context("TOPO_ORDER_RECORDING does not describe a recording")?;
    let node_order = process_environment("SLURM_JOB_NODELIST").and_then(|nodelist| nodelist.parse().ok());
    let job_directory = JobOrder::from_environment(&process_environment).and_then(|order| order.directory);
    let measurement = recording.finish(node_order, job_directory.as_deref());
    let placed_file = process_environment(PLANNED_VARIABLE).filter(|file| !file.is_empty());
    let (Some(measurement), Some(file)) = (measurement, placed_file) else { return Ok(None) };
    let placed: Placed = unpack(fs::read(&file).context(file)?.trim_ascii())?;
    if !placed.was_followed(&measurement.hostnames) {
        log::warn!("the ranks were not where the plan has them, so its report does not hold for this run");
        return Ok(None);
    }
    Ok(Some(placed.format_measurement(measurement)))
}
