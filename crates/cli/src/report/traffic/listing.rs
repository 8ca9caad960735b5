//! The recordings in the store.

use indicatif::HumanDuration;
use topo_order_core::recording::Store;

use crate::report::kit::{Column, Page, Table, amount, count, printable};

pub(crate) struct Listing {
    title: String,
    /// `None` for an empty store.
    table: Option<Table>,
}

const HOW_TO_RECORD: &str = "Run an MPI or NCCL program with --topo-pattern=auto to make one.";

impl Listing {
    pub(crate) fn of(store: &Store) -> anyhow::Result<Self> {
        let entries = store.list_runs()?;
        let title = format!(
            "{} in {}",
            count(entries.len(), "recording", "recordings"),
            store.get_directory().display()
        );
        let numbers = ["ranks", "runs", "bytes", "age"].map(Column::number);
        let columns = [Column::words("name")]
            .into_iter()
            .chain(numbers)
            .chain(["folder", "command"].map(Column::words));
        let (mut table, is_empty) = (Table::new(columns), entries.is_empty());
        for entry in entries {
            let age = HumanDuration(entry.start_time.elapsed().unwrap_or_default()).to_string();
            let (ranks, runs, bytes) =
                (entry.rank_count.to_string(), entry.run_count.to_string(), amount(entry.byte_count));
            table.push([entry.name, ranks, runs, bytes, age, entry.directory, entry.command]);
        }
        Ok(Self { title, table: (!is_empty).then_some(table) })
    }

    pub(crate) fn text(&self) -> String {
        let title = printable(&self.title);
        match &self.table {
            Some(table) => format!("{title}\n\n{}", table.text()),
            None => format!("{title}\n{HOW_TO_RECORD}\n"),
        }
    }

    pub(crate) fn html(&self) -> String {
        let mut page = Page::new(&self.title);
        match &self.table {
            Some(table) => page.table(table).to_string(),
            None => page.paragraph(HOW_TO_RECORD).to_string(),
        }
    }
}
