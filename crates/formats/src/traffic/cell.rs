//! The ranks and amounts in the cells of a traffic table.

use anyhow::{Context, Result, ensure};
use topo_order_core::text::quoted;
use topo_order_core::traffic::parse_amount;

use crate::table::{Row, Separator, find_error_value, has_digit, is_missing_value};

/// The first cells of a row show whether it is data.
const MAX_SAMPLE_CELLS: usize = 16;

pub(crate) fn read_amount(row: &Row, column: usize, separator: &Separator) -> Result<f64> {
    let cell = row.cell(column);
    let amount =
        if *separator == Separator::Csv(b';') { parse_localized_amount(cell) } else { parse_amount(cell) };
    amount.with_context(|| format!("column {}", column + 1))
}

/// Spreadsheets separate by semicolons where the comma marks decimals and the point marks thousands.
fn parse_localized_amount(cell: &str) -> Result<f64> {
    let is_ambiguous = cell.split_once(['.', ',']).is_some_and(|(whole, fraction)| {
        fraction.len() == 3 && fraction.parse::<u16>().is_ok() && matches!(whole.parse(), Ok(1..=999))
    });
    ensure!(!is_ambiguous, "{} may have decimals or thousands; separate the cells by commas", quoted(cell));
    parse_amount(&cell.replace(',', "."))
}

/// Splits `3`, `3.0` or `rank3` into its prefix and its number.
pub(crate) fn parse_rank(cell: &str) -> Option<(&str, usize)> {
    let number =
        cell.trim_start_matches(|character: char| character.is_alphabetic() || "_ ".contains(character));
    let rank = number.parse().ok().or_else(|| {
        let rank: f64 = number.parse().ok()?;
        (rank >= 0.0 && rank.fract() == 0.0).then_some(rank as usize)
    })?;
    Some((&cell[..cell.len() - number.len()], rank))
}

/// Whether `cell` starts with a letter, as a label or a title does. `NaN` and `inf` are invalid amounts.
pub(crate) fn is_word(cell: &str) -> bool {
    find_error_value(cell.as_bytes()).is_none()
        && cell.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_alphabetic)
        && !is_missing_value(cell)
        && cell.parse::<f64>().is_err()
}

/// Whether a row has amounts, even with a typo among them. Titles and headers have mostly words.
pub(crate) fn is_data_row(row: &Row) -> bool {
    let is_number =
        |cell: &&str| !is_word(cell) && !cell.contains(' ') && (has_digit(cell) || cell.starts_with('#'));
    let cells = row.filled_cells().take(MAX_SAMPLE_CELLS);
    let number_count = cells.clone().filter(is_number).count();
    let word_count = cells.clone().filter(|cell| !has_digit(cell) && is_word(cell)).count();
    let is_date = |cell: &str| cell.matches(['-', '/', ':']).count() > 1;
    number_count > 0 && number_count >= word_count && !cells.into_iter().any(is_date)
}
