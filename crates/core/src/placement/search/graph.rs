//! Undirected graphs with weighted edges, which the search cuts up.

use crate::placement::pattern::Flows;

#[derive(Clone, Copy, Default)]
pub struct Edge {
    pub to: u32,
    /// Never 0. All the weights of a graph add up to less than 2^31.
    pub weight: u32,
}

pub struct Graph {
    /// Where each vertex's edges start, and where the last one's end.
    starts: Vec<usize>,
    edges: Vec<Edge>,
}

/// Marks a vertex that is left out.
pub const NONE: u32 = u32::MAX;
/// Traffic is halved until its total has so many bits. That leaves one to spare for rounding up.
const TOTAL_BITS: u32 = 30;

impl Graph {
    fn with_capacity(vertices: usize, edges: usize) -> Self {
        let mut starts = Vec::with_capacity(vertices + 1);
        starts.push(0);
        Self { starts, edges: Vec::with_capacity(edges) }
    }

    /// The traffic between sets of ranks. Ranks labelled `vertices` or more are left out.
    pub fn of(flows: &Flows, labels: &[u32], vertices: usize) -> Self {
        let is_inside = |from: u32, to: u32| (from.max(to) as usize) < vertices;
        let (mut starts, mut total) = (vec![0; vertices + 1], 0);
        flows.between(labels, |(from, to, amount)| {
            if is_inside(from, to) {
                starts[from as usize] += 1;
                starts[to as usize] += 1;
                total += amount;
            }
        });
        (0..vertices).for_each(|vertex| starts[vertex + 1] += starts[vertex]);
        let halvings = (total >> TOTAL_BITS).checked_ilog2().map_or(0, |log| log + 1);
        let mut edges = vec![Edge::default(); starts[vertices]];
        flows.between(labels, |(one, other, amount)| {
            if is_inside(one, other) {
                for (from, to) in [(one, other), (other, one)] {
                    starts[from as usize] -= 1;
                    edges[starts[from as usize]] = Edge { to, weight: (amount >> halvings).max(1) as u32 };
                }
            }
        });
        let each_alone = (0..vertices as u32).map(|vertex| [vertex]);
        Self { starts, edges }.merge(each_alone, |vertex| vertex)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Vertices and ends of edges: the work of one look at the whole graph.
    pub fn size(&self) -> usize {
        self.len() + self.edges.len()
    }

    pub fn edges(&self, vertex: usize) -> &[Edge] {
        &self.edges[self.starts[vertex]..self.starts[vertex + 1]]
    }

    /// Makes one vertex of each of `sets`; `set_of` tells the set that a vertex is in.
    pub fn merge(
        &self,
        sets: impl ExactSizeIterator<Item = impl IntoIterator<Item = u32>>,
        set_of: impl Fn(u32) -> u32,
    ) -> Self {
        let mut merged = Self::with_capacity(sets.len(), self.edges.len());
        let (mut weights, mut neighbours) = (vec![0u32; sets.len()], vec![0; sets.len() + 1]);
        for (members, set) in sets.zip(0..) {
            let mut count = 0;
            // With a weight, the set itself never counts as a new neighbour.
            weights[set] = 1;
            for member in members {
                for edge in self.edges(member as usize) {
                    let to = set_of(edge.to);
                    // Writing always and counting sometimes is far quicker than a branch.
                    neighbours[count] = to;
                    count += usize::from(weights[to as usize] == 0);
                    weights[to as usize] += edge.weight;
                }
            }
            weights[set] = 0;
            let edge = |&to: &u32| Edge { to, weight: std::mem::take(&mut weights[to as usize]) };
            merged.edges.extend(neighbours[..count].iter().map(edge));
            merged.starts.push(merged.edges.len());
        }
        merged
    }

    /// The graph among `vertices`, which are numbered anew in that order.
    pub fn part(&self, vertices: &[u32]) -> Self {
        let mut numbers = vec![NONE; self.len()];
        vertices.iter().zip(0..).for_each(|(&vertex, number)| numbers[vertex as usize] = number);
        let ends = vertices.iter().map(|&vertex| self.edges(vertex as usize).len()).sum();
        let (mut starts, mut edges) = (vec![0; vertices.len() + 1], vec![Edge::default(); ends]);
        let mut count = 0;
        for (&vertex, end) in vertices.iter().zip(&mut starts[1..]) {
            for edge in self.edges(vertex as usize) {
                let to = numbers[edge.to as usize];
                edges[count] = Edge { to, ..*edge };
                count += usize::from(to != NONE);
            }
            *end = count;
        }
        edges.truncate(count);
        Self { starts, edges }
    }
}
