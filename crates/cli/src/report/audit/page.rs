//! The findings as a web page.

use super::tables::{self, Division};
use super::words;
use crate::audit::{Findings, Totals};
use crate::report::kit::{Bars, Figure, Page};

const MOST_IN_PLOT: usize = 12;
const MOST_IN_TABLE: usize = 50;
const LIST_WIDTH: usize = 2000;

/// Renders `findings` as a web page.
pub fn html(findings: &Findings) -> String {
    let mut page = Page::new(&format!("Audit: {}", words::title(&findings.total)));
    let summary = words::summary(findings);
    page.verdict(&summary[0]);
    for line in &summary[1..] {
        page.paragraph(line);
    }
    page.key(words::CAVEAT).key(words::KEY);
    for (plotted, listed) in
        tables::divisions(findings, MOST_IN_PLOT).zip(tables::divisions(findings, MOST_IN_TABLE))
    {
        let hours = |totals: &Totals| [totals.node_hours, totals.from_original.node_hours];
        let leaves = |totals: &Totals| [totals.leaves(), totals.fewest_leaves()];
        page.heading(&format!("By {}", listed.title))
            .figure(&plot(
                &plotted,
                "node-hours",
                ["all jobs", "jobs that would change"],
                hours,
                &words::hours,
            ))
            .figure(&plot(&plotted, "leaves", ["used", "fewest possible"], leaves, &|mean| {
                format!("{mean:.1}")
            }))
            .table(&listed.table());
    }
    if !findings.gainers.is_empty() {
        page.heading(tables::GAINERS).table(&tables::gainers(&findings.gainers));
    }
    let notes = words::notes(findings, LIST_WIDTH);
    if !notes.is_empty() {
        page.heading("Notes");
    }
    for note in notes {
        page.paragraph(&note);
    }
    page.to_string()
}

fn plot(
    division: &Division,
    measure: &str,
    series: [&str; 2],
    values: impl Fn(&Totals) -> [f64; 2],
    show: &dyn Fn(f64) -> String,
) -> Figure {
    let groups = division.groups.iter().map(|group| (group.name.clone(), values(&group.totals).into()));
    Bars { measure, series: &series, groups: groups.collect(), show }.draw()
}
