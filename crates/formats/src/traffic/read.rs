//! Tells the formats of traffic apart.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use topo_order_core::text;
use topo_order_core::traffic::{Traffic, market};

use super::cell::{is_data_row, parse_rank};
use super::{list, matrix, monitoring};
use crate::table::{Row, Separator, Table};

/// A matrix of three columns has no more rows, even with a header.
const MAX_AMBIGUOUS_ROW_COUNT: usize = 4;

const FORMATS: &str =
    "Matrix Market, a square table, a list of source,target,bytes, and Open MPI's monitoring files";

/// Reads a file, or the set of Open MPI's files that `path` is the prefix, the directory or one of.
pub fn read_traffic(path: &Path) -> Result<Traffic> {
    let describe_path = || path.display().to_string();
    match monitoring::files(path).with_context(describe_path)?.as_slice() {
        [] => parse_traffic(&text::read(path)?).with_context(describe_path),
        files => monitoring::read(files)?.finish().with_context(describe_path),
    }
}

/// The format is recognised by the content.
pub fn parse_traffic(text: &str) -> Result<Traffic> {
    if market::is_matrix_market(text) {
        market::parse(text)
    } else if monitoring::recognises(text) {
        monitoring::parse(text)
    } else {
        parse_table(&Table::new(text)).map_err(|error| anyhow!("{error:#}; the formats are {FORMATS}"))
    }
}

/// A table is a list if its header says so, or if it has three columns and is no matrix.
fn parse_table(table: &Table) -> Result<Traffic> {
    let data_rows = table.read_all_rows().filter_ok(|row| !row.is_comment && is_data_row(row));
    let first_rows: Vec<Row> = data_rows.take(MAX_AMBIGUOUS_ROW_COUNT + 1).try_collect()?;
    let first_row = first_rows.first().context("no rows of numbers")?;
    if let Some(header) = list::find_header(table, first_row)? {
        return list::parse(table, Some(&header), first_row);
    }
    let first_column = first_row.first_column();
    let has_three_cells = |row: &Row| (row.first_column(), row.width()) == (first_column, first_column + 3);
    let is_header = |row: &Row| !row.is_comment && !is_data_row(row) && row.width() == first_column + 3;
    let header = table.find_header(is_header, is_data_row)?;
    // A long list stays one if a cell is empty, so that the error names the cell.
    let is_long_list = header.is_none()
        && first_rows.len() > MAX_AMBIGUOUS_ROW_COUNT
        && first_rows.iter().all(|row| row.cell_count() == first_column + 3);
    let may_be_list = (is_long_list || first_rows.iter().chain(&header).all(has_three_cells))
        && parse_rank(first_row.cell(first_column + 1)).is_some();
    if !may_be_list {
        return Ok(matrix::parse(table, first_row)?.traffic);
    }
    if first_rows.len() <= MAX_AMBIGUOUS_ROW_COUNT {
        match matrix::parse(table, first_row) {
            Ok(matrix) if matrix.has_labels || !matrix.has_diagonal => return Ok(matrix.traffic),
            Ok(_) if first_rows.len() >= 3 => bail!(
                "these rows of three numbers may be a matrix or a list; \
                 label the matrix's rows and columns, or put source,target,bytes above the list"
            ),
            _ => {}
        }
    }
    if let Some(header) = header.filter(|row| table.separator != Separator::Spaces || !row.is_title()) {
        bail!(
            "line {}: unknown columns {}; name them source, target and bytes",
            header.line_number,
            header.quote()
        );
    }
    list::parse(table, None, first_row)
}
