//! Who will read a plan, and how far it lets ranks scatter.
//!
//! Most launchers tell MPI which ranks share a node in one text, the process map, for which there is
//! only so much room. It reads `(vector,(0,4,8),(2,1,3))`: 8 ranks on each of 4 nodes from node 0,
//! then 3 on node 2.

use std::fmt::{self, Write};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::distribution::Distribution;

/// The interface through which srun starts MPI.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Pmi {
    /// None, or one that gets a whole table of ranks.
    None,
    Pmi2,
    Pmix,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LauncherConstraint {
    /// Open MPI's mpirun, or anything else that takes any placement.
    Rankfile,
    /// The mpiexec of MPICH or Intel MPI, with a machinefile.
    Machinefile,
    /// srun with `--distribution=arbitrary`.
    Hostfile(Pmi),
    /// An srun that the plugin orders. Its nodes hand MPI the map themselves.
    Step(Pmi),
    /// A launcher that takes an order of nodes, and deals the ranks to them in this way.
    NodeList(Distribution),
}

/// A value of PMI-2 holds 1,024 bytes, and the oldest clients read its whole reply into as many.
const PMI2_BYTES: usize = 1024 - 64;
/// One environment variable, with its name.
const VARIABLE_BYTES: usize = (128 << 10) - 64;
/// srun takes about a second to write a map of this length, and four for twice as much.
const PMIX_BYTES: usize = 1 << 20;

impl LauncherConstraint {
    /// The longest process map, in bytes, with which a job still starts.
    pub fn max_map_bytes(self) -> Option<usize> {
        match self {
            Self::Machinefile | Self::Hostfile(Pmi::Pmi2) | Self::Step(Pmi::Pmi2) => Some(PMI2_BYTES),
            Self::Hostfile(Pmi::Pmix) => Some(VARIABLE_BYTES),
            Self::Step(Pmi::Pmix) => Some(PMIX_BYTES),
            Self::Rankfile | Self::NodeList(_) | Self::Hostfile(Pmi::None) | Self::Step(Pmi::None) => None,
        }
    }

    /// Whether it can follow a placement, which holds each rank's place in Slurm's list of nodes.
    pub fn accepts(self, placed: &[u32]) -> bool {
        let fits = |placed| self.max_map_bytes().is_none_or(|max_bytes| is_map_within(placed, max_bytes));
        match self {
            Self::NodeList(distribution) => {
                let (order, dealt) = renumber_by_lowest_rank(placed);
                let mut tasks = vec![0; order.len()];
                dealt.iter().for_each(|&node| tasks[node as usize] += 1);
                distribution.over(0..order.len(), &tasks) == dealt
            }
            Self::Machinefile | Self::Step(Pmi::Pmi2) => fits(&renumber_by_lowest_rank(placed).1),
            _ => fits(placed),
        }
    }
}

impl fmt::Display for LauncherConstraint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Machinefile | Self::Hostfile(Pmi::Pmi2) | Self::Step(Pmi::Pmi2) => "PMI-2's map of ranks",
            Self::Hostfile(Pmi::Pmix) | Self::Step(Pmi::Pmix) => "PMIx's map of ranks",
            Self::NodeList(_) => "a list of nodes",
            Self::Rankfile | Self::Hostfile(Pmi::None) | Self::Step(Pmi::None) => "a list of ranks",
        })
    }
}

/// The process map for the node of each rank, as Slurm 22.05 to 26.05 write it.
pub fn format_process_map(node_of_rank: &[u32]) -> String {
    let mut map = "(vector".to_owned();
    entries(node_of_rank).for_each(|[first, nodes, ranks]| _ = write!(map, ",({first},{nodes},{ranks})"));
    map + ")"
}

fn is_map_within(node_of_rank: &[u32], max_bytes: usize) -> bool {
    let count_digits = |number: usize| number.checked_ilog10().unwrap_or(0) as usize + 1;
    let mut length = "(vector)".len();
    entries(node_of_rank).all(|entry| {
        length += ",(,,)".len() + entry.map(count_digits).iter().sum::<usize>();
        length <= max_bytes
    })
}

fn entries(node_of_rank: &[u32]) -> impl Iterator<Item = [usize; 3]> {
    let runs = node_of_rank.iter().dedup_with_count().map(|(ranks, &node)| [node as usize, 1, ranks]);
    runs.coalesce(|entry @ [first, nodes, ranks], run| {
        if run == [first + nodes, 1, ranks] { Ok([first, nodes + 1, ranks]) } else { Err((entry, run)) }
    })
}

/// The nodes in the order of their lowest ranks, and each rank's index into those.
pub fn renumber_by_lowest_rank(placed: &[u32]) -> (Vec<usize>, Vec<u32>) {
    let mut position = vec![u32::MAX; placed.iter().max().map_or(0, |&last| last as usize + 1)];
    let mut order = Vec::with_capacity(position.len());
    for &node in placed {
        if position[node as usize] == u32::MAX {
            position[node as usize] = order.len() as u32;
            order.push(node as usize);
        }
    }
    (order, placed.iter().map(|&node| position[node as usize]).collect())
}
