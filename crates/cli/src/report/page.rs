//! A plan's report as a web page.

use anyhow::Result;
use topo_order_core::placement::{Pattern, Plan, Request};
use topo_order_core::topology::Tree;

use super::branches::{self, Line};
use super::comparison::{ORDERS, Report};
use super::figures::CAVEAT;
use super::kit::{Column, Page, Table, amount};
use super::{drawing, terminal};

const MOST_SWITCHES: usize = 2000;
const KEY: &str = "Each bar is an uplink. Its colour compares its load with all links, and its width with those \
                   of its row, in both pictures. Darker nodes start at higher ranks. Point at a box for its name, \
                   ranks and load.";

/// `plan` must be from the other three.
pub fn html(request: &Request, tree: &Tree, pattern: &Pattern, plan: &Plan) -> Result<String> {
    let report = Report::new(request, tree, pattern, plan)?;
    let mut page = Page::new(&format!("{}: {}", plan.pattern(), report.size()));
    page.verdict(&report.verdict()).paragraph(CAVEAT);
    for note in plan.warnings() {
        page.paragraph(&format!("Note: {note}"));
    }
    page.table(&terminal::figures(&report));
    for (order, picture) in ORDERS.into_iter().zip(drawing::draw(&report)) {
        page.heading(order).figure(&picture);
    }
    Ok(page.key(KEY).heading("Switches").table(&switches(&report)).to_string())
}

fn switches(report: &Report) -> Table {
    let mut table =
        Table::new(branches::COLUMNS.into_iter().chain(["uplink before", "after"].map(Column::number)));
    for (depth, line) in report.lines(MOST_SWITCHES) {
        let uplinks = report.orders.each_ref().map(|order| match line {
            Line::Switch(switch) if depth > 0 => amount(order.loads.uplinks[switch]),
            _ => String::new(),
        });
        table.push(report.cells(&line).into_iter().chain(uplinks)).depth = depth;
    }
    table
}
