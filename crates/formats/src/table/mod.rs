//! The reader that topology tables, hostfiles, traffic tables and sacct listings share.
//!
//! It splits text into rows and cells. Each caller declares its columns by name, and has one
//! positional form for a table without a header. Values never decide the role of a column.

mod cell;
mod reader;
mod row;
mod separator;

use anyhow::Result;

pub(crate) use cell::{
    find_error_value, find_name, get_host_priority, has_digit, is_missing_value, is_numbered_name, is_rule,
    is_total_label, is_total_row, normalize_name, parse_whole_number,
};
pub(crate) use reader::Reader;
pub(crate) use row::Row;
pub(crate) use separator::Separator;

/// The separator and the header must be evident from this many lines.
const MAX_SAMPLE_LINES: usize = 1000;

/// A table whose whole text is in memory.
pub(crate) struct Table<'a> {
    text: &'a str,
    pub(crate) separator: Separator,
}

impl<'a> Table<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let sample = text.lines().filter(|line| !cell::is_comment(line.as_bytes())).take(MAX_SAMPLE_LINES);
        Self { text, separator: Separator::detect(sample) }
    }

    /// Every row, including comments and rows that have only separators.
    pub(crate) fn read_all_rows(&self) -> impl Iterator<Item = Result<Row>> + use<'a> {
        let mut reader = Reader::new(self.text.as_bytes(), self.separator.clone());
        std::iter::from_fn(move || reader.read_row().transpose())
    }

    /// The header above the first row for which `is_data` holds. A comment can be the header, as NumPy
    /// writes it, and a title can look like one. Both give way to a header that follows.
    pub(crate) fn find_header(
        &self,
        is_header: impl Fn(&Row) -> bool,
        is_data: impl Fn(&Row) -> bool,
    ) -> Result<Option<Row>> {
        let mut header: Option<Row> = None;
        for row in self.read_all_rows().take(MAX_SAMPLE_LINES) {
            let row = row?;
            let has_real_header = header.as_ref().is_some_and(|header| !header.is_comment);
            if row.is_empty() || row.is_comment && has_real_header {
                continue;
            } else if header.as_ref().is_none_or(|last| last.is_comment || last.is_title()) && is_header(&row)
            {
                header = Some(row);
            } else if !row.is_comment && (has_real_header || is_data(&row)) {
                break;
            }
        }
        Ok(header)
    }

    /// The rows below `header`, without comments, empty rows and titles.
    pub(crate) fn read_data_rows(&self, header: Option<&Row>) -> impl Iterator<Item = Result<Row>> + use<'a> {
        let header_line = header.map_or(0, |header| header.line_number);
        let mut is_above_data = header.is_none();
        self.read_all_rows().filter(move |row| {
            let Ok(row) = row else { return true };
            if row.line_number <= header_line || row.is_comment || row.is_empty() || row.is_caption() {
                return false;
            }
            is_above_data &= row.is_title();
            if is_above_data && row.filled_cells().count() > 1 {
                log::warn!("{}: skipped {} as a title", row.describe_line(), row.quote());
            }
            !is_above_data
        })
    }
}

#[cfg(test)]
mod tests;
