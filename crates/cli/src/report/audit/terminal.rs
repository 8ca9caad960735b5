//! The findings as plain text.

use itertools::Itertools;

use super::{tables, words};
use crate::audit::Findings;

const MOST_GROUPS: usize = 15;
const LIST_WIDTH: usize = 60;

/// Renders `findings` for a terminal.
pub fn text(findings: &Findings) -> String {
    let lines = |lines: Vec<String>| lines.iter().map(|line| format!("{line}\n")).join("");
    let mut parts = vec![words::title(&findings.total) + "\n" + &lines(words::summary(findings))];
    parts.extend(tables::divisions(findings, MOST_GROUPS).map(|division| division.table().text()));
    if !findings.gainers.is_empty() {
        parts.push(format!("{}:\n{}", tables::GAINERS, tables::gainers(&findings.gainers).text()));
    }
    parts.push(lines(words::notes(findings, LIST_WIDTH)));
    if findings.total.jobs > 0 {
        parts.push(format!("{}\n{}\n", words::KEY, words::CAVEAT));
    }
    parts.iter().filter(|part| !part.is_empty()).join("\n")
}
