//! Runs ibnetdiscover.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use topo_order_core::text;

/// Returns its output. Its warnings go to stderr, since they name the parts that it could not reach.
pub(crate) fn discover(adapter: Option<&str>, port: Option<u8>) -> Result<String> {
    let mut command = Command::new(program()?);
    command.args(adapter.iter().flat_map(|name| ["-C", name]));
    command.args(port.iter().flat_map(|port| ["-P".to_owned(), port.to_string()]));
    let output =
        command.stdin(Stdio::null()).stderr(Stdio::inherit()).output().context("cannot run ibnetdiscover")?;
    ensure!(
        output.status.success(),
        "ibnetdiscover failed ({}): discovery needs an InfiniBand adapter with an active port (see ibstat, --ca and \
         --port), and usually root",
        output.status
    );
    Ok(text::decode(&output.stdout))
}

/// cron's `PATH` lacks /usr/sbin.
fn program() -> Result<PathBuf> {
    which::which("ibnetdiscover")
        .or_else(|_| which::which("/usr/sbin/ibnetdiscover"))
        .ok()
        .context("ibnetdiscover is not installed: install infiniband-diags, or name a file with its output")
}
