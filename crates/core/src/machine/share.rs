//! Dividing things evenly.

use itertools::Itertools;

/// Deals `count` things one at a time to places that have `room` for so many, until all are full.
pub fn deal_evenly(count: usize, room: &[usize]) -> Vec<usize> {
    let mut dealt = vec![0; room.len()];
    let rounds = 0..room.iter().copied().max().unwrap_or(0);
    let turns = rounds.flat_map(|round| room.iter().positions(move |&room| room > round));
    turns.take(count).for_each(|place| dealt[place] += 1);
    dealt
}
