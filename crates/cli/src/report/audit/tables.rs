//! The findings in tables.

use super::words::{hours, share};
use crate::audit::{Findings, Gainer, Group, Totals};
use crate::report::kit::{Column, Table};

pub(crate) const GAINERS: &str = "The jobs that would gain most, by node-hours times gain";

/// A way to divide the jobs.
pub(crate) struct Division {
    pub(crate) title: &'static str,
    pub(crate) groups: Vec<Group>,
}

/// In each, the last of `most` groups stands for all the rest.
pub(crate) fn divisions(findings: &Findings, most: usize) -> impl Iterator<Item = Division> {
    let division = move |(title, all, most): (_, &[Group], usize)| {
        let (shown, rest) = all.split_at(if all.len() > most { most - 1 } else { all.len() });
        let mut others = Group { name: format!("({} more)", rest.len()), totals: Totals::default() };
        rest.iter().for_each(|group| others.totals += group.totals);
        let groups = shown.iter().cloned().chain((!rest.is_empty()).then_some(others)).collect();
        (!all.is_empty()).then_some(Division { title, groups })
    };
    let Findings { partitions, sizes, users, .. } = findings;
    [("partition", &partitions[..], most), ("nodes", sizes, usize::MAX), ("user", users, most)]
        .into_iter()
        .filter_map(division)
}

impl Division {
    pub(crate) fn table(&self) -> Table {
        let numbers =
            ["jobs", "node-hours", "leaves", "fewest", "changed", "share", "gain"].map(Column::number);
        let mut table = Table::new([Column::words(self.title)].into_iter().chain(numbers));
        for Group { name, totals } in &self.groups {
            let change = totals.from_original;
            table.push([
                name.clone(),
                totals.jobs.to_string(),
                hours(totals.node_hours),
                format!("{:.1}", totals.leaves()),
                format!("{:.1}", totals.fewest_leaves()),
                change.jobs.to_string(),
                share(change.node_hours, totals.node_hours),
                if change.jobs > 0 { share(change.gain(), 1.0) } else { "-".to_owned() },
            ]);
        }
        table
    }
}

pub(crate) fn gainers(gainers: &[Gainer]) -> Table {
    let words = ["job", "user", "partition"].map(Column::words);
    let numbers =
        ["nodes", "node-hours", "leaves", "fewest", "hop-bytes", "ordered", "gain"].map(Column::number);
    let mut table = Table::new(words.into_iter().chain(numbers));
    for Gainer { id, user, partition, verdict, totals, .. } in gainers {
        table.push([id, user, partition].map(String::clone).into_iter().chain([
            verdict.nodes.to_string(),
            hours(totals.node_hours),
            verdict.leaves.to_string(),
            format!("{:.0}", totals.fewest_leaves()),
            verdict.original.to_string(),
            verdict.ordered.to_string(),
            share(verdict.gain(verdict.original), 1.0),
        ]));
    }
    table
}
