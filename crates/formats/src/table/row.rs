//! One row of a table.

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::limits;
use topo_order_core::text::{check_decoded, quoted};

use super::cell::{find_error_value, get_host_priority, has_digit, is_missing_value, normalize_name};
use super::{Reader, Separator};

#[derive(Clone, Default)]
pub(crate) struct Row {
    pub(crate) line_number: usize,
    pub(crate) is_comment: bool,
    is_split_at_spaces: bool,
    /// The cells with their separators, so that neighbours can be read as one.
    text: String,
    cells: Vec<Range<usize>>,
}

impl Row {
    pub(super) fn new(line_number: usize, byte_count: usize, is_split_at_spaces: bool) -> Self {
        let (text, cells) = (String::with_capacity(byte_count), Vec::with_capacity(8));
        Self { line_number, is_comment: false, is_split_at_spaces, text, cells }
    }

    /// Splits a single `line`.
    pub(crate) fn parse(line: &str, separator: Separator) -> Result<Self> {
        let mut reader = Reader::new(line.as_bytes(), separator);
        if reader.read_line()? { reader.split_line() } else { Ok(Self::default()) }
    }

    pub(super) fn push_cell(&mut self, cell: &str, separator: &str) -> Result<()> {
        ensure!(self.cells.len() < limits::HOSTS, "more than the limit of {} cells in a row", limits::HOSTS);
        if !self.cells.is_empty() {
            self.text.push_str(separator);
        }
        let start = self.text.len();
        self.text.push_str(cell.trim().trim_matches('"').trim());
        self.cells.push(start..self.text.len());
        Ok(())
    }

    /// Makes one cell of a hostlist such as `n[1,3]`, which people type without quotes.
    pub(super) fn join_hostlists(&mut self) {
        if !self.text.contains('[') {
            return;
        }
        let mut open_column: Option<usize> = None;
        for range in std::mem::take(&mut self.cells) {
            let cell = &self.text[range.clone()];
            let is_open = cell.rfind('[') > cell.rfind(']');
            match open_column.filter(|_| cell.starts_with(|first: char| first.is_ascii_digit())) {
                Some(column) if cell.contains(']') => {
                    self.cells.truncate(column + 1);
                    self.cells[column].end = range.end;
                    open_column = is_open.then_some(column);
                    continue;
                }
                Some(_) => {}
                None => open_column = is_open.then_some(self.cells.len()),
            }
            self.cells.push(range);
        }
    }

    pub(crate) fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The number of cells up to the last one that is not empty.
    pub(crate) fn width(&self) -> usize {
        self.filled_columns().next_back().map_or(0, |last| last + 1)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.width() == 0
    }

    /// The first column that is not empty. A sheet or a Markdown table can have a margin.
    pub(crate) fn first_column(&self) -> usize {
        self.filled_columns().next().unwrap_or(0)
    }

    pub(crate) fn filled_columns(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.cells.iter().positions(|range| !range.is_empty())
    }

    /// A cell past the end of the row is empty.
    pub(crate) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |range| &self.text[range.clone()])
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells.iter().map(|range| &self.text[range.clone()])
    }

    pub(crate) fn filled_cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells().filter(|cell| !cell.is_empty())
    }

    /// The text of adjacent cells, with the separators between them.
    pub(crate) fn join_cells(&self, columns: RangeInclusive<usize>) -> &str {
        &self.text[self.cells[*columns.start()].start..self.cells[*columns.end()].end]
    }

    /// A cell that names a host or a switch. It is empty for a missing value such as `NULL`.
    pub(crate) fn get_name(&self, column: usize) -> Result<&str> {
        let cell = self.cell(column);
        if is_missing_value(cell) {
            return Ok("");
        } else if let Some(value) = find_error_value(cell.as_bytes()) {
            bail!("{value} in column {} is a spreadsheet's error value, expected a name", column + 1);
        }
        check_decoded(cell)?;
        Ok(if cell.contains('#') { cell.split(" # ").next().unwrap_or(cell).trim_end() } else { cell })
    }

    /// Whether `get_priority` knows the normalized name of any cell.
    pub(crate) fn has_column(&self, get_priority: fn(&str) -> Option<usize>) -> bool {
        self.cells().any(|cell| get_priority(&normalize_name(cell)).is_some())
    }

    /// In a header, the column whose normalized name has the lowest priority value. Two different
    /// names with that value are an error.
    pub(crate) fn find_column<P: Ord>(
        &self,
        get_priority: impl Fn(&str) -> Option<P>,
    ) -> Result<Option<usize>> {
        let matches = self.cells().map(normalize_name).enumerate();
        let matches = matches.filter_map(|(column, name)| Some((get_priority(&name)?, column, name)));
        let best = matches.min_set_by(|one, other| one.0.cmp(&other.0));
        ensure!(
            best.iter().map(|(_, _, name)| name).all_equal(),
            "the columns {} have the same role; rename or remove all but one",
            self.quote_columns(best.iter().map(|&(_, column, _)| column))
        );
        Ok(best.first().map(|&(_, column, _)| column))
    }

    /// Whether this is one cell of prose, such as a footer, or a shell's prompt.
    pub(crate) fn is_caption(&self) -> bool {
        let is_prompt = || self.text.ends_with(['#', '$']) && self.get_first_word().contains('@');
        let is_prose = |cell: &str| cell.contains(' ') && !has_digit(self.get_first_word());
        is_prompt() || self.filled_cells().exactly_one().is_ok_and(is_prose)
    }

    /// Whether this row is a title or a shell's prompt, if it stands above the data.
    pub(crate) fn is_title(&self) -> bool {
        let first_word = self.get_first_word();
        let has_spaces = self.is_split_at_spaces || self.filled_cells().any(|cell| cell.contains(' '));
        let is_sentence = has_spaces && !first_word.starts_with(|first: char| first.is_ascii_lowercase());
        let is_data = has_digit(first_word) || find_error_value(first_word.as_bytes()).is_some();
        first_word.contains('@') || !is_data && (is_sentence || self.filled_cells().count() == 1)
    }

    /// Whether this is a sentence that spaces have split, such as `My cluster nodes`. One that starts
    /// with the name of the hosts' column, such as `Host rack`, is a header all the same.
    pub(crate) fn is_sentence(&self) -> bool {
        self.is_split_at_spaces
            && self.cell(0).starts_with(char::is_uppercase)
            && self.cells().any(|cell| cell.starts_with(char::is_lowercase))
            && get_host_priority(&normalize_name(self.cell(0))).is_none()
    }

    fn get_first_word(&self) -> &str {
        self.cell(self.first_column()).split(' ').next().unwrap_or_default()
    }

    pub(crate) fn describe_line(&self) -> String {
        format!("line {}", self.line_number)
    }

    /// The row as a message shows it.
    pub(crate) fn quote(&self) -> String {
        quoted(&self.text)
    }

    /// The names of some columns of a header, as a message lists them.
    pub(crate) fn quote_columns(&self, columns: impl IntoIterator<Item = usize>) -> String {
        let quote = |column: usize| match self.cell(column) {
            "" => (column + 1).to_string(),
            name => quoted(name),
        };
        columns.into_iter().take(limits::TREE_DEPTH).map(quote).join(", ")
    }
}
