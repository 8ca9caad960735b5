//! Writing bash in which the user's text stays text.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

pub fn quote(text: impl AsRef<OsStr>) -> io::Result<Vec<u8>> {
    Ok(shlex::bytes::try_quote(text.as_ref().as_bytes()).map_err(io::Error::other)?.into_owned())
}

/// Writes a line that has `text` as one word.
pub fn write_line(before: &str, text: impl AsRef<OsStr>, after: &str, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&[before.as_bytes(), &quote(text)?, after.as_bytes(), b"\n"].concat())
}

/// Sets `variable` to the path of a file that `fill` writes. No line of ours could end it early.
pub fn write_file(
    variable: &str,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "keep {variable} <<'END OF FILE'")?;
    fill(out)?;
    writeln!(out, "END OF FILE")
}
