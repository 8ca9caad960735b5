//! Reads sacct's output a line at a time, since it can outgrow the memory.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rustc_hash::FxHashMap;
use topo_order_core::text::quoted;

use super::columns::{Columns, FORMAT, Record};
use super::job::{Entry, PastJob};
use super::json;
use crate::table::{Reader, Row, Separator, has_digit, is_rule, is_total_row};

/// Calls `visit` for each job of a listing or of `sacct --json`, and skips the jobs' steps.
pub fn read(input: impl Read, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut reader = Reader::new(BufReader::with_capacity(1 << 16, decoded), Separator::Spaces);
    let mut listing = Listing::default();
    while let Some(&first_byte) = reader.input_mut().fill_buf()?.first() {
        if first_byte == b'{' && listing.columns.is_none() {
            return json::read(reader.input_mut(), visit);
        }
        reader.read_line()?;
        let line_number = reader.line_number();
        listing
            .add_line(&mut reader, &mut visit)
            .with_context(|| format!("line {line_number}: {}", quoted(&reader.line())))?;
    }
    ensure!(
        listing.columns.is_some(),
        "no line has sacct's header, with JobID and NodeList: save with sacct -P --format={FORMAT}, \
         without --noheader, and do not compress it"
    );
    listing.finish_section()
}

#[derive(Default)]
struct Listing {
    columns: Option<Columns>,
    /// A header without delimiters. The widths of its columns are in the next line.
    aligned_header: Option<String>,
    has_jobs: bool,
    first_step_id: Option<String>,
    /// Without a start time: how often each hash of an id and a run time has occurred below this header.
    run_counts: FxHashMap<u64, u32>,
}

impl Listing {
    fn add_line(
        &mut self,
        reader: &mut Reader<impl BufRead>,
        visit: &mut impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let line = reader.line();
        if line.bytes().all(|byte| b" \t,;|\"".contains(&byte)) || line.starts_with("sacct: ") {
            return Ok(());
        }
        if let Some(header) = self.aligned_header.take()
            && (line.starts_with('-') || header.to_ascii_lowercase().contains("nodelist"))
        {
            ensure!(
                line.bytes().all(|byte| b"- ".contains(&byte)),
                "the header above has neither delimiters nor sacct's line of dashes below it"
            );
            let widths = line.split_whitespace().map(str::len).collect();
            return self.start_section(&header, Separator::Aligned(widths), reader);
        }
        if is_header(&line) {
            let header = line.into_owned();
            match find_delimiter(&header) {
                Some(delimiter) => {
                    self.start_section(&header, Separator::from_delimiter(delimiter), reader)?
                }
                None => self.aligned_header = Some(header),
            }
            return Ok(());
        }
        let Some(columns) = &self.columns else { return Ok(()) };
        let is_comment = line.starts_with('#') || is_rule(line.as_bytes());
        let row = reader.split_line()?;
        match columns.read_record(&row) {
            Ok(Record::Job(job)) if columns.has_start() => self.visit_job(job, visit),
            Ok(Record::Job(job)) => {
                // sacct lists each run once, so a repeated id is a requeued job's next run.
                let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((job.id, job.seconds));
                let run_count = self.run_counts.entry(hash).or_default();
                *run_count += 1;
                let start = &format!("{} {run_count}", job.seconds.unwrap_or(0));
                self.visit_job(PastJob { start, ..job }, visit)
            }
            Ok(Record::Step(id)) => {
                self.first_step_id.get_or_insert_with(|| id.to_owned());
                Ok(())
            }
            _ if is_comment || is_total_row(row.filled_cells()) => Ok(()),
            Ok(Record::Unreadable) => visit(Entry::Unreadable(row.line_number)),
            Err(_) if row.is_caption() => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Each of several joined listings has its own header.
    fn start_section(
        &mut self,
        header: &str,
        separator: Separator,
        reader: &mut Reader<impl BufRead>,
    ) -> Result<()> {
        self.finish_section()?;
        self.columns = Some(Columns::from_header(&Row::parse(header, separator.clone())?, &separator)?);
        self.run_counts.clear();
        reader.set_separator(separator);
        Ok(())
    }

    fn finish_section(&mut self) -> Result<()> {
        if let (false, Some(id)) = (std::mem::take(&mut self.has_jobs), self.first_step_id.take()) {
            bail!("the listing has no jobs, only ids of steps such as {}; save job ids as text", quoted(&id));
        }
        Ok(())
    }

    fn visit_job(&mut self, job: PastJob, visit: &mut impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.has_jobs = true;
        visit(Entry::Job(job))
    }
}

fn is_header(line: &str) -> bool {
    if has_digit(line) || line.contains('=') {
        return false;
    }
    let line = line.to_ascii_lowercase();
    let is_cell = |(start, name): (usize, &str)| !line[start + name.len()..].starts_with(':');
    ["jobid", "job id", "job_id"].iter().any(|name| line.match_indices(name).any(is_cell))
        && !line.contains("sacct")
}

/// `--delimiter` may be any text, so it is what follows the first name. It is `None` for spaces.
fn find_delimiter(header: &str) -> Option<&str> {
    let gaps = header.split(|character: char| character.is_ascii_alphabetic() || character == '_');
    let delimiter = gaps.skip(1).map(|gap| gap.trim_matches([' ', '"'])).find(|gap| !gap.is_empty())?;
    // Empty columns of a spreadsheet repeat it.
    Some(
        [",", ";", "\t"]
            .into_iter()
            .find(|unit| delimiter.trim_matches(|any| unit.contains(any)).is_empty())
            .unwrap_or(delimiter),
    )
}
