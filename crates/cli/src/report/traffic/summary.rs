//! One matrix of traffic: its totals, its pattern, and where it is heaviest.

use std::cmp::Reverse;

use itertools::Itertools;
use topo_order_core::placement::pattern::{Likeness, recognise};
use topo_order_core::recording::nccl::Communicators;
use topo_order_core::traffic::{Flow, Traffic};

use super::groups::GroupSummary;
use super::heat::Heat;
use crate::report::kit::{Column, Page, Table, amount, count, percent, printable};

/// The rows of a table and the cells of the heat map's side, in a terminal and on a page.
const TEXT_ROWS: usize = 5;
const PAGE_ROWS: usize = 20;
const TEXT_CELLS: usize = 32;
const PAGE_CELLS: usize = 128;

/// The totals, heaviest ranks and closest pattern of a traffic matrix.
pub struct Summary<'a> {
    title: String,
    traffic: &'a Traffic,
    total: u64,
    pairs: Vec<Flow>,
    ranks: Vec<Rank>,
    groups: Option<GroupSummary>,
}

#[derive(Clone, Default)]
struct Rank {
    sent: u64,
    received: u64,
    peers: usize,
}

impl<'a> Summary<'a> {
    /// Summarizes `traffic` under the title `name`.
    pub fn new(name: &str, traffic: &'a Traffic, communicators: Option<&Communicators>) -> Self {
        let (pairs, mut ranks) = (traffic.pairs(), vec![Rank::default(); traffic.ranks()]);
        for &(from, to, bytes) in traffic.flows() {
            ranks[from as usize].sent += bytes;
            ranks[to as usize].received += bytes;
        }
        pairs.iter().flat_map(|pair| [pair.0, pair.1]).for_each(|rank| ranks[rank as usize].peers += 1);
        let title = format!("{name}: {}", count(ranks.len(), "rank", "ranks"));
        let groups = communicators.and_then(GroupSummary::new);
        Self { title, traffic, total: traffic.total(), pairs, ranks, groups }
    }

    /// Renders the summary for a terminal.
    pub fn text(&self) -> String {
        let title = printable(&self.title);
        let format_groups = |groups: &GroupSummary| {
            format!("\n{}:\n{}", GroupSummary::TITLE, groups.build_table(PAGE_ROWS).text())
        };
        let groups = self.groups.as_ref().map(format_groups).unwrap_or_default();
        if self.total == 0 {
            return format!("{title}\n{}\n{groups}", self.verdict());
        }
        format!(
            "{title}\n{}\n{}\n{groups}\nThe heaviest ranks:\n{}\nThe heaviest pairs:\n{}\n{}",
            self.totals().join("\n"),
            self.verdict(),
            self.heaviest_ranks(TEXT_ROWS).text(),
            self.heaviest_pairs(TEXT_ROWS).text(),
            Heat::new(self.traffic, TEXT_CELLS).text()
        )
    }

    pub(crate) fn html(&self) -> String {
        let mut page = Page::new(&self.title);
        page.verdict(&self.verdict());
        if self.total > 0 {
            let heat = Heat::new(self.traffic, PAGE_CELLS);
            page.paragraph(&self.totals().join(" ")).figure(&heat.figure()).key(&heat.key());
            page.heading("The heaviest ranks").table(&self.heaviest_ranks(PAGE_ROWS));
            page.heading("The heaviest pairs").table(&self.heaviest_pairs(PAGE_ROWS));
        }
        if let Some(groups) = &self.groups {
            page.heading(GroupSummary::TITLE).table(&groups.build_table(PAGE_ROWS));
        }
        page.to_string()
    }

    fn totals(&self) -> Vec<String> {
        let (least, most) =
            self.ranks.iter().map(|rank| rank.peers).minmax().into_option().unwrap_or_default();
        let peers = if least == most { String::new() } else { format!("{least} to ") }
            + &count(most, "peer", "peers");
        let pairs = count(self.pairs.len(), "pair", "pairs");
        let mut lines =
            vec![format!("{} bytes pass between {pairs} of ranks. A rank has {peers}.", amount(self.total))];
        let power = self.traffic.power_of_ten();
        if power != 0 {
            lines.push(format!(
                "To make whole numbers of a useful size, all amounts were multiplied by 10^{power}."
            ));
        }
        lines
    }

    fn verdict(&self) -> String {
        if let Some(groups) = &self.groups {
            return groups.format_verdict();
        }
        let part = |share: f64| percent((share * 1e6).round() as u64, 1_000_000);
        match recognise(self.traffic) {
            None if self.total == 0 => "No rank sends to another.".into(),
            None => "No ring, grid or torus fits it: place by the matrix, with auto or traffic:FILE.".into(),
            Some(Likeness { pattern, share, diagonal_share }) => {
                let diagonal = (diagonal_share >= 0.01)
                    .then(|| format!(", {} of it between diagonal neighbours", part(diagonal_share / share)));
                format!(
                    "The closest pattern is {pattern} (that explains {} of the traffic{}).",
                    part(share),
                    diagonal.unwrap_or_default()
                )
            }
        }
    }

    fn heaviest_ranks(&self, rows: usize) -> Table {
        let mut table = Table::new(["rank", "sent", "received", "peers", "share"].map(Column::number));
        let active = self.ranks.iter().enumerate().filter(|(_, rank)| rank.peers > 0);
        for (number, rank) in
            active.k_smallest_by_key(rows, |&(number, rank)| (Reverse(rank.sent + rank.received), number))
        {
            let share = percent(rank.sent + rank.received, self.total);
            table.push([
                number.to_string(),
                amount(rank.sent),
                amount(rank.received),
                rank.peers.to_string(),
                share,
            ]);
        }
        table
    }

    fn heaviest_pairs(&self, rows: usize) -> Table {
        let mut table = Table::new(["rank", "with", "both ways", "share"].map(Column::number));
        for &(low, high, bytes) in
            self.pairs.iter().k_smallest_by_key(rows, |&&(low, high, bytes)| (Reverse(bytes), low, high))
        {
            table.push([low.to_string(), high.to_string(), amount(bytes), percent(bytes, self.total)]);
        }
        table
    }
}
