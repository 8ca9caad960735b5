//! The bash script that sets up the environment and becomes the launcher.
//!
//! Its files are open but have no name, so nothing is left behind however it ends.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::Result;
use itertools::Itertools;
use topo_order_core::packing::{PART_BYTES, pack, part_names};

use super::commands;
use super::launch::Launch;
use super::rank::{self, COMMAND, LAUNCH};
use super::shell::{quote, write_line};

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum BaseEnv {
    /// The caller's
    #[default]
    Inherit,
    /// The caller's, after `module purge`
    Clean,
    /// The caller's, after reading the profile files of a login shell
    Login,
}

#[derive(Debug, Clone, Default)]
pub struct Script {
    pub base_env: BaseEnv,
    pub modules: Vec<String>,
    pub venv: Option<PathBuf>,
    pub chdir: Option<PathBuf>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
}

impl Script {
    pub fn text(&self, launch: &Launch) -> Result<Vec<u8>> {
        let mut out = b"#!/bin/bash\n".to_vec();
        self.write_environment(&mut out)?;
        writeln!(out, "\n# For each rank: its program, and the plan by which it checks its node and CPUs.")?;
        let words: Vec<_> = self.command.iter().map(quote).try_collect()?;
        write_parts(COMMAND, &words.join(&b' '), &mut out)?;
        write_parts(LAUNCH, &pack(launch)?, &mut out)?;
        for (name, value) in launch.recording.iter().flatten() {
            write_line(&format!("export {name}="), value, "", &mut out)?;
        }
        commands::write(launch, &mut out)?;
        Ok(out)
    }

    /// The shell that runs the script, with the caller's standard input.
    pub fn shell(&self, launch: &Launch) -> Result<Command> {
        let text = self.text(launch)?;
        let mut bash = Command::new("/bin/bash");
        bash.arg(rank::keep_in_memory(|out| out.write_all(&text))?);
        Ok(bash)
    }

    fn write_environment(&self, out: &mut dyn Write) -> io::Result<()> {
        match self.base_env {
            BaseEnv::Inherit => {}
            BaseEnv::Clean => writeln!(out, "! command -v module >/dev/null || module purge")?,
            BaseEnv::Login => out.write_all(include_bytes!("profiles.sh"))?,
        }
        for module in &self.modules {
            write_line("module load ", module, " || exit", out)?;
        }
        if let Some(venv) = &self.venv {
            write_line("source ", path::absolute(venv.join("bin/activate"))?, " || exit", out)?;
        }
        if let Some(folder) = &self.chdir {
            write_line("cd ", path::absolute(folder)?, " || exit", out)?;
        }
        Ok(())
    }
}

fn write_parts(name: &str, value: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let mut parts = part_names(name).zip(value.chunks(PART_BYTES));
    parts
        .try_for_each(|(name, part)| write_line(&format!("export {name}="), OsStr::from_bytes(part), "", out))
}
