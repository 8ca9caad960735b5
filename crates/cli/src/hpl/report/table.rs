//! The report's table, for a terminal and for the page.

use std::io::{self, Write};

use itertools::Itertools;

use super::ranking::{Report, path, rank, rate};
use crate::hpl::row::{Row, State};
use crate::report::kit::{Column, Table, Tone, printable};

/// Takes a row and its index.
type Cell = fn(&Report, usize, &Row) -> Option<String>;

const COLUMNS: [(Column, Cell); 17] = [
    (Column::number("#"), |_, index, row| Some(rank(index, row)?.to_string())),
    (Column::number("nodes"), |_, _, row| Some(row.nodes?.to_string())),
    (Column::number("N"), |_, _, row| Some(row.problem?.n.to_string())),
    (Column::number("NB"), |_, _, row| Some(row.problem?.nb.to_string())),
    (Column::number("P"), |_, _, row| Some(row.problem?.p.to_string())),
    (Column::number("Q"), |_, _, row| Some(row.problem?.q.to_string())),
    (Column::words("variant"), |_, _, row| Some(row.solve.as_ref()?.variant.clone())),
    (Column::words("order"), |_, _, row| Some(row.order?.name().to_owned())),
    (Column::number("Gflop/s"), |_, _, row| Some(rate(row.solve.as_ref()?.gflops))),
    (Column::number("seconds"), |_, _, row| Some(format!("{:.2}", row.solve.as_ref()?.seconds))),
    (Column::number("of peak"), |report, _, row| Some(format!("{:.1}%", 100.0 * report.efficiency(row)?))),
    (Column::number("gain"), |_, _, row| Some(format!("{:+.1}%", 100.0 * row.gain?))),
    (Column::number("residual"), |_, _, row| Some(format!("{:.1e}", row.solve.as_ref()?.residual?))),
    (Column::words("result"), |_, _, row| Some(row.state.name().to_owned())),
    (Column::words("label"), |_, _, row| row.label.clone()),
    (Column::words("note"), |_, _, row| row.note.clone()),
    // A sweep's paths are long, and matter only where something went wrong.
    (Column::words("log"), |_, _, row| {
        path(&row.log).filter(|_| row.input.is_none() || row.state != State::Passed)
    }),
];

impl Report {
    pub(crate) fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", self.table().text())?;
        self.summary().iter().try_for_each(|line| writeln!(out, "{}", printable(line)))
    }

    /// It has the columns with something to show.
    pub(super) fn table(&self) -> Table {
        let rows = || self.rows.iter().enumerate();
        let is_used =
            |(_, cell): &(Column, Cell)| rows().any(|(index, row)| cell(self, index, row).is_some());
        let columns = COLUMNS.into_iter().filter(is_used).collect_vec();
        let mut table = Table::new(columns.iter().map(|&(column, _)| column));
        for (index, row) in rows() {
            let cells = columns.iter().map(|(_, cell)| cell(self, index, row).unwrap_or_default());
            table.push(cells).tone = match row.state {
                State::Passed => Tone::Plain,
                State::Running | State::Queued | State::NotRun => Tone::Pending,
                _ => Tone::Failed,
            };
        }
        table
    }
}
