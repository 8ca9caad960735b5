//! Matrix Market: a banner, a line of sizes, then an entry a line, with ranks counted from 1.

use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};

use super::amounts::{Amounts, parse_amount, parse_count};
use super::lines::{first_lines, lines};
use super::matrix::Traffic;
use crate::text::quoted;

/// Whether `text` has a Matrix Market banner.
pub fn is_matrix_market(text: &str) -> bool {
    first_lines(text).any(is_banner)
}

fn is_banner(line: &str) -> bool {
    let name = line.strip_prefix('%').and_then(|rest| rest.trim_start_matches(['%', ' ']).get(..12));
    name.is_some_and(|name| name.eq_ignore_ascii_case("MatrixMarket"))
}

/// Parses a square matrix in coordinate or array form.
pub fn parse(text: &str) -> Result<Traffic> {
    let mut lines = lines(text).skip_while(|(line, _)| !is_banner(line));
    let (banner, _) = lines.next().unwrap_or_default();
    let mut lines = lines.filter(|(line, _)| !line.starts_with(['%', '#']));
    let (sizes, number) = lines.next().context("no size line below the %%MatrixMarket header")?;
    let mut matrix = Matrix::new(banner)?;
    let expected = matrix.read_sizes(sizes).with_context(|| format!("line {number}"))?;
    let mut entries = 0;
    for (line, number) in lines {
        matrix.read_entry(line).with_context(|| format!("line {number}"))?;
        entries += 1;
    }
    ensure!(entries == expected, "line {number} declares {expected} entries, but the file has {entries}");
    matrix.amounts.finish(matrix.ranks)
}

impl Traffic {
    /// Writes a Matrix Market file, which reads back as the same traffic.
    pub fn write_market(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "%%MatrixMarket matrix coordinate integer general")?;
        writeln!(out, "% sender, receiver and bytes; the first rank is 1")?;
        writeln!(out, "{0} {0} {1}", self.ranks(), self.flows().len())?;
        self.flows().iter().try_for_each(|(from, to, bytes)| writeln!(out, "{} {} {bytes}", from + 1, to + 1))
    }
}

#[derive(Default)]
struct Matrix {
    /// In an array, whose entries go down the columns: the next one's row and column.
    next: Option<(usize, usize)>,
    has_amounts: bool,
    symmetric: bool,
    ranks: usize,
    amounts: Amounts,
}

impl Matrix {
    fn new(banner: &str) -> Result<Self> {
        let lower = banner.to_lowercase();
        let [
            ..,
            "matrix",
            layout @ ("coordinate" | "array"),
            field @ ("real" | "double" | "integer" | "unsigned-integer" | "pattern"),
            symmetry @ ("general" | "symmetric"),
        ] = lower.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!(
                "{} is not a general or symmetric matrix of integer, real or pattern entries",
                quoted(banner)
            );
        };
        Ok(Self {
            next: (layout == "array").then_some((0, 0)),
            has_amounts: field != "pattern",
            symmetric: symmetry == "symmetric",
            ..Self::default()
        })
    }

    /// Returns the number of entries.
    fn read_sizes(&mut self, line: &str) -> Result<usize> {
        let mut fields = line.split_ascii_whitespace();
        let (rows, columns) = (parse_count(fields.next())?, parse_count(fields.next())?);
        ensure!(rows == columns, "the matrix must be square, and has {rows} rows and {columns} columns");
        self.ranks = rows;
        match self.next {
            None => parse_count(fields.next()),
            Some(_) if self.symmetric => Ok(rows.saturating_mul(rows.saturating_add(1)) / 2),
            Some(_) => Ok(rows.saturating_mul(rows)),
        }
    }

    fn read_entry(&mut self, line: &str) -> Result<()> {
        let (ranks, mut fields) = (self.ranks, line.split_ascii_whitespace());
        let mut index = || {
            let index = parse_count(fields.next())?;
            ensure!((1..=ranks).contains(&index), "the index {index} is not from 1 to {ranks}");
            Ok(index - 1)
        };
        let (row, column) = match self.next {
            Some(place) => place,
            None => (index()?, index()?),
        };
        if let Some(next) = &mut self.next {
            let top = if self.symmetric { column + 1 } else { 0 };
            *next = if row + 1 < ranks { (row + 1, column) } else { (top, column + 1) };
        }
        let amount = if self.has_amounts {
            parse_amount(
                fields.next().with_context(|| format!("the amount is missing in {}", quoted(line)))?,
            )?
        } else {
            1.0
        };
        ensure!(fields.next().is_none(), "{} has too many fields", quoted(line));
        if self.symmetric {
            self.amounts.add(column, row, amount)?;
        }
        self.amounts.add(row, column, amount)
    }
}
