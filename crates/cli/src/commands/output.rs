//! Results go to stdout; notes, progress and errors to stderr.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;

/// Writes a result to stdout. A reader that stops early, as `head` does, is no error.
pub(crate) fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<ExitCode> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

pub(crate) struct Notes;

impl log::Log for Notes {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        // In one write, since ranks share their stderr.
        let line = format!("topo-order: {}\n", record.args());
        // There is nowhere left to report a failure of stderr.
        let _ = io::stderr().write_all(line.as_bytes());
    }

    fn flush(&self) {}
}
