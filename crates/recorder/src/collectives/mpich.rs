//! The algorithms that MPICH 4 and 5 select by default, with the thresholds of their `generic.json`.
//! Reductions are assumed to be commutative.

use super::algorithms::Group;
use super::nodes::NodeLayout;

const MAX_BINOMIAL_BCAST_BYTES: u64 = 12 << 10;
const MAX_SHORT_REDUCTION_BYTES: u64 = 2 << 10;
/// The totals from which a ring, or pairwise exchange, replaces the logarithmic algorithms.
const LONG_TOTAL_BYTES: u64 = 512 << 10;
const LONG_BRUCK_ALLGATHER_BYTES: u64 = 80 << 10;
const MIN_SCATTER_BCAST_SIZE: usize = 8;
/// MPICH evaluates this rule, `comm_size<8`, as if it were `<=`.
const MIN_BRUCK_ALLTOALL_SIZE: usize = 9;

/// The data of a reduction.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub bytes: u64,
    pub element_count: u64,
    pub has_builtin_operation: bool,
}

impl Reduction {
    fn can_be_split(self, group: Group) -> bool {
        self.has_builtin_operation && self.element_count >= 1 << group.size.ilog2()
    }
}

pub fn model_bcast(group: Group, nodes: &NodeLayout, root: usize, bytes: u64, is_blocking: bool) {
    let is_flat = if group.size.is_power_of_two() {
        bytes >= LONG_TOTAL_BYTES
    } else {
        bytes >= MAX_BINOMIAL_BCAST_BYTES
    };
    if is_blocking && is_flat && group.size >= MIN_SCATTER_BCAST_SIZE {
        return model_flat_bcast(group, root, bytes);
    }
    let local_root = nodes.local_ranks.binary_search(&root).unwrap_or(0);
    group.with_members(&nodes.local_ranks, |node| model_flat_bcast(node, local_root, bytes));
    group.with_members(&nodes.leaders, |leaders| model_flat_bcast(leaders, nodes.node_indices[root], bytes));
}

/// A long message is scattered and then gathered by all.
fn model_flat_bcast(group: Group, root: usize, bytes: u64) {
    group.with_root(root, |group| {
        if group.size < MIN_SCATTER_BCAST_SIZE || bytes <= MAX_BINOMIAL_BCAST_BYTES {
            return group.send_to_children(|_| bytes);
        }
        let sum_blocks = |block_count| bytes * block_count / group.size as u64;
        group.send_to_children(sum_blocks);
        if group.size.is_power_of_two() && bytes <= LONG_TOTAL_BYTES {
            group.exchange_recursively(|distance| sum_blocks(distance as u64));
        } else {
            group.run_ring_allgather(|_, block_count| sum_blocks(block_count as u64));
        }
    });
}

pub fn model_reduce(group: Group, nodes: &NodeLayout, root: usize, data: Reduction) {
    let local_root = nodes.local_ranks.binary_search(&root).unwrap_or(0);
    group.with_members(&nodes.local_ranks, |node| model_flat_reduce(node, local_root, data));
    group.with_members(&nodes.leaders, |leaders| model_flat_reduce(leaders, nodes.node_indices[root], data));
}

/// A long vector is reduced by recursive halving, and its parts are gathered along the same edges.
fn model_flat_reduce(group: Group, root: usize, data: Reduction) {
    if data.bytes <= MAX_SHORT_REDUCTION_BYTES || !data.can_be_split(group) {
        return group.with_root(root, |group| group.send_to_parent(|_| data.bytes));
    }
    // A root that takes no part in the halving replaces rank 0 in the gather.
    let pair_count = group.size - (1 << group.size.ilog2());
    let is_root_excluded = root < 2 * pair_count && root % 2 == 1;
    let gather_root = match root {
        _ if is_root_excluded => 0,
        _ if root < 2 * pair_count => root / 2,
        _ => root - pair_count,
    };
    group.with_power_of_two(0, [data.bytes, 0], |halving| {
        let get_bytes = |distance: usize| data.bytes / (2 * distance as u64);
        halving.exchange_recursively(get_bytes);
        match (halving.rank ^ gather_root).checked_ilog2().map(|bit| 1 << bit) {
            Some(distance) if halving.rank ^ distance == gather_root => {
                (group.send)(root, get_bytes(distance))
            }
            Some(distance) => (halving.send)(halving.rank ^ distance, get_bytes(distance)),
            None => (group.send)(root, data.bytes / halving.size as u64),
        }
    });
}

pub fn model_allreduce(group: Group, nodes: &NodeLayout, data: Reduction, is_blocking: bool) {
    if !is_blocking {
        return model_flat_allreduce(group, data, MAX_SHORT_REDUCTION_BYTES);
    }
    let model_blocking = |group: Group| model_flat_allreduce(group, data, 8);
    if nodes.leaders.len() == 1 {
        return model_blocking(group);
    }
    group.with_members(&nodes.leaders, model_blocking);
    group.with_members(&nodes.local_ranks, |node| {
        model_flat_reduce(node, 0, data);
        model_flat_bcast(node, 0, data.bytes);
    });
}

