//! A list with a row for each flow: its source, its target and its amount.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::text::quoted;
use topo_order_core::traffic::{Amounts, Traffic};

use super::cell::{is_data_row, parse_rank, read_amount};
use crate::table::{Row, Table, find_name, is_total_label, normalize_name};

// Each list is by descending priority. The empty name is that of a plain `rank`, as beside `peer` or `src`.
const SOURCE_NAMES: [&str; 8] = ["source", "src", "sender", "from", "origin", "row", "i", ""];
const TARGET_NAMES: [&str; 13] = [
    "target",
    "dst",
    "dest",
    "destination",
    "tgt",
    "receiver",
    "recipient",
    "to",
    "peer",
    "col",
    "column",
    "j",
    "",
];
const AMOUNT_NAMES: [&str; 9] =
    ["bytes", "nbytes", "numbytes", "byte", "volume", "traffic", "amount", "weight", "value"];
const RANK_SUFFIXES: [&str; 7] = ["id", "task", "proc", "process", "gpu", "node", "host"];
const SENT_WORDS: [&str; 4] = ["sent", "send", "tx", "out"];
const RECEIVED_WORDS: [&str; 5] = ["received", "recvd", "recv", "rcvd", "rx"];

#[derive(Clone, Copy)]
struct Columns {
    /// The source and the target.
    ranks: [usize; 2],
    /// Without this column, every row counts the same.
    amount: Option<usize>,
    /// The column named unit, or else the one after the amount.
    unit: usize,
    width: usize,
}

impl Columns {
    fn positional(first: usize) -> Self {
        Self { ranks: [first, first + 1], amount: Some(first + 2), unit: first + 3, width: first + 3 }
    }

    /// Returns `None` if `header` does not name the columns of a list.
    fn from_header(header: &Row) -> Result<Option<Self>> {
        let find_rank_column = |names: &[&str]| {
            header.find_column(|name| {
                let (stem, is_rank) = strip_affix(name, &["rank"]);
                let stem = RANK_SUFFIXES.iter().find_map(|end| stem.strip_suffix(end)).unwrap_or(stem);
                let index = find_name(names, stem).filter(|_| is_rank || !stem.is_empty())?;
                Some((index, !is_rank))
            })
        };
        let (source, target) = (find_rank_column(&SOURCE_NAMES)?, find_rank_column(&TARGET_NAMES)?);
        let first = header.first_column();
        let Some(mut ranks) = source.zip(target).map(<[_; 2]>::from).filter(|_| source != target) else {
            // As in `rank1,rank2,bytes`.
            let is_positional = (first..first + 2).all(|at| normalize_name(header.cell(at)).contains("rank"))
                && header.width() == first + 3
                && get_amount_priority(&normalize_name(header.cell(first + 2))).is_some();
            return Ok(is_positional.then(|| Self::positional(first)));
        };
        let unit = header.find_column(|name| matches!(name, "unit" | "units").then_some(()))?;
        let others =
            header.filled_columns().filter(|&column| !ranks.contains(&column) && Some(column) != unit);
        let amount = match (header.find_column(get_amount_priority)?, others.collect_vec()) {
            (None, others) if others.len() > 1 => {
                bail!("none of the columns {} is named bytes or total_bytes", header.quote_columns(others))
            }
            (named, others) => named.or(others.first().copied()),
        };
        // In `rank,peer,recv_bytes`, the peer is the sender.
        let get_name = |column| normalize_name(header.cell(column));
        let is_received = amount.is_some_and(|column| strip_affix(&get_name(column), &RECEIVED_WORDS).1);
        if is_received && get_name(ranks[0]) == "rank" && get_name(ranks[1]).starts_with("peer") {
            ranks.reverse();
        }
        let width = header.width();
        Ok(Some(Self {
            ranks,
            amount,
            unit: unit.or(amount.map(|column| column + 1)).unwrap_or(width),
            width,
        }))
    }
}

/// Bytes sent are preferred to bytes received, and a total to a plain figure.
fn get_amount_priority(name: &str) -> Option<(bool, usize, bool, bool)> {
    let (name, is_total) = strip_affix(name, &["total", "sum"]);
    let (name, is_sent) = strip_affix(name, &SENT_WORDS);
    let (name, is_received) = strip_affix(name, &RECEIVED_WORDS);
    // A plain size may be that of one message.
    let index = find_name(&AMOUNT_NAMES, name);
    Some((is_received, index.or((is_total && name == "size").then_some(usize::MAX))?, !is_sent, !is_total))
}

fn strip_affix<'a>(name: &'a str, affixes: &[&str]) -> (&'a str, bool) {
    let stripped = affixes.iter().find_map(|affix| name.strip_prefix(affix).or(name.strip_suffix(affix)));
    (stripped.unwrap_or(name), stripped.is_some())
}

