//! Splits a stream into lines, and lines into cells.

use std::borrow::Cow;
use std::io::BufRead;

use anyhow::{Context, Result, bail, ensure};
use csv_core::ReadFieldResult;
use topo_order_core::limits;

use super::cell::{is_comment, is_rule, is_total_row};
use super::{Row, Separator};

pub(crate) struct Reader<R> {
    input: R,
    separator: Separator,
    csv_parser: csv_core::Reader,
    /// The current line with one `\n` at its end. A quoted cell can add further lines.
    line: Vec<u8>,
    line_number: usize,
    field_buffer: Vec<u8>,
}

impl<R: BufRead> Reader<R> {
    pub(crate) fn new(input: R, separator: Separator) -> Self {
        let csv_parser = create_csv_parser(&separator);
        Self { input, separator, csv_parser, line: Vec::new(), line_number: 0, field_buffer: Vec::new() }
    }

    pub(crate) fn set_separator(&mut self, separator: Separator) {
        (self.csv_parser, self.separator) = (create_csv_parser(&separator), separator);
    }

    pub(crate) fn input_mut(&mut self) -> &mut R {
        &mut self.input
    }

    pub(crate) fn line_number(&self) -> usize {
        self.line_number
    }

    pub(crate) fn line(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.line[..self.line.len() - 1])
    }

    /// Returns the next row. Blank lines, horizontal rules and rows of totals are skipped.
    pub(crate) fn read_row(&mut self) -> Result<Option<Row>> {
        while self.read_line()? {
            if is_rule(&self.line) || self.line.iter().all(|byte| b" \n".contains(byte)) {
                continue;
            }
            let line_number = self.line_number;
            let row = if is_comment(&self.line) { self.split_comment() } else { self.split_line() };
            let row = row.with_context(|| format!("line {line_number}"))?;
            if !is_total_row(row.filled_cells()) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// Advances to the next line, and returns false at the end of the input.
    pub(crate) fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.append_line()
    }

    /// Splits the current line, which must not be empty.
    pub(crate) fn split_line(&mut self) -> Result<Row> {
        let mut row = Row::new(self.line_number, self.line.len(), self.separator == Separator::Spaces);
        let line = &self.line[..self.line.len() - 1];
        match &self.separator {
            &Separator::Csv(byte) => self.split_csv(byte, &mut row)?,
            Separator::Literal(delimiter) => {
                self.line().split(delimiter).try_for_each(|cell| row.push_cell(cell, delimiter))?;
            }
            Separator::Spaces => {
                let line = self.line();
                let is_data = |word: &&str| !(word.starts_with('#') && is_comment(word.as_bytes()));
                line.split_whitespace().take_while(is_data).try_for_each(|cell| row.push_cell(cell, " "))?;
            }
            Separator::Aligned(widths) => {
                let mut rest = line;
                for &width in widths {
                    // A long number or time pushes the rest of its line to the right.
                    let overflow = rest.iter().skip(width).take_while(|&&byte| byte != b' ').count();
                    let (cell, tail) = rest.split_at(rest.len().min(width + overflow));
                    row.push_cell(&String::from_utf8_lossy(cell), " ")?;
                    rest = tail.get(1..).unwrap_or_default();
                }
            }
        }
        row.join_hostlists();
        Ok(row)
    }

    fn split_csv(&mut self, separator: u8, row: &mut Row) -> Result<()> {
        let separator = char::from(separator).to_string();
        let (mut consumed, mut length) = (0, 0);
        loop {
            self.field_buffer.resize(self.line.len(), 0);
            let (result, read_count, written_count) =
                self.csv_parser.read_field(&self.line[consumed..], &mut self.field_buffer[length..]);
            (consumed, length) = (consumed + read_count, length + written_count);
            if let ReadFieldResult::Field { record_end } = result {
                row.push_cell(&String::from_utf8_lossy(&self.field_buffer[..length]), &separator)?;
                length = 0;
                if record_end {
                    return Ok(());
                }
            } else if !self.append_line()? {
                bail!("a quoted cell has no closing quote");
            }
        }
    }

    /// A comment can be a header with a separator of its own. Its quotes need not be balanced.
    fn split_comment(&self) -> Result<Row> {
        let text = self.line().trim_start_matches([' ', '#', '%']).replace('"', "");
        let mut row = Row::parse(&text, Separator::detect([text.as_str()]))?;
        (row.line_number, row.is_comment) = (self.line_number, true);
        Ok(row)
    }

    /// A line ends in LF, CRLF or CR.
    fn append_line(&mut self) -> Result<bool> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(false);
        }
        self.line_number += 1;
        let terminator = loop {
            let buffer = self.input.fill_buf()?;
            let length = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
            ensure!(
                self.line.len() + length <= limits::HOSTLIST_BYTES,
                "line {} is longer than the limit of {} MiB",
                self.line_number,
                limits::HOSTLIST_BYTES >> 20
            );
            self.line.extend_from_slice(&buffer[..length]);
            let terminator = buffer.get(length).copied();
            self.input.consume(length + usize::from(terminator.is_some()));
            if terminator.is_some() || length == 0 {
                break terminator;
            }
        };
        if terminator == Some(b'\r') && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        self.line.push(b'\n');
        Ok(true)
    }
}

fn create_csv_parser(separator: &Separator) -> csv_core::Reader {
    match *separator {
        Separator::Csv(byte) => csv_core::ReaderBuilder::new().delimiter(byte).build(),
        _ => csv_core::Reader::default(),
    }
}
