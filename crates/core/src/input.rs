//! The boundary between this crate and the readers of input formats.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::topology::{Catalog, conf};
use crate::traffic::{Traffic, market};

/// Reads the topology and traffic files that users name.
pub trait InputReader {
    fn read_catalog(&self, path: &Path) -> Result<Catalog>;

    /// Opens no file, and so refuses an `Include`.
    fn parse_catalog(&self, text: &str) -> Result<Catalog>;

    fn read_traffic(&self, path: &Path) -> Result<Traffic>;
}

/// Reads Slurm's text formats and Matrix Market only, in UTF-8.
pub struct CoreFormats;

impl InputReader for CoreFormats {
    fn read_catalog(&self, path: &Path) -> Result<Catalog> {
        conf::parse(&read_text(path)?, path.parent())
            .map(Catalog::from)
            .with_context(|| path.display().to_string())
    }

    fn parse_catalog(&self, text: &str) -> Result<Catalog> {
        conf::parse(text, None).map(Catalog::from)
    }

    fn read_traffic(&self, path: &Path) -> Result<Traffic> {
        market::parse(&read_text(path)?).with_context(|| path.display().to_string())
    }
}

fn read_text(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| path.display().to_string())
}