/// The header of a list. A comment is one only if it has as many cells as the first row of data.
pub(crate) fn find_header(table: &Table, first_row: &Row) -> Result<Option<Row>> {
    let is_header = |row: &Row| match Columns::from_header(row) {
        _ if is_data_row(row) || row.width() > first_row.cell_count() && row.is_title() => false,
        Ok(Some(_)) => !row.is_comment || row.width() == first_row.width(),
        Ok(None) => false,
        Err(_) => !row.is_comment,
    };
    table.find_header(is_header, |row| row.line_number >= first_row.line_number && row.width() > 2)
}

/// Reads the rows below `header`, or from `first_row` on. The ranks count from 0 if one of them is 0,
/// and otherwise from 1.
pub(crate) fn parse(table: &Table, header: Option<&Row>, first_row: &Row) -> Result<Traffic> {
    let columns = Columns::positional(first_row.first_column());
    let mut list =
        List { table, columns, amounts: Amounts::new(), rank_range: None, prefix: None, unit: None };
    let first_line = header.unwrap_or(first_row).line_number;
    for row in table.read_all_rows() {
        let row = row?;
        if row.line_number == first_line || row.line_number > first_line && !row.is_comment {
            list.add_row(&row).with_context(|| row.describe_line())?;
        }
    }
    let (lowest, highest) = list.rank_range.with_context(|| format!("no rows below line {first_line}"))?;
    if lowest > 0 {
        list.amounts.decrement_ranks();
    }
    list.amounts.finish(highest + usize::from(lowest == 0))
}

struct List<'a> {
    table: &'a Table<'a>,
    columns: Columns,
    amounts: Amounts,
    /// The lowest and the highest rank.
    rank_range: Option<(usize, usize)>,
    /// The word before the ranks, and the unit after the amounts. All rows must agree on them.
    prefix: Option<String>,
    unit: Option<String>,
}

impl List<'_> {
    fn add_row(&mut self, row: &Row) -> Result<()> {
        let Columns { ranks, amount, unit, width } = self.columns;
        let parsed_ranks = ranks.map(|column| parse_rank(row.cell(column)));
        if parsed_ranks.contains(&None) && ranks.iter().any(|&column| is_total_label(row.cell(column))) {
            return Ok(());
        }
        let has_numbers = is_data_row(row) && !row.is_title();
        // Each of several joined lists has its own header.
        if !has_numbers && let Some(columns) = Columns::from_header(row)? {
            self.columns = columns;
            return Ok(());
        }
        let has_amount =
            || amount.is_some_and(|column| read_amount(row, column, &self.table.separator).is_ok());
        if !has_numbers && parsed_ranks == [None; 2] && (!has_amount() || row.is_sentence()) {
            return Ok(());
        }
        let [source, target] = ranks
            .map(|column| self.read_rank(row.cell(column)).with_context(|| format!("column {}", column + 1)));
        let (source, target) = (source?, target?);
        let amount = amount.map_or(Ok(1.0), |column| read_amount(row, column, &self.table.separator))?;
        ensure!(
            !row.cell(width).starts_with(|first: char| first.is_ascii_digit()),
            "column {}: {} is beyond the list's {width} columns; name each column, and write numbers without \
             separators",
            width + 1,
            quoted(row.cell(width))
        );
        let actual = Some(row.cell(unit)).filter(|cell| is_unit(cell)).unwrap_or_default();
        let expected = self.unit.get_or_insert_with(|| actual.to_owned());
        ensure!(
            actual.eq_ignore_ascii_case(expected),
            "column {}: the unit is {} here and {} in the first row; give all amounts in one unit",
            unit + 1,
            quoted(actual),
            quoted(expected)
        );
        self.amounts.add(source, target, amount)
    }

    fn read_rank(&mut self, cell: &str) -> Result<usize> {
        let (prefix, rank) = parse_rank(cell).with_context(|| format!("{} is not a rank", quoted(cell)))?;
        let expected = self.prefix.get_or_insert_with(|| prefix.to_owned());
        ensure!(
            prefix == expected || normalize_name(prefix) == normalize_name(expected),
            "{} lacks the first rank's prefix {}; number all ranks in one series",
            quoted(cell),
            quoted(expected)
        );
        let (lowest, highest) = self.rank_range.unwrap_or((rank, rank));
        self.rank_range = Some((lowest.min(rank), highest.max(rank)));
        Ok(rank)
    }
}

/// Whether `cell` is a unit such as `B`, `k`, `MiB` or `gigabytes`.
fn is_unit(cell: &str) -> bool {
    let cell = cell.to_ascii_lowercase();
    let rest = cell.strip_prefix(['k', 'm', 'g', 't', 'p']);
    matches!(rest, Some("" | "i" | "b" | "ib")) || cell == "b" || cell.trim_end_matches('s').ends_with("byte")
}
