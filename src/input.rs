//! Reads the user's files with a timeout, and has the command convert the formats that the plugin does not link.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use topo_order_core::input::InputReader;
use topo_order_core::internal::{CommandRequest, Input};
use topo_order_core::placement::Pattern;
use topo_order_core::text;
use topo_order_core::timeout::run_with_timeout;
use topo_order_core::topology::{Catalog, conf};
use topo_order_core::traffic::{Traffic, market};

use crate::command;

pub struct PluginReader {
    pub timeout: Duration,
}

#[derive(Serialize, Deserialize)]
enum Content {
    /// In a format that the plugin reads.
    Native(String),
    /// For the command to read.
    Foreign(Input),
}

impl PluginReader {
    /// A pattern that is not the command's own stops nothing: `ring` replaces one that cannot be read.
    pub fn load_inherited_pattern(&self, spec: &str) -> Pattern {
        let pattern = Pattern::load_with(spec, self);
        pattern
            .inspect_err(|error| log::warn!("placing as ring: --topo-pattern: {error:#}"))
            .unwrap_or_default()
    }

    fn read_input(&self, path: &Path, is_native: fn(&str) -> bool) -> Result<Content> {
        let classify = move |bytes| match text::into_plain(bytes) {
            Ok(text) if is_native(&text) => Ok(text),
            Ok(text) => Err(text.into_bytes()),
            Err(bytes) => Err(bytes),
        };
        let own_path = path.to_owned();
        let read_unless_pipe = move || {
            if fs::metadata(&own_path).is_ok_and(|metadata| metadata.file_type().is_fifo()) {
                return Ok(None);
            }
            // An unreadable path may be the prefix or the directory of Open MPI's monitoring files.
            let bytes = text::read_bytes(&own_path).inspect_err(|error| log::info!("{error:#}"));
            let text = bytes.ok().and_then(|bytes| classify(bytes).ok());
            Ok(Some(text.map_or(Content::Foreign(Input::Path(own_path)), Content::Native)))
        };
        // No child process has this process's descriptors.
        let is_descriptor =
            ["/dev/fd", "/dev/stdin", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix));
        if !is_descriptor
            && let Some(content) =
                run_with_timeout(&format!("reading {}", path.display()), self.timeout, read_unless_pipe)?
        {
            return Ok(content);
        }
        // The user's own program decides how long a pipe takes.
        Ok(classify(text::read_bytes(path)?)
            .map_or_else(|bytes| Content::Foreign(Input::Bytes(bytes)), Content::Native))
    }
}

impl InputReader for PluginReader {
    fn read_catalog(&self, path: &Path) -> Result<Catalog> {
        let catalog = match self.read_input(path, conf::is_slurm_format)? {
            Content::Native(text) => {
                let include_directory = path.parent().map(Path::to_owned);
                run_with_timeout("reading the included files", self.timeout, move || {
                    conf::parse(&text, include_directory.as_deref()).map(Catalog::from)
                })
            }
            Content::Foreign(input) => return command::send_request(&CommandRequest::ReadCatalog(input)),
        };
        catalog.with_context(|| path.display().to_string())
    }

    fn parse_catalog(&self, text: &str) -> Result<Catalog> {
        if conf::is_slurm_format(text) {
            return conf::parse(text, None).map(Catalog::from);
        }
        command::send_request(&CommandRequest::ReadCatalog(Input::Bytes(text.into())))
    }

    fn read_traffic(&self, path: &Path) -> Result<Traffic> {
        match self.read_input(path, market::is_matrix_market)? {
            Content::Native(text) => market::parse(&text).with_context(|| path.display().to_string()),
            Content::Foreign(input) => command::send_request(&CommandRequest::ReadTraffic(input)),
        }
    }
}
