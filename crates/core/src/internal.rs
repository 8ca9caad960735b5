//! What the plugin asks of the `topo-order` command, whose readers and reports it does not link.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::job::PlannedJob;
use crate::recording::Measurement;

/// The command's argument, which includes the version of this protocol.
pub const SUBCOMMAND: &str = "internal-1";

/// The request is on standard input and the response on standard output, both packed.
#[derive(Serialize, Deserialize)]
pub enum CommandRequest {
    /// The response is a `Catalog`.
    ReadCatalog(Input),
    /// The response is a `Traffic`.
    ReadTraffic(Input),
    /// The response is the text of the report.
    FormatReport(Box<PlannedJob>),
    /// The response is the text of the report on what a run that followed the plan really sent.
    FormatMeasuredReport(Box<PlannedJob>, Measurement),
}

#[derive(Serialize, Deserialize)]
pub enum Input {
    Path(PathBuf),
    /// From a pipe or from the controller.
    Bytes(Vec<u8>),
}
