//! The groups of a run's NCCL communicators, and the pattern that they amount to.

use itertools::Itertools;
use topo_order_core::recording::nccl::{Communicators, Group, GroupsPattern};

use crate::report::kit::{Column, Table, amount, percent};

/// A larger group shows only its first two members and its last.
const MAX_LISTED_MEMBERS: usize = 4;

pub(crate) struct GroupSummary {
    groups: Vec<Group>,
    pattern: Option<GroupsPattern>,
    total_bytes: u64,
}

impl GroupSummary {
    pub(crate) const TITLE: &str = "NCCL's groups of workers, with the bytes inside nodes too";

    /// Returns `None` if no communicator sent anything.
    pub(crate) fn new(communicators: &Communicators) -> Option<Self> {
        let groups = communicators.list_groups();
        let total_bytes = groups.iter().map(|group| group.bytes).reduce(u64::saturating_add)?;
        Some(Self { pattern: communicators.derive_pattern(&groups), groups, total_bytes })
    }

    pub(crate) fn format_verdict(&self) -> String {
        match &self.pattern {
            Some(GroupsPattern { text, explained_bytes }) => format!(
                "The groups amount to {text} (that explains {} of NCCL's traffic).",
                percent(*explained_bytes, self.total_bytes)
            ),
            None => "No groups: pattern fits NCCL's communicators; place by auto.".into(),
        }
    }

    pub(crate) fn build_table(&self, max_row_count: usize) -> Table {
        let numbers = ["groups", "size", "stride", "bytes", "share"].map(Column::number);
        let mut table =
            Table::new(numbers.into_iter().chain(["first group", "operations"].map(Column::words)));
        for group in self.groups.iter().take(max_row_count) {
            table.push([
                group.communicator_count.to_string(),
                group.first_members.len().to_string(),
                group.stride.map_or("-".into(), |stride| stride.to_string()),
                amount(group.bytes),
                percent(group.bytes, self.total_bytes),
                format_members(&group.first_members),
                group.operations.join(", "),
            ]);
        }
        table
    }
}

fn format_members(members: &[u32]) -> String {
    match members {
        [first, second, .., last] if members.len() > MAX_LISTED_MEMBERS => {
            format!("{first},{second},...,{last}")
        }
        _ => members.iter().join(","),
    }
}
