//! `topo-order traffic`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use topo_order_core::recording::Store;
use topo_order_core::recording::nccl::Communicators;
use topo_order_core::traffic::Traffic;
use topo_order_formats::traffic::read_traffic;

use super::output::print;
use crate::report::traffic::{Listing, Summary};

/// Show what a program's traffic looks like, or list the recordings that `auto` has made
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file of traffic, - for standard input, or the name of a recording [default: list the recordings]
    #[arg(value_name = "FILE | NAME")]
    source: Option<String>,

    /// What to print
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Totals, the pattern, the heaviest ranks and pairs, and a heat map
    Text,
    /// The same as a web page
    Html,
    /// The matrix, as a Matrix Market file for traffic:FILE
    Mtx,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let Some(source) = self.source else { return list(self.format) };
        let (traffic, communicators) = load(&source)?;
        let summarize = || Summary::new(&source, &traffic, communicators.as_ref());
        print(|out| match self.format {
            Format::Text => out.write_all(summarize().text().as_bytes()),
            Format::Html => out.write_all(summarize().html().as_bytes()),
            Format::Mtx => traffic.write_market(out),
        })
    }
}

fn list(format: Format) -> Result<ExitCode> {
    let write = match format {
        Format::Text => Listing::text,
        Format::Html => Listing::html,
        Format::Mtx => bail!("--format mtx needs a file or the name of a recording"),
    };
    let listing = write(&Listing::of(&store()?)?);
    print(|out| out.write_all(listing.as_bytes()))
}

fn store() -> Result<Store> {
    Store::open(&|name| std::env::var(name).ok())
}

fn load_recording(name: &str) -> Result<(Traffic, Option<Communicators>)> {
    let run = store()?.load_run(name)?;
    Ok((run.get_traffic()?, run.get_communicators().cloned()))
}

/// A recording is often named after its program, so a file of that name need not be what is meant.
fn load(source: &str) -> Result<(Traffic, Option<Communicators>)> {
    if let Some(name) = source.strip_prefix("auto:") {
        return load_recording(name);
    }
    let path = Path::new(source.strip_prefix("traffic:").unwrap_or(source));
    read_traffic(path).map(|traffic| (traffic, None)).or_else(|error| {
        if source == "-" || source.contains(['/', ':']) {
            return Err(error);
        }
        let stored = load_recording(source);
        if path.exists() {
            stored.or(Err(error))
        } else {
            stored.map_err(|other| anyhow!("{error:#}, and {other:#}"))
        }
    })
}
