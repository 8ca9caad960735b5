//! Running sacct.

use std::env;
use std::io::Read;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::columns::FORMAT;

/// Hands `read` the listing of everyone's jobs from the time `since`, while sacct prints it.
pub fn ask(since: &str, read: impl FnOnce(&mut dyn Read) -> Result<()>) -> Result<()> {
    let mut sacct = Command::new("sacct");
    // These would change the form of the listing, or its cluster.
    let settings =
        env::vars_os().map(|(name, _)| name).filter(|name| name.as_encoded_bytes().starts_with(b"SACCT_"));
    for name in
        settings.chain(["SLURM_JSON", "SLURM_YAML", "SLURM_CLUSTERS", "SLURM_TIME_FORMAT"].map(Into::into))
    {
        sacct.env_remove(name);
    }
    sacct.args(["--local", "--allusers", "--allocations", "--duplicates", "--parsable2"]);
    sacct.args([format!("--starttime={since}"), format!("--format={FORMAT}")]);
    // There is no timeout: a large database takes minutes. sacct's complaints go to stderr in full.
    let mut child = sacct.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("cannot run sacct")?;
    let outcome = child.stdout.take().map_or(Ok(()), |mut listing| read(&mut listing));
    // If the reading has stopped early, the closed pipe ends sacct by a signal.
    let status = child.wait()?;
    let has_failed = status.code().map_or(outcome.is_ok(), |code| code != 0);
    ensure!(!has_failed, "sacct failed ({status})");
    outcome.context("sacct's output")
}
