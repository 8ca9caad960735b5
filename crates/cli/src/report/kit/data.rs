//! Reports for programs and spreadsheets.

use std::io::{self, Write};

use serde::Serialize;

pub(crate) fn write_json(document: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    writeln!(out)
}

/// The records' fields are the columns. Their text must have been through [`keep_as_text`].
pub(crate) fn write_csv(records: impl IntoIterator<Item: Serialize>, out: &mut dyn Write) -> io::Result<()> {
    // The csv crate's errors would hide a closed pipe from the caller.
    let mut csv = csv::Writer::from_writer(Vec::new());
    records.into_iter().try_for_each(|record| csv.serialize(record))?;
    out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
}

/// Puts an apostrophe before what a spreadsheet could take for a formula, a number or a date.
pub(crate) fn keep_as_text(cell: &mut String) {
    let is_plain = cell.is_empty()
        || cell.starts_with(|c: char| c.is_alphabetic() || c == '/')
        || cell.starts_with(|c: char| c == '.' || c.is_ascii_digit())
            && (cell.contains('_') || cell.contains("./"));
    if !is_plain {
        cell.insert(0, '\'');
    }
}

/// To six decimals, which leaves out the noise of floating point.
pub(crate) fn rounded(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}
