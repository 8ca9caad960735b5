//! Which ranks of a communicator share a node.
//!
//! No local MPI call tells where other ranks run, and the recorder sends no message. Under srun,
//! `hostfile.srun` lists each rank's node. Otherwise all nodes are assumed to have equally many consecutive ranks.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs};

use crate::counters::lock;
use crate::mpi::{Handle, Mpi};

static LAYOUTS: Mutex<BTreeMap<Handle, Arc<NodeLayout>>> = Mutex::new(BTreeMap::new());
static WORLD_LAYOUT: LazyLock<WorldLayout> = LazyLock::new(WorldLayout::find);

/// The nodes of the ranks of `MPI_COMM_WORLD`.
#[derive(Debug, PartialEq)]
enum WorldLayout {
    Consecutive {
        ranks_per_node: u32,
    },
    /// An id of each rank's node.
    Listed(Vec<u32>),
}

impl WorldLayout {
    /// From Hydra, Cray's PALS or srun. Hydra is first, since it may itself have been started by srun.
    fn find() -> Self {
        let parse_variable = |name| env::var(name).ok()?.parse::<u32>().ok();
        if let Some(count) = parse_variable("MPI_LOCALNRANKS").or(parse_variable("PMI_LOCAL_SIZE")) {
            return Self::Consecutive { ranks_per_node: count.max(1) };
        }
        let read_hostfile =
            || fs::read_to_string(Path::new(&env::var_os("TOPO_ORDER_DIR")?).join("hostfile.srun")).ok();
        Self::from_step(&env::var("SLURM_GTIDS").unwrap_or_default(), &read_hostfile().unwrap_or_default())
    }

    /// `hostfile` is ignored unless it has a node with exactly `local_ranks`: it may be another step's.
    fn from_step(local_ranks: &str, hostfile: &str) -> Self {
        let local_ranks: Vec<usize> = local_ranks.split(',').filter_map(|rank| rank.parse().ok()).collect();
        let mut ids = HashMap::new();
        let get_id = |(host, rank)| *ids.entry(host).or_insert(rank);
        let nodes: Vec<u32> = hostfile.lines().zip(0..).map(get_id).collect();
        let local_node = local_ranks.first().and_then(|&rank| nodes.get(rank));
        let listed_ranks = (0..nodes.len()).filter(|&rank| nodes.get(rank) == local_node);
        if local_node.is_some() && listed_ranks.eq(local_ranks.iter().copied()) {
            Self::Listed(nodes)
        } else {
            Self::Consecutive { ranks_per_node: local_ranks.len().max(1) as u32 }
        }
    }

    fn get_node_id(&self, world_rank: u32) -> u32 {
        match self {
            Self::Consecutive { ranks_per_node } => world_rank / ranks_per_node,
            Self::Listed(nodes) => nodes.get(world_rank as usize).copied().unwrap_or(world_rank),
        }
    }
}

/// All ranks are those of the communicator.
pub struct NodeLayout {
    /// For each rank, its node's index in `leaders`.
    pub node_indices: Vec<usize>,
    /// The lowest rank of each node, in ascending order.
    pub leaders: Vec<usize>,
    /// The ranks on this node, in ascending order.
    pub local_ranks: Vec<usize>,
}

impl NodeLayout {
    /// `node_ids` has an entry for each rank.
    pub fn new(node_ids: impl IntoIterator<Item = u32>, own_rank: usize) -> Self {
        let (mut leaders, mut indices_by_node) = (Vec::new(), HashMap::new());
        let get_node_index = |(rank, node_id)| {
            *indices_by_node.entry(node_id).or_insert_with(|| {
                leaders.push(rank);
                leaders.len() - 1
            })
        };
        let node_indices: Vec<_> = node_ids.into_iter().enumerate().map(get_node_index).collect();
        let is_local = |&rank: &usize| node_indices[rank] == node_indices[own_rank];
        let local_ranks = (0..node_indices.len()).filter(is_local).collect();
        Self { node_indices, leaders, local_ranks }
    }
}

pub fn find_layout(mpi: &Mpi, communicator: Handle) -> Arc<NodeLayout> {
    if let Some(layout) = lock(&LAYOUTS).get(&communicator) {
        return layout.clone();
    }
    let node_ids =
        mpi.list_world_ranks(communicator).into_iter().map(|rank| WORLD_LAYOUT.get_node_id(rank as u32));
    let layout = Arc::new(NodeLayout::new(node_ids, mpi.membership(communicator).rank));
    lock(&LAYOUTS).insert(communicator, layout.clone());
    layout
}

pub fn forget_layout(communicator: Handle) {
    lock(&LAYOUTS).remove(&communicator);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rank_of_each_node_is_its_leader() {
        let layout = NodeLayout::new([3, 0, 3, 1, 0], 4);
        assert_eq!(layout.node_indices, [0, 1, 0, 2, 1]);
        assert_eq!((layout.leaders, layout.local_ranks), (vec![0, 1, 3], vec![1, 4]));
    }

    #[test]
    fn only_a_hostfile_that_agrees_with_the_local_ranks_is_used() {
        let hostfile = "a\nb\na\nb\nc\n";
        assert_eq!(WorldLayout::from_step("1,3", hostfile), WorldLayout::Listed(vec![0, 1, 0, 1, 4]));
        for (local_ranks, ranks_per_node) in [("0,1", 2), ("1", 1), ("5,6,7", 3), ("", 1)] {
            assert_eq!(
                WorldLayout::from_step(local_ranks, hostfile),
                WorldLayout::Consecutive { ranks_per_node }
            );
        }
    }
}
