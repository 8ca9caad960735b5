//! What the ranks of one job send each other.

use crate::traffic::{Flow, Traffic};

pub enum Flows<'a> {
    Lattice(Lattice),
    Matrix(&'a Traffic),
}

/// Workers that talk along each axis. Its flows are never stored.
pub struct Lattice {
    /// Those of a grid nest, and the first varies fastest. Those of a training job may overlap.
    pub axes: Vec<Axis>,
    pub ranks: usize,
    pub workers_per_rank: usize,
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub size: usize,
    /// From a worker to the next on the axis.
    pub stride: usize,
    /// The traffic on each link.
    pub weight: u64,
    pub links: Links,
}

/// Which workers on an axis talk.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    /// Each with the next.
    Chain,
    /// The last with the first, too.
    Ring,
    AllToAll,
}

impl Axis {
    /// The links in one line of workers along it.
    pub fn link_count(&self) -> usize {
        match self.links {
            Links::Chain => self.size - 1,
            Links::Ring => self.size,
            Links::AllToAll => self.size * (self.size - 1) / 2,
        }
    }
}

/// Makes axes of sizes and weights, of which the first varies fastest.
pub fn nest(dimensions: impl IntoIterator<Item = (usize, u64, Links)>) -> Vec<Axis> {
    let mut span = 1;
    let axis = |(size, weight, links)| {
        span *= size;
        Axis { size, stride: span / size, weight, links }
    };
    dimensions.into_iter().map(axis).collect()
}

impl Lattice {
    pub fn new(mut axes: Vec<Axis>, ranks: usize, workers_per_rank: usize) -> Self {
        axes.retain(|axis| axis.size > 1);
        Self { axes, ranks, workers_per_rank }
    }

    /// Calls `visit` with the labels at the ends of each link. `labels` has one for each rank.
    fn visit(&self, labels: &[u32], mut visit: impl FnMut(Flow)) {
        let spread: Vec<u32>;
        let mut labels = labels;
        if self.workers_per_rank > 1 {
            spread =
                labels.iter().flat_map(|&label| std::iter::repeat_n(label, self.workers_per_rank)).collect();
            labels = &spread;
        }
        for &Axis { size, stride, weight, links } in &self.axes {
            let mut pair = |from: &[u32], to: &[u32]| {
                from.iter().zip(to).for_each(|(&from, &to)| visit((from, to, weight)))
            };
            for lines in labels.chunks(size * stride) {
                pair(lines, &lines[stride..]);
                match links {
                    Links::Chain => {}
                    Links::Ring => pair(&lines[(size - 1) * stride..], lines),
                    Links::AllToAll => (2..size).for_each(|step| pair(lines, &lines[step * stride..])),
                }
            }
        }
    }

    fn total(&self) -> u64 {
        let workers = self.ranks * self.workers_per_rank;
        self.axes.iter().map(|axis| (workers / axis.size * axis.link_count()) as u64 * axis.weight).sum()
    }
}

impl Flows<'_> {
    /// Calls `visit` with the traffic between ranks of different labels, such as their nodes.
    /// Two labels may come up many times.
    pub fn between(&self, labels: &[u32], mut visit: impl FnMut(Flow)) {
        let mut pass_on = |flow: Flow| {
            if flow.2 > 0 {
                visit(flow);
            }
        };
        // Nearby flows mostly join the same few labels, and adding them up is cheaper than `visit`.
        let mut held = [(0, 0, 0); 1024];
        let mut add = |flow @ (from, to, amount): Flow| {
            if from != to {
                let slot = &mut held[(from as usize * 37 + to as usize) % 1024];
                if (slot.0, slot.1) == (from, to) {
                    slot.2 += amount;
                } else {
                    pass_on(std::mem::replace(slot, flow));
                }
            }
        };
        match self {
            Self::Lattice(lattice) => lattice.visit(labels, add),
            Self::Matrix(traffic) => {
                for &(from, to, amount) in traffic.flows() {
                    add((labels[from as usize], labels[to as usize], amount));
                }
            }
        }
        held.into_iter().for_each(pass_on);
    }

    /// The sum of the traffic between labels, each part times the `distance` of its two.
    pub fn weighted(&self, labels: &[u32], distance: impl Fn(u32, u32) -> u64) -> u64 {
        let mut sum = 0u64;
        self.between(labels, |(from, to, amount)| {
            sum = sum.saturating_add(amount.saturating_mul(distance(from, to)));
        });
        sum
    }

    /// All the traffic, within nodes too.
    pub fn total(&self) -> u64 {
        match self {
            Self::Lattice(lattice) => lattice.total(),
            Self::Matrix(traffic) => traffic.total(),
        }
    }
}
