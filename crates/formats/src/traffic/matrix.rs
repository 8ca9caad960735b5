//! A square table: a row for each sender and a column for each receiver, with or without labels.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::traffic::{Amounts, Traffic};

use super::cell::{is_data_row, is_word, parse_rank, read_amount};
use super::labels::{get_prefix, have_different_origins, is_sequence, resolve_ranks};
use super::shape::{RowShape, is_lower_triangle, place_rows};
use crate::table::{Row, Table, has_digit, is_numbered_name, is_total_label};

pub(crate) struct Matrix {
    pub(crate) traffic: Traffic,
    /// Whether a rank sends to itself.
    pub(crate) has_diagonal: bool,
    /// Whether labels rule out that the table is a list.
    pub(crate) has_labels: bool,
}

/// Reads the table twice, first for its shape, so that only the amounts above 0 take memory.
pub(crate) fn parse(table: &Table, first_row: &Row) -> Result<Matrix> {
    let (mut header, mut rows) = read_shapes(table, first_row)?;
    let filled_rows = |rows: &[RowShape]| rows.iter().filter(|row| row.width > 0).count();
    if header.is_none() && has_numeric_header(first_row, &rows) {
        rows.retain(|row| row.line_number > first_row.line_number);
        header = Some(first_row.clone());
    }
    let max_width = rows.iter().map(|row| row.width).max().unwrap_or(0);
    let margin = if is_word(first_row.cell(first_row.first_column())) { first_row.first_column() } else { 0 };
    let has_row_labels = has_row_labels(header.as_ref(), &rows, max_width);
    ensure!(
        header.is_some()
            || !has_row_labels
            || is_word(first_row.cell(margin))
            || !is_lower_triangle(rows.iter().filter(|row| row.width > 0)),
        "{}: column 1 may hold labels or a lower triangle's amounts; add a header row with the ranks",
        first_row.describe_line()
    );
    let start = margin + usize::from(has_row_labels);

    // A header above labelled rows has a corner, unless spaces separate the cells.
    let header_start = header.as_ref().map_or(0, |row| if row.width() < max_width { margin } else { start });
    let header_cells = header.iter().flat_map(|row| row.cells().take(row.width()).skip(header_start));
    let mut column_labels = header_cells.collect_vec();
    let has_total_column = column_labels.pop_if(|label| is_total(label)).is_some();
    let end = if has_total_column { start + column_labels.len() } else { usize::MAX };
    if has_row_labels {
        rows.retain(|row| row.width > 0 && !is_total(&row.first_cell));
    }
    ensure!(filled_rows(&rows) > 0, "no rows of numbers");
    let row_labels = rows.iter().filter(|_| has_row_labels).map(|row| row.first_cell.clone()).collect_vec();
    rows.iter_mut().for_each(|row| row.restrict_columns(start, end));

    let has_labels =
        header.as_ref().is_some_and(|row| row.filled_cells().all(has_digit) && is_word(row.cell(0)))
            || row_labels.iter().any(|label| is_word(label));
    let mut row_labels = row_labels.iter().map(String::as_str).collect_vec();
    let counts_lines = drop_line_numbers(&mut row_labels, &mut column_labels)?;
    let [row_ranks, column_ranks] = resolve_ranks(&row_labels, &column_labels)?;
    let (placements, column_ranks) = place_rows(&rows, row_ranks, column_ranks)?;

    let (mut amounts, mut has_diagonal) = (Amounts::new(), false);
    let rank_count = placements.iter().map(|row| row.rank).chain(column_ranks.iter().copied()).max();
    let mut placements = placements.into_iter().peekable();
    for row in table.read_all_rows() {
        let row = row?;
        let Some(placement) = placements.next_if(|next| next.line_number == row.line_number) else {
            continue;
        };
        for (column, &target) in (start..row.width().min(end)).zip(&column_ranks[placement.first_column..]) {
            if !matches!(row.cell(column), "" | "-" | "0") {
                let amount = read_amount(&row, column, &table.separator)
                    .and_then(|amount| amounts.add(placement.rank, target, amount).map(|()| amount));
                has_diagonal |=
                    amount.with_context(|| row.describe_line())? > 0.0 && placement.rank == target;
            }
        }
    }
    ensure!(!(counts_lines && has_diagonal), DIFFERENT_ORIGINS);
    let traffic = amounts.finish(rank_count.map_or(0, |last| last.saturating_add(1)))?;
    Ok(Matrix { traffic, has_diagonal, has_labels })
}

const DIFFERENT_ORIGINS: &str =
    "the rows and the columns are numbered one from 0 and one from 1; give both the same labels";

/// pandas labels its margins `All`.
fn is_total(label: &str) -> bool {
    is_total_label(label) || label == "All"
}

