//! Open MPI's monitoring output: a profile for each rank, in `PREFIX.RANK.prof`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::text;
use topo_order_core::traffic::{Amounts, Traffic, first_lines, lines, parse_amount, parse_count};

const HEADER: &str = "# POINT TO POINT";

pub(crate) fn recognises(text: &str) -> bool {
    first_lines(text).any(|line| line == HEADER)
}

/// The files of the run that `path` names, in the order of their ranks; none if it names no run.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let parent = path.parent().filter(|parent| parent != &"").unwrap_or(Path::new("."));
    let (directory, prefix) = match split_name(&name) {
        _ if path.is_dir() => (path, None),
        Some((prefix, _)) => (parent, Some(prefix)),
        None => (parent, Some(&*name)),
    };
    let entries = match fs::read_dir(directory) {
        Err(_) if prefix.is_some() => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut found = Vec::new();
    for entry in entries {
        let name = entry?.file_name();
        if let Some((own, rank)) = split_name(&name.to_string_lossy())
            && prefix.is_none_or(|prefix| prefix == own)
        {
            found.push((own.to_owned(), rank, directory.join(&name)));
        }
    }
    found.sort();
    let runs = found.iter().map(|(prefix, ..)| prefix).dedup().collect_vec();
    ensure!(prefix.is_some() || !runs.is_empty(), "the directory has no files named PREFIX.RANK.prof");
    ensure!(
        runs.len() <= 1,
        "the directory has several runs; add a prefix: {}",
        runs.iter().take(5).join(", ")
    );
    if let Some((missing, (prefix, ..))) =
        found.iter().enumerate().find(|(index, (_, rank, _))| index != rank)
    {
        bail!("{prefix}.{missing}.prof is missing");
    }
    Ok(found.into_iter().map(|(.., file)| file).collect())
}

fn split_name(name: &str) -> Option<(&str, usize)> {
    let (prefix, rank) = name.strip_suffix(".prof")?.rsplit_once('.')?;
    Some((prefix, rank.parse().ok()?))
}

pub(crate) fn read(files: &[PathBuf]) -> Result<Run> {
    let mut run = Run::default();
    for file in files {
        run.add(&text::read(file)?).with_context(|| file.display().to_string())?;
    }
    Ok(run)
}

/// Reads all the profiles of a run, joined into one text.
pub(crate) fn parse(text: &str) -> Result<Traffic> {
    let mut run = Run::default();
    run.add(text)?;
    run.finish()
}

#[derive(Default)]
pub(crate) struct Run {
    profiles: usize,
    /// One more than the highest rank that any profile mentions.
    ranks: usize,
    /// The size of `MPI_COMM_WORLD`.
    world: Option<usize>,
    amounts: Amounts,
}

impl Run {
    fn add(&mut self, text: &str) -> Result<()> {
        lines(text)
            .try_for_each(|(line, number)| self.add_line(line).with_context(|| format!("line {number}")))
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        // A profile that has been through a spreadsheet may have lost its tabs.
        let mut fields = line.split([' ', '\t', ',', ';', '"']).filter(|field| !field.is_empty());
        match fields.next() {
            // The program's messages, those inside collectives, and one-sided puts and gets. The
            // lines marked C count the collectives a second time.
            Some("E" | "I" | "S" | "R") => {
                let (rank, peer) = (parse_count(fields.next())?, parse_count(fields.next())?);
                let bytes = parse_amount(fields.next().unwrap_or_default())?;
                ensure!(
                    fields.next() == Some("bytes"),
                    "{} is truncated, expected \"bytes\" after the amount",
                    text::quoted(line)
                );
                self.amounts.add(rank, peer, bytes)?;
                self.ranks = self.ranks.max(rank.max(peer) + 1);
            }
            Some("D") if fields.next() == Some("MPI_COMM_WORLD") => {
                let size = fields.filter(|field| field.parse::<u32>().is_ok()).count();
                let first = *self.world.get_or_insert(size);
                ensure!(
                    size == first,
                    "MPI_COMM_WORLD has {size} ranks, expected {first} as in the first profile"
                );
            }
            _ => self.profiles += usize::from(line.trim() == HEADER),
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Traffic> {
        let (profiles, ranks) = (self.profiles, self.ranks.max(self.world.unwrap_or(self.profiles)));
        ensure!(profiles == ranks, "the run had {ranks} ranks, but the profile count is {profiles}");
        self.amounts.finish(ranks)
    }
}
