//! Reading and writing text files.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::limits;

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<String> {
    // A large file is not worth copying if decoding would change nothing.
    Ok(into_plain(read_bytes(path)?).unwrap_or_else(|bytes| decode(&bytes)))
}

/// The text of `bytes` if [`decode`] would not change them. The plugin reads only such text, and so
/// links no encoding tables.
pub fn into_plain(bytes: Vec<u8>) -> Result<String, Vec<u8>> {
    match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') && (text.contains('\n') || !text.contains('\r')) => {
            Ok(text)
        }
        Ok(text) => Err(text.into_bytes()),
        Err(error) => Err(error.into_bytes()),
    }
}

/// Decodes UTF-8, or the encoding that a byte order mark names. Lines that end in CR alone, as
/// in a spreadsheet's export for the Mac, get LF.
pub fn decode(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") }
}

/// Refuses a name in which [`decode`] replaced bytes, since different names would then be equal.
pub fn check_decoded(name: &str) -> Result<()> {
    ensure!(
        name.is_ascii() || !name.contains(char::REPLACEMENT_CHARACTER),
        "the name {} has bytes that are not UTF-8; save the file as UTF-8",
        quoted(name)
    );
    Ok(())
}

/// Reads a file, or standard input for `-`, without decoding it.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_within_limit(path).with_context(|| path.display().to_string())
}

fn read_within_limit(path: &Path) -> Result<Vec<u8>> {
    let check = |size: u64| {
        let limit = limits::FILE_BYTES;
        ensure!(size <= limit, "larger than the limit of {} GiB", limit >> 30);
        Ok(size as usize)
    };
    let (source, size): (Box<dyn Read>, u64) = if path == Path::new("-") {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    let mut bytes = Vec::with_capacity(check(size)?);
    check(source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(bytes)
}

/// Writes a file whole or not at all.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let replace = || -> io::Result<()> {
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))?;
        let mut out = BufWriter::with_capacity(1 << 16, draft.as_file_mut());
        fill(&mut out)?;
        out.into_inner()?;
        draft.persist(path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Users' text as a message shows it: quoted, escaped, and short enough for one line.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
