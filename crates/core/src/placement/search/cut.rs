//! A cut of a graph into two sides of set sizes, improved after Fiduccia and Mattheyses (1982).

use super::effort::Effort;
use super::graph::Graph;
use super::queue::Queue;

const MOST_PASSES: usize = 8;
/// A pass that saves less than one part in so many is the last.
const SLIGHT: i64 = 1000;

/// What there is to cut. The first side is `false`.
pub struct Problem<'a> {
    pub graph: &'a Graph,
    pub sizes: &'a [i64],
    /// Whether vertex 0 must stay on the first side.
    pub pinned: bool,
    /// The size that the first side must have.
    pub first: i64,
    /// How far it may be off.
    pub slack: i64,
}

pub struct Cut<'a> {
    problem: &'a Problem<'a>,
    pub sides: Vec<bool>,
    /// What moving each vertex would save.
    gains: Vec<i64>,
    cost: i64,
    /// How much too large the first side is.
    excess: i64,
}

impl<'a> Cut<'a> {
    pub fn new(problem: &'a Problem<'a>, sides: Vec<bool>, effort: &mut Effort) -> Self {
        let (mut gains, mut cost, mut excess) = (Vec::with_capacity(sides.len()), 0, -problem.first);
        for (vertex, &side) in sides.iter().enumerate() {
            let (mut across, mut all) = (0, 0);
            for edge in problem.graph.edges(vertex) {
                across += i64::from(edge.weight) * i64::from(sides[edge.to as usize] != side);
                all += i64::from(edge.weight);
            }
            gains.push(2 * across - all);
            if side { cost += across } else { excess += problem.sizes[vertex] }
        }
        effort.spend(problem.graph.size());
        Self { problem, sides, gains, cost, excess }
    }

    /// Lower is better: the right sizes come first, then the cost.
    fn rating(&self) -> (i64, i64) {
        ((self.excess.abs() - self.problem.slack).max(0), self.cost)
    }

    /// The better of two cuts.
    pub fn or(self, other: Self) -> Self {
        std::cmp::min_by_key(self, other, Self::rating)
    }

    pub fn improve(&mut self, effort: &mut Effort) {
        for _ in 0..MOST_PASSES {
            let (misfit, cost) = self.rating();
            self.pass(effort);
            if self.rating() >= (misfit, cost - cost / SLIGHT) {
                break;
            }
        }
    }

    /// Moves the best vertex again and again, even at a loss, until many moves have brought nothing.
    /// Then it goes back to the best cut seen.
    fn pass(&mut self, effort: &mut Effort) {
        let count = self.sides.len();
        let patience = (count / 8).clamp(6, 50);
        let mut queues = [false, true].map(|side| {
            Queue::new(self.sides.iter().zip(&self.gains).map(|(&own, &gain)| (own == side).then_some(gain)))
        });
        if self.problem.pinned {
            queues[0].remove(0);
        }
        let (mut moves, mut best, mut kept) = (Vec::with_capacity(2 * patience), self.rating(), 0);
        while moves.len() < kept + patience
            && let Some(vertex) = self.choose(&mut queues)
        {
            queues[usize::from(self.sides[vertex])].remove(vertex);
            moves.push(vertex);
            self.flip(vertex, |neighbour, side, gain| {
                queues[usize::from(side)].update(neighbour, gain, moves.len());
            });
            effort.spend(4 * self.problem.graph.edges(vertex).len() + 16);
            if self.rating() < best {
                (best, kept) = (self.rating(), moves.len());
            }
        }
        moves[kept..].iter().for_each(|&vertex| self.flip(vertex, |_, _, _| ()));
        effort.spend(2 * count + 64);
    }

    /// The best vertex of the side that is too large, or of either if neither is.
    fn choose(&self, queues: &mut [Queue; 2]) -> Option<usize> {
        let best = if self.excess.abs() > self.problem.slack {
            queues[usize::from(self.excess < 0)].best()
        } else {
            queues[0].best().max(queues[1].best())
        };
        best.map(|(_, vertex)| vertex)
    }

    /// Moves a vertex, and tells `changed` the number, side and gain of each neighbour.
    fn flip(&mut self, vertex: usize, mut changed: impl FnMut(usize, bool, i64)) {
        let (side, size) = (self.sides[vertex], self.problem.sizes[vertex]);
        self.cost -= self.gains[vertex];
        self.excess += if side { size } else { -size };
        self.gains[vertex] = -self.gains[vertex];
        self.sides[vertex] = !side;
        for edge in self.problem.graph.edges(vertex) {
            let (neighbour, change) = (edge.to as usize, 2 * i64::from(edge.weight));
            let is_left = self.sides[neighbour] == side;
            self.gains[neighbour] += std::hint::select_unpredictable(is_left, change, -change);
            changed(neighbour, self.sides[neighbour], self.gains[neighbour]);
        }
    }
}