/// Returns the last row of words above the amounts, and the rows below it.
fn read_shapes(table: &Table, first_row: &Row) -> Result<(Option<Row>, Vec<RowShape>)> {
    let (mut header, mut rows): (Option<Row>, Vec<RowShape>) = (None, Vec::new());
    let (amounts, mut flow_count) = (Amounts::new(), 0);
    for row in table.read_all_rows() {
        let row = row?;
        // Up to three cells of a row are no flows: its label, its diagonal and its total.
        flow_count +=
            row.cells().filter(|cell| matches!(cell.as_bytes(), [b'1'..=b'9', ..])).count().saturating_sub(3);
        amounts.check_flow_count(flow_count)?;
        let is_label = |label: &str| {
            is_numbered_name(label) || header.iter().flat_map(Row::filled_cells).contains(&label)
        };
        let is_silent = row
            .filled_cells()
            .filter(|&cell| cell != "-")
            .at_most_one()
            .is_ok_and(|cell| cell.is_none_or(is_label));
        if row.is_comment {
            continue;
        } else if is_silent || is_data_row(&row) {
            rows.push(RowShape::new(&row));
        } else if row.line_number < first_row.line_number {
            let is_prose = row.is_title()
                && !row.filled_cells().skip(1).all(has_digit)
                && row.width() != first_row.width();
            let is_header =
                row.filled_cells().count() > 1 && row.width() + 1 >= first_row.width() && !is_prose;
            header = is_header.then_some(row);
            rows.clear();
        } else if !row.is_title() {
            rows.push(RowShape::new(&row));
        }
    }
    Ok((header, rows))
}

/// The first row is a header if it has a word for a corner, or if it counts the columns and the
/// shape leaves room for it.
fn has_numeric_header(first_row: &Row, rows: &[RowShape]) -> bool {
    let mut rows_below = rows.iter().filter(|row| row.line_number > first_row.line_number && row.width > 0);
    let corner = first_row.cell(0);
    let has_corner = corner.is_empty() || is_word(corner);
    let labels = first_row.cells().take(first_row.width()).skip(has_corner.into());
    let Some(labels) = parse_integers(labels).filter(|labels| labels.iter().all_unique()) else {
        return false;
    };
    let side = parse_integers(rows_below.clone().map(|row| row.first_cell.as_str()));
    if is_word(corner) {
        let has_own_prefix = |row: &RowShape| get_prefix(&row.first_cell) != get_prefix(corner);
        return side.is_some()
            || !has_digit(corner) && rows_below.all(|row| has_digit(&row.first_cell) && has_own_prefix(row));
    }
    let has_side =
        side.is_some_and(|side| is_sequence(&side)) || rows_below.clone().all(|row| is_word(&row.first_cell));
    is_sequence(&labels) && rows_below.count() == labels.len() && (!has_corner || has_side)
}

/// Words in the first column are labels. Numbers are if the header or the shape leaves room for them.
fn has_row_labels(header: Option<&Row>, rows: &[RowShape], max_width: usize) -> bool {
    let first_cells = || rows.iter().filter(|row| row.width > 0).map(|row| row.first_cell.as_str());
    if first_cells().all(is_word) {
        return true;
    }
    let Some(numbers) = parse_integers(first_cells().filter(|cell| !is_total(cell))) else { return false };
    let has_corner =
        header.is_some_and(|row| !has_digit(row.cell(0)) && row.filled_cells().skip(1).all(has_digit));
    let width = max_width.max(header.map_or(0, Row::width));
    numbers.iter().all_unique() && (has_corner || is_sequence(&numbers) && width == numbers.len() + 1)
}

fn parse_integers<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Vec<usize>> {
    cells
        .map(|cell| parse_rank(cell).filter(|(prefix, _)| prefix.is_empty()).map(|(_, number)| number))
        .collect()
}

/// R and pandas number the lines by themselves. Beside named labels from another origin, such numbers
/// are dropped. Labels with one prefix mean what they say, as in a triangle without its empty row.
fn drop_line_numbers<'a>(rows: &mut Vec<&'a str>, columns: &mut Vec<&'a str>) -> Result<bool> {
    let are_line_numbers = |labels: &[&str]| {
        parse_integers(labels.iter().copied())
            .is_some_and(|numbers| numbers.is_sorted() && is_sequence(&numbers))
    };
    if !rows.is_empty() && are_line_numbers(rows) && columns.iter().any(|label| !has_digit(label)) {
        rows.clear();
    }
    if !have_different_origins(rows, columns) {
        return Ok(false);
    }
    match (are_line_numbers(rows), are_line_numbers(columns)) {
        (true, false) => rows.clear(),
        (false, true) => columns.clear(),
        (false, false) if get_prefix(rows[0]) == get_prefix(columns[0]) => return Ok(false),
        _ => bail!(DIFFERENT_ORIGINS),
    }
    Ok(true)
}
