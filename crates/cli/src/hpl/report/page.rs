//! The report as a web page, with a plot of Gflop/s against NB.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::ranking::Report;
use crate::hpl::row::{Order, State};
use crate::report::kit::{Figure, Lines, Page};

/// The nodes, the grid and the order.
type Series = (Option<u32>, u32, u32, Option<&'static str>);

impl Report {
    pub(crate) fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut page = Page::new("HPL results");
        for line in self.summary() {
            page.paragraph(&line);
        }
        if let Some(plot) = self.plot() {
            page.figure(&plot);
        }
        write!(out, "{}", page.table(&self.table()))
    }

    /// The best pass at each NB of each series, if anything has passed.
    fn plot(&self) -> Option<Figure> {
        let best = self.best()?.solve.as_ref()?;
        let passes = self.rows.iter().filter(|row| row.state == State::Passed);
        let mut lines: BTreeMap<Series, BTreeMap<u32, f64>> = BTreeMap::new();
        for (row, solve) in passes.filter_map(|row| Some((row, row.solve.as_ref()?))) {
            let series = (row.nodes, solve.problem.p, solve.problem.q, row.order.map(Order::name));
            lines.entry(series).or_default().entry(solve.problem.nb).or_insert(solve.gflops);
        }
        let points =
            |line: BTreeMap<u32, f64>| line.into_iter().map(|(nb, gflops)| (nb.into(), gflops)).collect();
        let series = lines.into_iter().map(|(series, line)| (name(series), points(line))).collect();
        Some(
            Lines { across: "NB", up: "Gflop/s", series, best: Some((best.problem.nb.into(), best.gflops)) }
                .draw(),
        )
    }
}

fn name((nodes, p, q, order): Series) -> String {
    let nodes = nodes.map(|nodes| format!("{nodes}-node ")).unwrap_or_default();
    format!("{nodes}{p} x {q}{}", order.map(|order| format!(", {order} order")).unwrap_or_default())
}
