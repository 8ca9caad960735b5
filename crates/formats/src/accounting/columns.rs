//! The columns of a listing, and the job in each of its rows.

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, iproduct};
use topo_order_core::hostlist::is_hostlist;
use topo_order_core::text::{check_decoded, quoted};

use super::job::{NONE_ASSIGNED, PastJob};
use super::run_time::RunTime;
use crate::table::{Row, Separator, find_name, normalize_name};

/// sacct's `--format` for all the columns that are read.
pub(crate) const FORMAT: &str = "JobID,User,Partition,Start,ElapsedRaw,NodeList";

/// sacct escapes neither the delimiter nor a line break in these.
const FREE_TEXT_NAMES: &str = "jobname comment admincomment systemcomment constraints container extra \
                               licenses submitline workdir stdin stdout stderr";
/// These contain commas, as do all columns with TRES in their names.
const LIST_NAMES: [&str; 3] = ["nodelist", "partition", "flags"];
/// Bounds the work on a row that has delimiters in two of its cells.
const MAX_SECOND_SURPLUS: usize = 16;

pub(crate) struct Columns {
    count: usize,
    id: usize,
    nodelist: usize,
    user: Option<usize>,
    uid: Option<usize>,
    partition: Option<usize>,
    cluster: Option<usize>,
    start: Option<usize>,
    run_time: RunTime,
    /// The columns that can contain the delimiter.
    unescaped: Vec<usize>,
}

#[derive(PartialEq)]
pub(crate) enum Record<'a> {
    Job(PastJob<'a>),
    /// With its id.
    Step(&'a str),
    /// Users' text in the row leaves doubt where its cells begin.
    Unreadable,
}

impl Columns {
    pub(crate) fn from_header(header: &Row, separator: &Separator) -> Result<Self> {
        let find = |names: &[&str]| header.find_column(|name| find_name(names, name));
        let describe_missing = |name: &str| format!("no column {name}: save with sacct -P --format={FORMAT}");
        let id = find(&["jobid", "jobidraw"])?.with_context(|| describe_missing("JobID"))?;
        let nodelist = find(&["nodelist"])?.with_context(|| describe_missing("NodeList"))?;
        let run_time = find(&["elapsedraw"])?
            .map(RunTime::Seconds)
            .or(find(&["elapsed"])?.map(RunTime::Clock))
            .or(find(&["start"])?.zip(find(&["end"])?).map(|(start, end)| RunTime::Between(start, end)))
            .with_context(|| describe_missing("ElapsedRaw or Elapsed, nor Start and End"))?;
        let is_unescaped = |name: String| {
            find_name(&[FREE_TEXT_NAMES], &name).is_some()
                || *separator == Separator::Csv(b',')
                    && (LIST_NAMES.contains(&&*name) || name.contains("tres"))
        };
        Ok(Self {
            count: header.cell_count(),
            id,
            nodelist,
            user: find(&["user"])?,
            uid: find(&["uid"])?,
            partition: find(&["partition"])?,
            cluster: find(&["cluster"])?,
            start: find(&["start", "submit"])?,
            run_time,
            unescaped: header.cells().map(normalize_name).positions(is_unescaped).collect(),
        })
    }

    pub(crate) fn has_start(&self) -> bool {
        self.start.is_some()
    }

    pub(crate) fn read_record<'a>(&self, row: &'a Row) -> Result<Record<'a>> {
        let cell_count = row.cell_count();
        if cell_count == self.count {
            return self.read_cells(row, &[]);
        }
        ensure!(
            !self.unescaped.is_empty(),
            "the row has {cell_count} cells, and the header has {}",
            self.count
        );
        // Any two of the unescaped columns may hold the surplus, provided that all valid readings agree.
        let Some(surplus) = cell_count.checked_sub(self.count) else { return Ok(Record::Unreadable) };
        let splits = iproduct!(&self.unescaped, &self.unescaped, 0..=surplus.min(MAX_SECOND_SURPLUS));
        let records = splits
            .filter(|&(one, other, share)| if share == 0 { one == other } else { one < other })
            .filter_map(|(&one, &other, share)| {
                self.read_cells(row, &[(one, surplus - share), (other, share)]).ok()
            });
        Ok(records.filter(|record| self.is_valid(record)).all_equal_value().unwrap_or(Record::Unreadable))
    }

    fn is_valid(&self, record: &Record) -> bool {
        let Record::Job(job) = record else { return true };
        let is_name =
            |name: &str| name.starts_with(|first: char| first.is_ascii_alphabetic()) && is_hostlist(name);
        (job.nodelist == NONE_ASSIGNED || is_name(job.nodelist))
            && (self.user.is_none() || is_name(job.user) && !job.user.contains(','))
            && (self.partition.is_none() || is_name(job.partition))
            && !(job.has_run() && job.partition.contains(','))
    }

    /// `surplus` has the columns that take more than one cell, and how many more.
    fn read_cells<'a>(&self, row: &'a Row, surplus: &[(usize, usize)]) -> Result<Record<'a>> {
        let get_first_cell = |column: usize| {
            column + surplus.iter().filter(|(wide, _)| *wide < column).map(|(_, count)| count).sum::<usize>()
        };
        let get_cell =
            |column: usize| row.join_cells(get_first_cell(column)..=get_first_cell(column + 1) - 1);
        let [user, partition, cluster, start] =
            [self.user.or(self.uid), self.partition, self.cluster, self.start]
                .map(|column| column.map_or("", get_cell));
        let (mut id, nodelist) = (get_cell(self.id), get_cell(self.nodelist));
        let suffix = id.trim_start_matches(|character: char| character.is_ascii_digit());
        let is_id = suffix.len() < id.len() && (suffix.is_empty() || suffix.starts_with(['_', '+', '.']));
        ensure!(is_id, "{} is not a job id", quoted(id));
        // Only jobs have a partition and a user. That tells step 101.0 from job 101 as pandas saves it,
        // and a job from a step whose id is truncated before the dot.
        let has_owner = self.partition.or(self.user).map(|column| !get_cell(column).is_empty());
        if suffix == ".0" && has_owner == Some(true) {
            id = &id[..id.len() - suffix.len()];
        }
        if id.contains('.') || id.ends_with('+') && !has_owner.with_context(|| describe_truncation(id))? {
            return Ok(Record::Step(id));
        }
        let job = PastJob { id, user, partition, cluster, start, nodelist, seconds: None };
        if nodelist.starts_with("None ") {
            return Ok(Record::Job(PastJob { nodelist: NONE_ASSIGNED, ..job }));
        }
        ensure!(!nodelist.ends_with('+'), describe_truncation(nodelist));
        [user, partition, nodelist].into_iter().try_for_each(check_decoded)?;
        Ok(Record::Job(PastJob { seconds: self.run_time.read_seconds(get_cell)?, ..job }))
    }
}

fn describe_truncation(value: &str) -> String {
    format!("sacct truncated {} to the column's width: save the jobs again with -P", quoted(value))
}
