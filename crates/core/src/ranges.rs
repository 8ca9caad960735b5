//! Lists of numbers as Linux and Slurm write them: `0-3,8,10-11`.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::text::quoted;

/// Reads a list without expanding it, so that the caller can check its size first.
pub fn parse(list: &str) -> Result<Vec<RangeInclusive<u32>>> {
    let range = |item: &str| {
        let (low, high) = item.split_once('-').unwrap_or((item, item));
        let range = low.trim().parse().ok()?..=high.trim().parse().ok()?;
        (!range.is_empty()).then_some(range)
    };
    list.trim()
        .split_terminator(',')
        .map(|item| {
            range(item).with_context(|| format!("{} is not a number or a rising range", quoted(item)))
        })
        .collect()
}

/// Writes numbers in their order, joining consecutive ones.
pub fn fold(numbers: impl IntoIterator<Item = u32>) -> String {
    let runs = numbers.into_iter().map(|number| (number, number)).coalesce(|run, next| {
        if run.1.checked_add(1) == Some(next.0) { Ok((run.0, next.1)) } else { Err((run, next)) }
    });
    let (mut list, mut digits) = (String::new(), std::fmt::NumBuffer::new());
    for (low, high) in runs {
        if !list.is_empty() {
            list.push(',');
        }
        list.push_str(low.format_into(&mut digits));
        if high > low {
            list.push('-');
            list.push_str(high.format_into(&mut digits));
        }
    }
    list
}
