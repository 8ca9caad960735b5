//! A count for each node, as Slurm writes it: `72(x2),36`.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use nom::bytes::complete::tag_no_case;
use nom::character::complete::{char, u32 as number};
use nom::combinator::{all_consuming, opt};
use nom::sequence::delimited;
use nom::{IResult, Parser};

use crate::text::quoted;

/// Reads one count for each of `nodes` nodes. A single number serves them all.
pub fn expand(list: &str, nodes: usize) -> Result<Vec<u32>> {
    let runs: Vec<_> = list
        .split(',')
        .map(|item| {
            let run = run(item.trim()).ok().map(|(_, run)| run);
            run.with_context(|| format!("{} is not a count such as 8 or 72(x2)", quoted(item)))
        })
        .try_collect()?;
    if let [(count, None)] = runs[..] {
        return Ok(vec![count; nodes]);
    }
    let runs = runs.iter().map(|&(count, repeat)| (count, repeat.unwrap_or(1) as usize));
    let given: usize = runs.clone().map(|(_, repeat)| repeat).sum();
    ensure!(given == nodes, "{} gives {given} counts for {nodes} nodes", quoted(list));
    Ok(runs.flat_map(|(count, repeat)| std::iter::repeat_n(count, repeat)).collect())
}

/// Writes counts in Slurm's form, such as `72(x2),36`.
pub fn fold(counts: impl IntoIterator<Item = u32>) -> String {
    let item = |(repeat, count): (usize, u32)| match repeat {
        1 => count.to_string(),
        _ => format!("{count}(x{repeat})"),
    };
    counts.into_iter().dedup_with_count().map(item).join(",")
}

fn run(input: &str) -> IResult<&str, (u32, Option<u32>)> {
    all_consuming((number, opt(delimited(tag_no_case("(x"), number, char(')'))))).parse(input)
}
