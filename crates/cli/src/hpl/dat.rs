//! HPL.dat, whose lines have meaning by their position alone.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use topo_order_core::text::{self, quoted};

use super::problem::Problem;

pub(crate) const FILE: &str = "HPL.dat";
const STANDARD: &str = include_str!("HPL.dat");
/// HPL would take the rest of a longer line for the next one.
const LINE_BYTES: usize = 252;

// Indexes of lines.
const DEVICE: usize = 3;
const ORDERS: usize = 5;
const PMAP: usize = 8;
const THRESHOLD: usize = 12;
/// Each holds the length of the list on the next line.
const COUNTS: [usize; 6] = [13, 15, 17, 19, 21, 23];

/// An HPL.dat in which the output device, N, NB, P and Q are left open.
#[derive(Debug, Clone, PartialEq)]
pub struct Template {
    lines: Vec<String>,
    column_major: bool,
}

impl Default for Template {
    fn default() -> Self {
        Self { lines: STANDARD.lines().map(str::to_owned).collect(), column_major: false }
    }
}

impl Template {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::read(path)?).with_context(|| path.display().to_string())
    }

    /// Drops empty lines and any text above the two lines of title, which would mislead HPL.
    pub fn parse(text: &str) -> Result<Self> {
        let filled = || (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
        let is_number = |line| numbers(line).next().is_some();
        let device = filled().tuple_windows().position(|((_, a), (_, b))| is_number(a) && is_number(b));
        let device = device
            .context("not an HPL.dat: no lines with the output device and the count of problem sizes")?;

        let mut template = Self::default();
        let standard = template.lines.len();
        template.lines.truncate(DEVICE.saturating_sub(device));
        let mut length = 1;
        for (number, line) in filled().skip(device.saturating_sub(DEVICE)) {
            length = template.push(line, length).with_context(|| format!("line {number}"))?;
        }
        let found = template.lines.len();
        ensure!(found >= standard, "the template ends after {found} of HPL.dat's {standard} lines");
        Ok(template)
    }

    /// Checks that a setting has `length` values, and returns how many the next one must have.
    fn push(&mut self, line: &str, length: usize) -> Result<usize> {
        ensure!(
            line.len() <= LINE_BYTES,
            "the line has {} bytes, and HPL reads at most {LINE_BYTES}",
            line.len()
        );
        let index = self.lines.len();
        self.lines.push(line.to_owned());
        let is_kept = index == PMAP || index >= THRESHOLD;
        let Some(meaning) = STANDARD.lines().nth(index).filter(|_| is_kept).map(label) else { return Ok(1) };
        let values = numbers(line).collect_vec();
        ensure!(values.len() >= length, "{} lacks a number for {meaning:?}", quoted(line));
        match (index, values[0]) {
            (PMAP, mapping) => {
                ensure!(mapping == 0.0 || mapping == 1.0, "PMAP is {mapping}, expected 0 or 1");
                self.column_major = mapping == 1.0;
            }
            (THRESHOLD, threshold) => ensure!(
                threshold > 0.0,
                "the threshold {threshold} disables the residual check, expected a value above 0"
            ),
            (_, count) if COUNTS.contains(&index) => {
                ensure!((1.0..=20.0).contains(&count), "{meaning:?} is {count}, expected 1 to 20");
                return Ok(count as usize);
            }
            _ => {}
        }
        Ok(1)
    }

    /// The file for one problem. HPL's output goes to stdout, where the job collects it.
    pub(crate) fn fill(&self, problem: Problem) -> String {
        let Problem { n, nb, p, q } = problem;
        let open = [
            (DEVICE, 6),
            (4, 1),
            (ORDERS, n),
            (6, 1),
            (7, nb.into()),
            (9, 1),
            (10, p.into()),
            (11, q.into()),
        ];
        let (mut lines, labels) = (self.lines.clone(), STANDARD.lines().map(label).collect_vec());
        for (index, value) in open {
            lines[index] = format!("{value:<12} {}", labels[index]);
        }
        lines.join("\n") + "\n"
    }

    /// The `--topo-pattern` of the process grid. It is a torus, since panels travel round each row
    /// from a root that keeps moving on, and so do the rows of U in each column.
    pub fn pattern(&self, Problem { p, q, .. }: Problem) -> String {
        let (slow, fast) = if self.column_major { (q, p) } else { (p, q) };
        format!("torus:{slow}x{fast}")
    }
}

/// Whether `n` is among the values of N in the text of an HPL.dat.
pub(super) fn lists_order(text: &str, n: u64) -> bool {
    text.lines().nth(ORDERS).is_some_and(|line| numbers(line).contains(&(n as f64)))
}

fn numbers(line: &str) -> impl Iterator<Item = f64> {
    line.split_ascii_whitespace()
        .map_while(|word| word.parse().ok().filter(|number: &f64| number.is_finite()))
}

fn label(line: &str) -> &str {
    line.split_once(' ').map_or(line, |(_, label)| label.trim_start())
}
