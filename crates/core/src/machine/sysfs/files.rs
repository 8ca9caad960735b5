//! The kernel's small files. Which of them exist depends on its version and its drivers.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use crate::machine::set::CpuSet;
use crate::sorting::OrderedByKey;

/// Empty if the file is missing.
pub(crate) fn read_text(path: impl AsRef<Path>) -> String {
    let mut text = String::with_capacity(128);
    // `take` saves asking for the size, which these files do not know.
    _ = File::open(path).and_then(|file| file.take(1 << 20).read_to_string(&mut text));
    text.truncate(text.trim_end().len());
    text
}

pub(crate) fn read_cpu_set(path: impl AsRef<Path>) -> Result<CpuSet> {
    read_text(&path).parse().with_context(|| path.as_ref().display().to_string())
}

/// The names in a directory, with `card9` before `card10`.
pub(crate) fn list_directory(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.ordered_by_key(|name| (name.len(), name.clone())).collect()
}
