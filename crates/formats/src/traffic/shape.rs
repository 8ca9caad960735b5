//! Fits the rows of a matrix into a square, when some are short, empty or left out.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::text::quoted;

use super::cell::is_word;
use crate::table::Row;

/// What the first pass keeps of a row. Columns count from the first amount.
pub(crate) struct RowShape {
    pub(crate) line_number: usize,
    pub(crate) first_cell: String,
    cell_count: usize,
    pub(crate) width: usize,
    /// The columns from the first amount that is not 0 to the last.
    nonzero_columns: Option<(usize, usize)>,
}

/// Where the cells of one line go: its rank, and the column of its first amount.
pub(crate) struct Placement {
    pub(crate) line_number: usize,
    pub(crate) rank: usize,
    pub(crate) first_column: usize,
}

/// Returns the placement of each row, and the rank of each column. Labels on one side serve for both.
pub(crate) fn place_rows(
    rows: &[RowShape],
    row_ranks: Vec<usize>,
    column_ranks: Vec<usize>,
) -> Result<(Vec<Placement>, Vec<usize>)> {
    let has_row_labels = !row_ranks.is_empty();
    let filled_rows = rows.iter().filter(|row| has_row_labels || row.width > 0).collect_vec();
    let (mut placements, size) = match place_ragged_triangle(&filled_rows) {
        Some(triangle) => triangle,
        None if has_row_labels && !column_ranks.is_empty() => {
            check_row_lengths(&filled_rows, column_ranks.len())?;
            (place_in_order(&filled_rows, 0), column_ranks.len())
        }
        None => place_square(rows, &filled_rows)?,
    };
    let uses_row_labels = has_row_labels && (!column_ranks.is_empty() || row_ranks.len() == size);
    let ranks = if !column_ranks.is_empty() {
        column_ranks
    } else if row_ranks.len() == size || !row_ranks.is_sorted() {
        row_ranks.clone()
    } else {
        (0..size).collect()
    };
    ensure!(ranks.len() == size, "the matrix has {} labels for {size} ranks", ranks.len());
    for (index, placement) in placements.iter_mut().enumerate() {
        placement.rank = if uses_row_labels { row_ranks[index] } else { ranks[placement.rank] };
    }
    Ok((placements, ranks))
}

fn place_in_order(rows: &[&RowShape], first_rank: usize) -> Vec<Placement> {
    let place =
        |(row, rank): (&&RowShape, usize)| Placement { line_number: row.line_number, rank, first_column: 0 };
    rows.iter().zip(first_rank..).map(place).collect()
}

/// A triangle whose rows leave out their empty cells. Zeros along its edge are the diagonal.
fn place_ragged_triangle(rows: &[&RowShape]) -> Option<(Vec<Placement>, usize)> {
    let lengths = rows.iter().map(|row| row.cell_count).collect_vec();
    let &[first, .., last] = &lengths[..] else { return None };
    if last <= 2 && lengths.iter().copied().eq((last..=first).rev()) {
        let has_diagonal = rows.iter().all(|row| row.nonzero_columns.is_none_or(|(first, _)| first > 0));
        let size = rows.len().max(first + usize::from(!has_diagonal));
        let mut placements = place_in_order(rows, 0);
        placements
            .iter_mut()
            .zip(rows)
            .for_each(|(placement, row)| placement.first_column = size - row.cell_count);
        return Some((placements, size));
    }
    (first <= 1 && lengths.iter().copied().eq(first..=last)).then_some(())?;
    let has_diagonal =
        rows.iter().all(|row| row.nonzero_columns.is_none_or(|(_, last)| last + 1 < row.cell_count));
    let size = last + usize::from(!has_diagonal);
    Some((place_in_order(rows, size.checked_sub(rows.len())?), size))
}

/// A row of empty cells is a silent rank's if that makes the rows as many as the columns. A triangle
/// may lack its empty row.
fn place_square(rows: &[RowShape], filled_rows: &[&RowShape]) -> Result<(Vec<Placement>, usize)> {
    let size = filled_rows.len();
    let fits = |size| check_row_lengths(filled_rows, size).is_ok();
    let is_lower = is_lower_triangle(filled_rows.iter().copied());
    let is_upper =
        (0..).zip(filled_rows).all(|(index, row)| row.nonzero_columns.is_none_or(|(first, _)| first > index));
    if rows.len() > size && fits(rows.len()) && !fits(rows.len() + 1) && (!fits(size) || is_lower) {
        Ok((place_in_order(&rows.iter().collect_vec(), 0), rows.len()))
    } else if fits(size + 1) && !fits(size) && is_upper {
        Ok((place_in_order(filled_rows, 0), size + 1))
    } else if fits(size + 1) && is_lower && !fits(size + 2) {
        Ok((place_in_order(filled_rows, 1), size + 1))
    } else {
        check_row_lengths(filled_rows, size)?;
        let last_line = filled_rows.last().map_or(0, |row| row.line_number);
        if let Some(row) = rows.iter().find(|row| row.width == 0 && row.line_number < last_line)
            && fits(rows.len())
        {
            bail!(
                "line {}: an empty row may be a silent rank or a gap; write zeros, or remove it",
                row.line_number
            );
        }
        Ok((place_in_order(filled_rows, 0), size))
    }
}

/// Whether all amounts to the right of the diagonal are 0.
pub(crate) fn is_lower_triangle<'a>(rows: impl Iterator<Item = &'a RowShape>) -> bool {
    rows.enumerate().all(|(index, row)| row.nonzero_columns.is_none_or(|(_, last)| last <= index))
}

fn check_row_lengths(rows: &[&RowShape], column_count: usize) -> Result<()> {
    let is_misfit =
        |row: &&&RowShape| row.cell_count > 0 && !(row.width..=row.cell_count).contains(&column_count);
    let Some(row) = rows.iter().find(is_misfit) else { return Ok(()) };
    bail!(
        "line {}: the matrix must be square, and has {} rows and {} columns, in the row that starts with {}",
        row.line_number,
        rows.len(),
        row.cell_count,
        quoted(&row.first_cell)
    )
}

impl RowShape {
    pub(crate) fn new(row: &Row) -> Self {
        let first_cell =
            Some(row.cell(row.first_column())).filter(|cell| is_word(cell)).unwrap_or(row.cell(0));
        let (first, last) =
            (row.cells().position(is_nonzero), (0..row.cell_count()).rfind(|&at| is_nonzero(row.cell(at))));
        Self {
            line_number: row.line_number,
            first_cell: first_cell.to_owned(),
            cell_count: row.cell_count(),
            width: if row.filled_cells().all(|cell| cell == "-") { 0 } else { row.width() },
            nonzero_columns: first.zip(last),
        }
    }

    /// Keeps the columns from `start` up to `end`, and counts them from 0.
    pub(crate) fn restrict_columns(&mut self, start: usize, end: usize) {
        let shift = |column: usize| column.min(end).saturating_sub(start);
        (self.cell_count, self.width) = (shift(self.cell_count), shift(self.width));
        self.nonzero_columns = self.nonzero_columns.map(|(first, last)| (shift(first), shift(last)));
    }
}

fn is_nonzero(cell: &str) -> bool {
    cell.replace(',', ".").parse::<f64>().is_ok_and(|amount| amount != 0.0)
}
