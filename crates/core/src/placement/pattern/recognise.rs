//! Finds the grid or torus that a matrix looks like.
//!
//! A pattern gives all links of an axis the same traffic, so it explains a link's traffic only up to
//! their mean, and only beyond what any two ranks exchange. Sums and quotients in IEEE 754 are exact
//! to the bit, so every machine gets the same answer.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::flows::{Axis, Links};
use super::kind::Pattern;
use super::shape::{Dimension, Shape};
use crate::traffic::{Flow, Traffic};

/// The least that a pattern must explain: of all the traffic, and of what is not spread evenly.
const LEAST_SHARE: f64 = 0.25;
const LEAST_UNEVEN_SHARE: f64 = 0.5;
/// A further axis must explain this share, or it is only noise.
const AXIS_PRICE: f64 = 1e-4;
/// How many times as much all-to-all groups must explain for the traffic to be theirs.
const GROUPS_LEAD: f64 = 1.1;
/// With more axes, nearly all ranks are each other's diagonal neighbours.
const MOST_AXES_WITH_DIAGONALS: usize = 4;
/// How far a weight may be rounded, and how many times lighter than the heaviest it is written at most.
const ROUNDING: f64 = 0.11;
const WIDEST_RATIO: f64 = 1000.0;

#[derive(Debug, Clone)]
pub struct Likeness {
    pub pattern: Pattern,
    /// The part of the traffic that it explains, from 0 to 1.
    pub share: f64,
    /// The part of the traffic that is in `share` and passes between diagonal neighbours.
    pub diagonal_share: f64,
}

/// The ring, grid or torus that explains most of `traffic`, if there is one.
pub fn recognise(traffic: &Traffic) -> Option<Likeness> {
    let (ranks, pairs, total) = (traffic.ranks(), traffic.pairs(), traffic.total() as f64);
    if pairs.is_empty() {
        return None;
    }
    let offsets = Offsets::new(ranks, &pairs);
    let [grid, torus] = [Links::Chain, Links::Ring].map(|links| offsets.best_axes(links, AXIS_PRICE * total));
    let axes = if torus.0 > grid.0 { torus.1 } else { grid.1 };
    let fit = Fit::new(&axes, ranks, &pairs);
    let explained = fit.along_axes + fit.diagonal;
    // The rows of a pencil FFT pass for small rings, and a plan for those would cut them.
    let in_groups = offsets.best_axes(Links::AllToAll, AXIS_PRICE * total).0 - fit.even;
    let is_good = fit.along_axes > (in_groups / GROUPS_LEAD).max(0.0)
        && explained >= (LEAST_SHARE * total).max(LEAST_UNEVEN_SHARE * (total - fit.even));
    is_good.then(|| Likeness {
        pattern: pattern(&axes, &fit.weights),
        share: explained / total,
        diagonal_share: fit.diagonal / total,
    })
}

/// The pairs of ranks that talk, by the difference of their ranks.
struct Offsets {
    ranks: usize,
    /// Those of the number of ranks, rising. Each axis leads from one to a multiple of it.
    divisors: Vec<usize>,
    /// The lower rank and the traffic of each pair.
    pairs: FxHashMap<usize, Vec<(u32, f64)>>,
    pair_count: usize,
}

impl Offsets {
    fn new(ranks: usize, all: &[Flow]) -> Self {
        let small = (1..=ranks.isqrt()).filter(|&divisor| ranks.is_multiple_of(divisor));
        let divisors = small.flat_map(|divisor| [divisor, ranks / divisor]).sorted().dedup().collect_vec();
        let mut pairs = FxHashMap::<_, Vec<_>>::default();
        for &(low, high, amount) in all {
            pairs.entry((high - low) as usize).or_default().push((low, amount as f64));
        }
        Self { ranks, divisors, pairs, pair_count: all.len() }
    }

    /// The nested axes that explain the most, less a `price` for each, and that amount.
    fn best_axes(&self, links: Links, price: f64) -> (f64, Vec<Axis>) {
        let mut best = vec![(0.0, Vec::new())];
        for &span in &self.divisors[1..] {
            let inner = self.divisors.iter().zip(&best).filter(|&(stride, _)| span % stride == 0);
            let extended = inner.map(|(&stride, (explained, axes)): (_, &(f64, Vec<Axis>))| {
                let axis = Axis { size: span / stride, stride, weight: 1, links };
                (explained + self.explained_by(&axis) - price, [&axes[..], &[axis]].concat())
            });
            best.extend(extended.max_by(|one, other| one.0.total_cmp(&other.0)));
        }
        best.pop().unwrap_or_default()
    }

    fn explained_by(&self, axis: &Axis) -> f64 {
        let (span, pairs) = (axis.stride * axis.size, self.ranks / axis.size * pair_count(axis));
        let steps = match axis.links {
            // Such groups are mostly silent, and slow to look through.
            Links::AllToAll if pairs > 2 * self.pair_count => return 0.0,
            Links::AllToAll => (1..axis.size).collect_vec(),
            _ => [1].into_iter().chain(wraps(axis).then_some(axis.size - 1)).collect(),
        };
        let on_axis = steps.into_iter().map(|step| step * axis.stride).flat_map(|offset| {
            let alike = self.pairs.get(&offset).into_iter().flatten();
            alike.filter(move |&&(low, _)| low as usize % span + offset < span)
        });
        let amounts = on_axis.map(|&(_, amount)| amount).collect_vec();
        let mean = amounts.iter().sum::<f64>() / pairs as f64;
        amounts.iter().map(|amount| amount.min(mean)).sum()
    }
}

