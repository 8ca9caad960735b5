//! How ranks are handed to nodes, as by srun's `--distribution`.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Distribution {
    /// Each node is filled before the next.
    #[default]
    Block,
    /// So many to each node in turn; `Plane(1)` is Slurm's `cyclic`.
    Plane(u32),
}

impl Distribution {
    /// The node of each rank when the nodes in `order` are dealt as many as `tasks` says.
    pub fn over(self, order: impl IntoIterator<Item = usize>, tasks: &[u32]) -> Vec<u32> {
        let at_a_time = match self {
            Self::Block => u32::MAX,
            Self::Plane(size) => size.max(1),
        };
        let mut open: Vec<_> = order.into_iter().map(|node| (node as u32, tasks[node])).collect();
        let mut node_of_rank = Vec::with_capacity(open.iter().map(|&(_, count)| count as usize).sum());
        while !open.is_empty() {
            open.retain_mut(|(node, left)| {
                let count = at_a_time.min(*left);
                node_of_rank.extend(std::iter::repeat_n(*node, count as usize));
                *left -= count;
                *left > 0
            });
        }
        node_of_rank
    }
}
