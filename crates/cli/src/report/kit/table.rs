//! A table, for a terminal or for a page.

use comfy_table::{CellAlignment, presets};
use itertools::Itertools;

use super::text::{clip, escaped, printable};

/// Spaces between columns.
const GAP: usize = 2;
/// Deeper rows are indented no further in a terminal.
const MOST_INDENTS: usize = 6;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Column {
    title: &'static str,
    is_number: bool,
}

impl Column {
    pub(crate) const fn words(title: &'static str) -> Self {
        Self { title, is_number: false }
    }

    pub(crate) const fn number(title: &'static str) -> Self {
        Self { title, is_number: true }
    }
}

/// How a page sets a row off from the others.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Tone {
    Plain,
    Failed,
    Pending,
}

pub(crate) struct Row {
    cells: Vec<String>,
    /// How far the first cell is indented.
    pub(crate) depth: usize,
    pub(crate) tone: Tone,
}

pub(crate) struct Table {
    columns: Vec<Column>,
    rows: Vec<Row>,
}

impl Table {
    pub(crate) fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// Takes a cell for each column.
    pub(crate) fn push(&mut self, cells: impl IntoIterator<Item = String>) -> &mut Row {
        let index = self.rows.len();
        self.rows.push(Row { cells: cells.into_iter().collect(), depth: 0, tone: Tone::Plain });
        &mut self.rows[index]
    }

    pub(crate) fn text(&self) -> String {
        self.lay_out(self.lines().map(|cells| cells.iter().map(|cell| printable(cell)).collect()))
    }

    /// The widest columns give way until the table fits.
    pub(crate) fn text_within(&self, width: usize) -> String {
        let lines = self.lines().collect_vec();
        let widest = |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max();
        let widths = (0..self.columns.len()).filter_map(widest).collect_vec();
        let fits =
            |&most: &usize| widths.iter().map(|&own| own.min(most) + GAP).sum::<usize>() <= width + GAP;
        let most = (0..width).rfind(fits).unwrap_or_default();
        self.lay_out(lines.iter().map(|cells| cells.iter().map(|cell| clip(cell, most)).collect()))
    }

    /// The titles, and then the rows with their indents.
    fn lines(&self) -> impl Iterator<Item = Vec<String>> {
        let titles = self.columns.iter().map(|column| column.title.to_owned()).collect();
        [titles].into_iter().chain(self.rows.iter().map(|row| {
            let mut cells = row.cells.clone();
            cells[0].insert_str(0, &"  ".repeat(row.depth.min(MOST_INDENTS)));
            cells
        }))
    }

    fn lay_out(&self, lines: impl Iterator<Item = Vec<String>>) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).add_rows(lines);
        for (drawn, column) in table.column_iter_mut().zip(&self.columns) {
            drawn.set_padding((0, GAP as u16));
            drawn.set_cell_alignment(if column.is_number {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        table.trim_fmt() + "\n"
    }

    pub(super) fn html(&self) -> String {
        let cell = |tag: &str, column: &Column, text: &str| {
            let class = if column.is_number { r#" class="number""# } else { "" };
            // A list may break after any comma.
            format!("<{tag}{class}>{}</{tag}>", escaped(text).replace(',', ",<wbr/>"))
        };
        let titles = self.columns.iter().map(|column| cell("th", column, column.title)).join("");
        let mut rows = self.rows.iter().map(|row| {
            let tone = match row.tone {
                Tone::Plain => "",
                Tone::Failed => r#" class="failed""#,
                Tone::Pending => r#" class="pending""#,
            };
            let mut cells =
                self.columns.iter().zip(&row.cells).map(|(column, text)| cell("td", column, text));
            format!(r#"<tr{tone} style="--depth:{}">{}</tr>"#, row.depth, cells.join(""))
        });
        format!("<div class=\"wide\"><table>\n<tr>{titles}</tr>\n{}\n</table></div>", rows.join("\n"))
    }
}