/// Whether the ends of an axis are a pair of their own. In a ring of two, one pair has both links.
fn wraps(axis: &Axis) -> bool {
    axis.links == Links::Ring && axis.size > 2
}

fn pair_count(axis: &Axis) -> usize {
    if axis.size == 2 { 1 } else { axis.link_count() }
}

/// How the traffic divides, for one set of axes.
struct Fit {
    /// The traffic on a link of each axis.
    weights: Vec<f64>,
    along_axes: f64,
    diagonal: f64,
    /// What all pairs of ranks have alike, as after an all-to-all.
    even: f64,
}

/// The pairs of ranks that are one step apart on each of some axes, and level on the others.
struct Direction {
    /// A bit for each of those axes.
    axes: usize,
    /// Silent ones too.
    pairs: f64,
    amounts: Vec<f64>,
}

impl Direction {
    fn mean(&self) -> f64 {
        self.amounts.iter().sum::<f64>() / self.pairs
    }

    /// The traffic, where no pair counts for more than `most`.
    fn up_to(&self, most: f64) -> f64 {
        self.amounts.iter().map(|amount| amount.min(most)).sum()
    }
}

impl Fit {
    fn new(axes: &[Axis], ranks: usize, pairs: &[Flow]) -> Self {
        let mut near = directions(axes);
        let all_pairs = (ranks * (ranks - 1) / 2) as f64;
        let far_pairs = all_pairs - near.iter().map(|direction| direction.pairs).sum::<f64>();
        let mut far = Direction { axes: 0, pairs: far_pairs, amounts: Vec::new() };
        for &(low, high, amount) in pairs {
            let steps = steps(axes, low, high);
            let direction = near.iter_mut().find(|direction| Some(direction.axes) == steps);
            direction.unwrap_or(&mut far).amounts.push(amount as f64);
        }
        // Where all ranks are near each other, nothing tells diagonal neighbours from noise.
        if far_pairs == 0.0 {
            for diagonal in near.split_off(axes.len()) {
                far.pairs += diagonal.pairs;
                far.amounts.extend(diagonal.amounts);
            }
        }
        let noise = if far.pairs > 0.0 { far.mean() } else { 0.0 };
        let explained =
            |direction: &Direction| (direction.up_to(direction.mean()) - direction.up_to(noise)).max(0.0);
        let (straight, diagonal) = near.split_at(axes.len());
        let weight = |(axis, direction): (&Axis, &Direction)| {
            (direction.mean() - noise).max(0.0) * pair_count(axis) as f64 / axis.link_count() as f64
        };
        Self {
            weights: axes.iter().zip(straight).map(weight).collect(),
            along_axes: straight.iter().map(explained).sum(),
            diagonal: diagonal.iter().map(explained).fold(0.0, |sum, part| sum + part),
            even: near.iter().chain([&far]).map(|direction| direction.up_to(noise)).sum(),
        }
    }
}

/// Along each axis, and then along the diagonals.
fn directions(axes: &[Axis]) -> Vec<Direction> {
    let combinations = if axes.len() <= MOST_AXES_WITH_DIAGONALS { 1usize << axes.len() } else { 0 };
    let diagonals = (0..combinations).filter(|bits| bits.count_ones() > 1);
    let direction = |bits: usize| {
        let ways =
            |(bit, axis): (usize, &Axis)| if bits >> bit & 1 == 1 { 2 * pair_count(axis) } else { axis.size };
        let pairs = axes.iter().enumerate().map(ways).product::<usize>() / 2;
        Direction { axes: bits, pairs: pairs as f64, amounts: Vec::new() }
    };
    (0..axes.len()).map(|bit| 1 << bit).chain(diagonals).map(direction).collect()
}

/// A bit for each axis on which two ranks are one step apart; `None` if they are further on any.
fn steps(axes: &[Axis], mut one: u32, mut other: u32) -> Option<usize> {
    let mut bits = 0;
    for (bit, axis) in axes.iter().enumerate() {
        let size = axis.size as u32;
        match (one % size).abs_diff(other % size) {
            0 => {}
            apart if apart == 1 || (wraps(axis) && apart == size - 1) => bits |= 1 << bit,
            _ => return None,
        }
        (one, other) = (one / size, other / size);
    }
    Some(bits)
}

fn pattern(axes: &[Axis], weights: &[f64]) -> Pattern {
    let dimension = |(axis, weight): (&Axis, u64)| Dimension { size: Some(axis.size), weight };
    let shape = Shape(axes.iter().zip(small_ratios(weights)).rev().map(dimension).collect());
    match axes {
        [Axis { links: Links::Ring, .. }] => Pattern::Ring,
        [Axis { links: Links::Ring, .. }, ..] => Pattern::Torus(shape),
        _ => Pattern::Grid(shape),
    }
}

/// The smallest whole numbers that have about the ratios of `weights`.
fn small_ratios(weights: &[f64]) -> Vec<u64> {
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    // A light axis may be the only one that leaves the nodes, so it keeps a weight.
    let weights =
        weights.iter().map(|&weight| if weight > 0.0 { weight.max(heaviest / WIDEST_RATIO) } else { 0.0 });
    let lightest = weights.clone().filter(|&weight| weight > 0.0).fold(heaviest, f64::min);
    let scaled = |times: u8| weights.clone().map(move |weight| weight / lightest * f64::from(times));
    let is_near_whole = |weight: f64| (weight - weight.round()).abs() <= ROUNDING * weight.round();
    let times = (1..5).find(|&times| scaled(times).all(is_near_whole)).unwrap_or(5);
    scaled(times).map(|weight| weight.round() as u64).collect()
}