/// A long vector is halved at each step, and then gathered along the same edges.
fn model_flat_allreduce(group: Group, data: Reduction, max_short_bytes: u64) {
    let is_split = data.bytes > max_short_bytes && data.can_be_split(group);
    group.with_power_of_two(1, [data.bytes; 2], |group| {
        group.exchange_recursively(
            |distance| if is_split { data.bytes / distance as u64 } else { data.bytes },
        );
    });
}

/// `sum_blocks` takes a first rank and a rank count, which may wrap around.
pub fn model_allgather(group: Group, sum_blocks: impl Fn(usize, usize) -> u64) {
    let total_bytes = sum_blocks(0, group.size);
    if group.size.is_power_of_two() && total_bytes < LONG_TOTAL_BYTES {
        group.exchange_recursively(|distance| sum_blocks(group.rank & !(distance - 1), distance));
    } else if total_bytes < LONG_BRUCK_ALLGATHER_BYTES {
        group.run_bruck_allgather(sum_blocks);
    } else {
        group.run_ring_allgather(sum_blocks);
    }
}

/// `sum_blocks` is as above. `selection_size` is the total by which the algorithm is selected.
pub fn model_reduce_scatter(group: Group, selection_size: u64, sum_blocks: impl Fn(usize, usize) -> u64) {
    let total_bytes = sum_blocks(0, group.size);
    if selection_size >= LONG_TOTAL_BYTES {
        return group.send_to_all(|to| sum_blocks(to, 1));
    }
    // A rank that stays also reduces the block of the rank that is paired with it.
    let pair_count = group.size - (1 << group.size.ilog2());
    let get_first_block = |rank: usize| rank + rank.min(pair_count);
    group.with_power_of_two(1, [total_bytes, sum_blocks(group.rank ^ 1, 1)], |group| {
        group.exchange_recursively(|distance| {
            let first_rank = (group.rank ^ distance) & !(distance - 1);
            let [start, end] = [first_rank, first_rank + distance].map(get_first_block);
            sum_blocks(start, end - start)
        });
    });
}

pub fn model_alltoall(group: Group, block_bytes: u64, is_in_place: bool, is_blocking: bool) {
    let max_bruck_bytes = if is_blocking { 256 } else { 2048 };
    if !is_in_place && group.size >= MIN_BRUCK_ALLTOALL_SIZE && block_bytes <= max_bruck_bytes {
        group.run_bruck_alltoall(block_bytes);
    } else {
        group.send_to_all(|_| block_bytes);
    }
}

/// Where nodes have consecutive ranks, their leaders scan the nodes' sums and pass each result on.
pub fn model_scan(group: Group, nodes: &NodeLayout, bytes: u64) {
    if nodes.leaders.len() == group.size || !nodes.node_indices.is_sorted() {
        return group.exchange_recursively(|_| bytes);
    }
    group.with_members(&nodes.local_ranks, |node| node.exchange_recursively(|_| bytes));
    group.with_members(&nodes.leaders, |leaders| {
        leaders.exchange_recursively(|_| bytes);
        if leaders.rank + 1 < leaders.size {
            (leaders.send)(leaders.rank + 1, bytes);
        }
    });
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Returns the bytes by sender and receiver.
    fn simulate(size: usize, ranks_per_node: u32, model: impl Fn(Group, &NodeLayout)) -> Vec<Vec<u64>> {
        let simulate_rank = |rank| {
            let row = RefCell::new(vec![0; size]);
            let send = &|to: usize, bytes| row.borrow_mut()[to] += if to == rank { 0 } else { bytes };
            model(
                Group { rank, size, send },
                &NodeLayout::new((0..size as u32).map(|rank| rank / ranks_per_node), rank),
            );
            row.into_inner()
        };
        (0..size).map(simulate_rank).collect()
    }

    fn sum_received(matrix: &[Vec<u64>], rank: usize) -> u64 {
        matrix.iter().map(|row| row[rank]).sum()
    }

    #[test]
    fn short_bcast_reaches_every_rank_once() {
        for (size, ranks_per_node) in [(1, 1), (7, 1), (16, 4), (13, 3)] {
            for root in [0, size / 2, size - 1].map(|rank| rank / ranks_per_node * ranks_per_node) {
                let matrix = simulate(size, ranks_per_node as u32, |group, nodes| {
                    model_bcast(group, nodes, root, 100, true)
                });
                for rank in 0..size {
                    assert_eq!(sum_received(&matrix, rank), if rank == root { 0 } else { 100 });
                }
            }
        }
    }

    #[test]
    fn allgather_delivers_every_other_block_once() {
        for (size, scale) in (1..=17).flat_map(|size| [(size, 1), (size, 1 << 20)]) {
            let sum_blocks =
                |first, count| (first..first + count).map(|rank| (rank % size + 1) as u64 * scale).sum();
            let matrix = simulate(size, 1, |group, _| model_allgather(group, sum_blocks));
            for rank in 0..size {
                assert_eq!(sum_received(&matrix, rank), sum_blocks(rank + 1, size - 1), "{rank} of {size}");
            }
        }
    }

    #[test]
    fn blocking_allreduce_crosses_nodes_only_between_leaders() {
        let data = Reduction { bytes: 4096, element_count: 512, has_builtin_operation: true };
        let matrix = simulate(8, 2, |group, nodes| model_allreduce(group, nodes, data, true));
        assert_eq!(matrix[0][2..], [4096, 0, 2048, 0, 0, 0]);
        assert_eq!(matrix[1][2..], [0; 6]);
    }
}
