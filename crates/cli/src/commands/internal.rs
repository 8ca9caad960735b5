//! Serves the plugin's requests.

use std::io::{self, Read};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use topo_order_core::input::InputReader;
use topo_order_core::internal::{CommandRequest, Input};
use topo_order_core::packing::{pack, unpack};
use topo_order_core::text::decode;
use topo_order_formats::AllFormats;
use topo_order_formats::traffic::parse_traffic;

use crate::report::{self, Placed};

#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut request = Vec::new();
        io::stdin().read_to_end(&mut request)?;
        match unpack(&request)? {
            CommandRequest::ReadCatalog(Input::Path(path)) => respond(AllFormats.read_catalog(&path)),
            CommandRequest::ReadCatalog(Input::Bytes(bytes)) => {
                respond(AllFormats.parse_catalog(&decode(&bytes)))
            }
            CommandRequest::ReadTraffic(Input::Path(path)) => respond(AllFormats.read_traffic(&path)),
            CommandRequest::ReadTraffic(Input::Bytes(bytes)) => respond(parse_traffic(&decode(&bytes))),
            CommandRequest::FormatReport(job) => {
                respond(Ok(report::text(&job.request, &job.tree, &job.pattern, &job.plan)))
            }
            CommandRequest::FormatMeasuredReport(job, measurement) => {
                respond(Ok(Placed { request: job.request, tree: job.tree, plan: job.plan }
                    .format_measurement(measurement)))
            }
        }
    }
}

fn respond(result: Result<impl Serialize>) -> Result<ExitCode> {
    let response = pack(&result.map_err(|error| format!("{error:#}")))?;
    super::output::print(|out| out.write_all(&response))
}
