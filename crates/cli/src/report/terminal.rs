//! A plan's report as plain text, 80 columns wide and about a screen long whatever the job's size.

use topo_order_core::placement::{Pattern, Plan, Request};
use topo_order_core::topology::Tree;

use super::branches;
use super::comparison::{ORDERS, Report};
use super::figures::CAVEAT;
use super::kit::{Column, Table, clip};

pub(crate) const WIDTH: usize = 80;
const MOST_SWITCHES: usize = 30;

/// `plan` must be from the other three.
pub fn text(request: &Request, tree: &Tree, pattern: &Pattern, plan: &Plan) -> String {
    Report::new(request, tree, pattern, plan)
        .map_or_else(|error| format!("{error:#}\n"), |report| write(&report))
}

fn write(report: &Report) -> String {
    let size = report.size();
    let pattern = clip(report.plan.pattern(), WIDTH - size.len() - 2);
    let mut switches = Table::new(branches::COLUMNS);
    for (depth, line) in report.lines(MOST_SWITCHES) {
        switches.push(report.cells(&line)).depth = depth;
    }
    let [figures, switches] = [figures(report), switches].map(|table| table.text_within(WIDTH));
    format!("{pattern}: {size}\n{}\n\n{figures}\n{switches}\n{CAVEAT}\n", report.verdict())
}

pub(crate) fn figures(report: &Report) -> Table {
    let mut table = Table::new(["", ORDERS[0], ORDERS[1], "change"].map(Column::words));
    report.figures().into_iter().for_each(|figure| _ = table.push(figure));
    table
}
