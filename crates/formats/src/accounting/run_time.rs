//! How long a job ran, from whichever columns tell it.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use topo_order_core::text::quoted;

use crate::table::parse_whole_number;
use crate::time_limit::parse_seconds;

/// Each holds the indices of its columns.
#[derive(Clone, Copy)]
pub(crate) enum RunTime {
    Seconds(usize),
    Clock(usize),
    Between(usize, usize),
}

impl RunTime {
    /// Returns `None` if sacct does not know the time. `get_cell` takes the index of a column.
    pub(crate) fn read_seconds<'a>(self, get_cell: impl Fn(usize) -> &'a str) -> Result<Option<u32>> {
        let read = |column: usize, parse: fn(&str) -> Option<i64>| match get_cell(column) {
            "" | "INVALID" | "Unknown" | "None" => Ok(None),
            time => parse(time)
                .map(Some)
                .with_context(|| format!("{} is not a time as sacct writes it by default", quoted(time))),
        };
        let seconds = match self {
            Self::Seconds(column) => read(column, parse_integer)?,
            Self::Clock(column) => {
                read(column, |time| Some(parse_seconds(time).filter(|_| time.contains(':'))? as i64))?
            }
            Self::Between(start, end) => read(end, parse_timestamp)?
                .zip(read(start, parse_timestamp)?)
                .map(|(end, start)| end.saturating_sub(start).max(0)),
        };
        Ok(seconds.and_then(|seconds| seconds.try_into().ok()))
    }
}

fn parse_integer(text: &str) -> Option<i64> {
    parse_whole_number(text)?.try_into().ok()
}

/// Returns the seconds since 1970 of such a number, or of an ISO 8601 time with an optional UTC offset.
fn parse_timestamp(time: &str) -> Option<i64> {
    parse_integer(time).or_else(|| {
        let offset_start = time.rfind(['+', '-']).filter(|&index| index > "YYYY-MM-DD".len());
        let (local_time, offset) = time.split_at(offset_start.unwrap_or(time.len()));
        let local_time = humantime::parse_rfc3339_weak(local_time.trim_end()).ok()?;
        Some(local_time.duration_since(UNIX_EPOCH).ok()?.as_secs() as i64 - parse_utc_offset(offset)?)
    })
}

/// Returns the seconds of `-0600`, `+05:30`, `+02` or an empty offset.
fn parse_utc_offset(offset: &str) -> Option<i64> {
    let hours_and_minutes = match offset.replace(':', "") {
        digits if digits.is_empty() => 0,
        digits if digits.len() == 3 => digits.parse::<i64>().ok()? * 100,
        digits => digits.parse().ok().filter(|_| digits.len() == 5)?,
    };
    Some(hours_and_minutes / 100 * 3600 + hours_and_minutes % 100 * 60)
}
