//! Multilevel bisection: merge vertices in pairs until few are left, cut those, and improve the cut
//! at each level on the way back (Hendrickson and Leland, 1995; Karypis and Kumar, 1998).

use itertools::Itertools;

use super::cut::{Cut, Problem};
use super::effort::Effort;
use super::graph::{Edge, Graph, NONE};

/// A graph of so few vertices is cut as it is.
const SMALL: usize = 12;
/// The levels below this share of the vertices cost little and decide much, so they are done twice.
const CHEAP_SHARE: usize = 4;

/// The side of each vertex, with exactly `first` of them on the first. `pinned` keeps vertex 0 there.
pub fn bisect(graph: &Graph, first: usize, pinned: bool, effort: &mut Effort) -> Vec<bool> {
    let sizes = vec![1; graph.len()];
    solve(&Problem { graph, sizes: &sizes, pinned, first: first as i64, slack: 0 }, effort).sides
}

fn solve<'a>(problem: &'a Problem, effort: &mut Effort) -> Cut<'a> {
    let Some(sides) = cut_coarser(problem, effort) else {
        return grow(problem, effort).or(grow(problem, effort));
    };
    let mut cut = Cut::new(problem, sides, effort);
    cut.improve(effort);
    cut
}

/// Starts one side from a random vertex. Improving the cut then grows it to its size.
fn grow<'a>(problem: &'a Problem, effort: &mut Effort) -> Cut<'a> {
    let (count, side) = (problem.graph.len(), effort.random.bool());
    let mut sides = vec![!side; count];
    sides[effort.random.usize(..count)] = side;
    sides[0] &= !problem.pinned;
    let mut cut = Cut::new(problem, sides, effort);
    cut.improve(effort);
    cut
}

/// The cut of a coarser graph, unless this one is small or hardly shrinks.
fn cut_coarser(problem: &Problem, effort: &mut Effort) -> Option<Vec<bool>> {
    let count = problem.graph.len();
    if count <= SMALL {
        return None;
    }
    let mut attempts = [true, false].into_iter().map(|choosy| pair_up(problem, choosy, effort));
    let pairs = attempts.find(|pairs| 10 * pairs.len() <= 9 * count)?;
    let members =
        || pairs.iter().map(|&[one, other]| [one, other].into_iter().take(1 + usize::from(one != other)));
    let mut pair_of = vec![0; count];
    pairs
        .iter()
        .zip(0..)
        .for_each(|(pair, number)| pair.iter().for_each(|&vertex| pair_of[vertex as usize] = number));

    let graph = problem.graph.merge(members(), |vertex| pair_of[vertex as usize]);
    let sizes: Vec<i64> =
        members().map(|pair| pair.map(|vertex| problem.sizes[vertex as usize]).sum()).collect();
    effort.spend(3 * problem.graph.size());
    let slack = sizes.iter().max().map_or(0, |largest| largest / 2);
    let coarse = Problem { graph: &graph, sizes: &sizes, slack, ..*problem };
    let mut cut = solve(&coarse, effort);
    if (pairs.len()..count).contains(&(sizes.iter().sum::<i64>() as usize / CHEAP_SHARE)) {
        cut = cut.or(solve(&coarse, effort));
    }
    Some(pair_of.iter().map(|&pair| cut.sides[pair as usize]).collect())
}

/// Pairs each vertex with a neighbour, or with itself. Vertex 0 is in the first pair.
fn pair_up(problem: &Problem, choosy: bool, effort: &mut Effort) -> Vec<[u32; 2]> {
    let Problem { graph, sizes, first, .. } = *problem;
    let total: i64 = sizes.iter().sum();
    let largest = (total / 8).min(first).min(total - first).max(2);
    let mut order = (0..graph.len() as u32).collect_vec();
    // Shuffling only nearby vertices keeps close the memory that is read together.
    order.chunks_mut(256).for_each(|chunk| effort.random.shuffle(chunk));
    let (mut mates, mut free_sizes) = (vec![NONE; graph.len()], sizes.to_vec());
    for vertex in order {
        if mates[vertex as usize] == NONE {
            let room = largest - sizes[vertex as usize];
            if let Some(mate) = choose_mate(graph.edges(vertex as usize), &free_sizes, room, choosy) {
                (mates[vertex as usize], mates[mate as usize]) = (mate, vertex);
                // No other vertex has room for them now.
                (free_sizes[vertex as usize], free_sizes[mate as usize]) = (largest, largest);
            }
        }
    }
    let pairs = (0..).zip(mates).map(|(vertex, mate)| [vertex, if mate == NONE { vertex } else { mate }]);
    pairs.filter(|[vertex, mate]| vertex <= mate).collect()
}

/// Of the neighbours that fit in `room`, the one with the most traffic for its size. A choosy vertex
/// would rather stay alone than take a light edge, since that welds two heavy clusters together.
fn choose_mate(edges: &[Edge], sizes: &[i64], room: i64, choosy: bool) -> Option<u32> {
    let (mut best, mut heaviest) = ((NONE, 0, 1), 0);
    for edge in edges {
        let (weight, size) = (i64::from(edge.weight), sizes[edge.to as usize]);
        let (_, best_weight, best_size) = best;
        let is_better = (size <= room) & (weight * best_size > best_weight * size);
        best = std::hint::select_unpredictable(is_better, (edge.to, weight, size), best);
        heaviest = heaviest.max(weight);
    }
    let (mate, weight, _) = best;
    (mate != NONE && (!choosy || 2 * weight >= heaviest)).then_some(mate)
}
