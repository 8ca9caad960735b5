//! The ranks that the labels of a matrix's rows and columns stand for.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use topo_order_core::text::quoted;

/// Returns the rank of each row and of each column. A side without labels has an empty list.
pub(crate) fn resolve_ranks(rows: &[&str], columns: &[&str]) -> Result<[Vec<usize>; 2]> {
    for labels in [rows, columns] {
        if let Some(label) = labels.iter().duplicates().next() {
            bail!("the label {} occurs twice", quoted(label));
        }
    }
    let numbers = parse_numbers(rows).zip(parse_numbers(columns));
    if let Some((mut row_ranks, mut column_ranks)) = numbers {
        let all_ranks = row_ranks.iter().chain(&column_ranks).copied().unique().collect_vec();
        let lowest = all_ranks.iter().copied().min().unwrap_or(0);
        let are_ranks = rows.iter().chain(columns).all(|label| is_rank_label(label));
        if is_sequence(&all_ranks) || are_ranks {
            // The ranks in the gaps are silent, provided that the first rank is known.
            ensure!(
                lowest == 0 || is_sequence(&all_ranks),
                "the labels start at {lowest} and have gaps; label every rank"
            );
            row_ranks.iter_mut().chain(&mut column_ranks).for_each(|rank| *rank -= lowest);
            return Ok([row_ranks, column_ranks]);
        }
    }
    // Names, such as those of hosts, keep their order, and match the columns to the rows.
    if rows.is_empty() {
        return Ok([Vec::new(), (0..columns.len()).collect()]);
    }
    let ranks: FxHashMap<&str, usize> = rows.iter().copied().zip(0..).collect();
    let find_rank = |label: &&str| {
        ranks.get(label).copied().with_context(|| {
            format!("no row has the column's label {}; give both sides the same labels", quoted(label))
        })
    };
    Ok([(0..rows.len()).collect(), columns.iter().map(find_rank).try_collect()?])
}

/// Whether one side counts from 0 and the other from 1.
pub(crate) fn have_different_origins(rows: &[&str], columns: &[&str]) -> bool {
    let get_origin = |labels| parse_numbers(labels).filter(|numbers| is_sequence(numbers))?.into_iter().min();
    rows.len() == columns.len()
        && get_origin(rows).zip(get_origin(columns)).is_some_and(|(one, other)| one != other)
}

/// Whether these are the numbers from 0 or from 1, each once and in any order.
pub(crate) fn is_sequence(numbers: &[usize]) -> bool {
    [0, 1].into_iter().any(|first| numbers.iter().copied().sorted().eq(first..first + numbers.len()))
}

/// The letters of a label, in lower case.
pub(crate) fn get_prefix(label: &str) -> String {
    label.to_lowercase().replace(|character: char| !character.is_alphabetic(), "")
}

fn is_rank_label(label: &str) -> bool {
    matches!(get_prefix(label).as_str(), "" | "rank" | "mpirank" | "task" | "proc" | "process")
}

/// The last number that distinguishes the labels: the 3 of `rank3`, `n01:3` and `3.0`.
fn parse_numbers(labels: &[&str]) -> Option<Vec<usize>> {
    let get_number = |label: &str, index: usize| -> Option<usize> {
        let numbers = label.rsplit(|character: char| !character.is_ascii_digit());
        numbers.filter(|digits| !digits.is_empty()).nth(index)?.parse().ok()
    };
    let get_numbers = |index| labels.iter().map(|label| get_number(label, index)).collect::<Option<Vec<_>>>();
    (0..2).map_while(get_numbers).find(|numbers| numbers.iter().all_unique())
}
