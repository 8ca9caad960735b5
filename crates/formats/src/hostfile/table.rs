//! A hostfile with a header, such as `host,slots`.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::text::quoted;

use super::Builder;
use super::line::{is_number, parse_entry, parse_slot_count, split_words};
use crate::table::{
    Row, Separator, Table, find_name, get_host_priority, has_digit, is_numbered_name, is_total_label,
    normalize_name,
};

/// The names of a column of slots, by descending priority.
const SLOT_NAMES: [&str; 2] =
    ["slots slot count ranks tasks ntasks procs processes np ppn", "cpus cpu ncpus cores gpus gpu"];

fn get_slot_priority(name: &str) -> Option<usize> {
    find_name(&SLOT_NAMES, name)
}

fn is_header(row: &Row) -> bool {
    // Beside a column of slots, the only other one has the hosts.
    let is_pair = || {
        row.filled_cells()
            .collect_tuple()
            .is_some_and(|(_, last)| get_slot_priority(&normalize_name(last)) == Some(0))
    };
    !row.is_comment
        && !row.is_sentence()
        && row.filled_cells().count() > 1
        && !row.cells().any(|cell| cell.contains('=') || is_numbered_name(cell))
        && (row.has_column(get_host_priority) || is_pair())
}

/// A launcher's file need not be a valid table, so an error here only means that there is no header.
pub(crate) fn find_header(table: &Table) -> Option<Row> {
    let is_data = |row: &Row| has_digit(row.cell(0)) && !row.is_title();
    let header = table.find_header(is_header, is_data).ok()??;
    // With spaces between the cells, a title such as `Node Inventory` differs in its rows' shape.
    let Some(Ok(first_row)) = table.read_data_rows(Some(&header)).next() else { return Some(header) };
    let has_same_shape =
        first_row.width() == header.width() && !first_row.cells().any(|cell| cell.contains('='));
    let has_slots = header.has_column(get_slot_priority);
    (table.separator != Separator::Spaces || has_same_shape || has_slots).then_some(header)
}

pub(crate) fn read_rows(table: &Table, header: Row, builder: &mut Builder) -> Result<()> {
    let rows = table.read_data_rows(Some(&header));
    let mut columns = Columns::from_header(header)?;
    for row in rows {
        let row = row?;
        if !has_digit(row.cell(columns.host)) && is_header(&row) && row.width() == columns.header.width() {
            columns = Columns::from_header(row)?;
        } else {
            columns
                .add_row(&row, builder)
                .with_context(|| format!("line {}: {}", row.line_number, row.quote()))?;
        }
    }
    Ok(())
}

struct Columns {
    header: Row,
    host: usize,
    slots: Option<usize>,
}

impl Columns {
    fn from_header(header: Row) -> Result<Self> {
        let describe_line = || header.describe_line();
        let host = header.find_column(get_host_priority).with_context(describe_line)?;
        let slots = header.find_column(get_slot_priority).with_context(describe_line)?;
        Ok(Self { host: host.unwrap_or(header.first_column()), slots, header })
    }

    fn add_row(&self, row: &Row, builder: &mut Builder) -> Result<()> {
        ensure!(
            row.width() <= self.header.width(),
            "{} cells, more than the header {}",
            row.width(),
            self.header.quote()
        );
        let get_cell = |column: usize| -> Result<&str> {
            let cell = row.get_name(column)?;
            ensure!(!cell.is_empty(), "no value in the column {}", self.header.quote_columns([column]));
            Ok(cell)
        };
        let hosts = get_cell(self.host)?;
        ensure!(!is_total_label(hosts), "{} labels a total, expected a host", quoted(hosts));
        let slot_count = self.slots.map(|column| parse_slot_count(get_cell(column)?)).transpose()?;
        let is_count = |&column: &usize| column != self.host && is_number(row.cell(column));
        if self.slots.is_none()
            && let Some(column) = self.header.filled_columns().find(is_count)
        {
            let name = self.header.quote_columns([column]);
            bail!("the column {name} has numbers, and no column is named slots; name or add one");
        }
        let is_list = hosts.contains(',') || !hosts.contains(' ');
        ensure!(is_list, "{} is not a host's name", quoted(hosts));
        split_words(hosts).try_for_each(|word| builder.add_entry(parse_entry(word, slot_count)?))
    }
}
