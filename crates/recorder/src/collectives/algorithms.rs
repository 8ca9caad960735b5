//! The standard algorithms of collectives, as the messages that one rank sends in each.

/// One rank in a set of ranks that run an algorithm together.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub rank: usize,
    pub size: usize,
    /// Takes the receiver's rank in this group, and the bytes.
    pub send: &'a dyn Fn(usize, u64),
}

impl Group<'_> {
    /// Runs `algorithm` with the ranks rotated so that `root` is rank 0.
    pub fn with_root(self, root: usize, algorithm: impl FnOnce(Group)) {
        let send = &|to, bytes| (self.send)((to + root) % self.size, bytes);
        algorithm(Group { rank: (self.rank + self.size - root) % self.size, size: self.size, send });
    }

    /// Runs `algorithm` among the sorted `members`, if this rank is one of them.
    pub fn with_members(self, members: &[usize], algorithm: impl FnOnce(Group)) {
        if let Ok(rank) = members.binary_search(&self.rank) {
            algorithm(Group {
                rank,
                size: members.len(),
                send: &|to, bytes| (self.send)(members[to], bytes),
            });
        }
    }

    /// Runs `algorithm` among a power of two of the ranks. The first ranks form pairs, in each of
    /// which the rank with `parity` stays, receives `bytes_before` and returns `bytes_after`.
    pub fn with_power_of_two(
        self,
        parity: usize,
        [bytes_before, bytes_after]: [u64; 2],
        algorithm: impl FnOnce(Group),
    ) {
        let size = 1 << self.size.ilog2();
        let pair_count = self.size - size;
        let is_paired = self.rank < 2 * pair_count;
        if is_paired {
            if self.rank % 2 != parity {
                return (self.send)(self.rank ^ 1, bytes_before);
            }
            (self.send)(self.rank ^ 1, bytes_after);
        }
        let send =
            &|to, bytes| (self.send)(if to < pair_count { 2 * to + parity } else { to + pair_count }, bytes);
        algorithm(Group { rank: if is_paired { self.rank / 2 } else { self.rank - pair_count }, size, send });
    }

    /// Recursive doubling or halving: ranks that differ in one bit exchange `get_bytes(bit)`.
    pub fn exchange_recursively(self, get_bytes: impl Fn(usize) -> u64) {
        for distance in list_distances(self.size).filter(|distance| self.rank ^ distance < self.size) {
            (self.send)(self.rank ^ distance, get_bytes(distance));
        }
    }

    /// Down a binomial tree from rank 0. `get_bytes` takes the size of the child's subtree.
    pub fn send_to_children(self, get_bytes: impl Fn(u64) -> u64) {
        for child in list_distances(self.get_subtree_size(self.rank)).map(|distance| self.rank + distance) {
            (self.send)(child, get_bytes(self.get_subtree_size(child) as u64));
        }
    }

    /// Up a binomial tree to rank 0. `get_bytes` takes the size of this rank's subtree.
    pub fn send_to_parent(self, get_bytes: impl Fn(u64) -> u64) {
        if self.rank > 0 {
            (self.send)(self.rank & (self.rank - 1), get_bytes(self.get_subtree_size(self.rank) as u64));
        }
    }

    pub fn send_to_all(self, get_bytes: impl Fn(usize) -> u64) {
        (0..self.size).for_each(|to| (self.send)(to, get_bytes(to)));
    }

    /// Bruck's all-to-all: a block travels each power of two that is in its distance.
    pub fn run_bruck_alltoall(self, block_bytes: u64) {
        for distance in list_distances(self.size) {
            let remainder = (self.size % (2 * distance)).saturating_sub(distance);
            let block_count = self.size / (2 * distance) * distance + remainder;
            (self.send)((self.rank + distance) % self.size, block_bytes * block_count as u64);
        }
    }

    /// Bruck's allgather. `sum_blocks` takes a first rank and a rank count, which may wrap around.
    pub fn run_bruck_allgather(self, sum_blocks: impl Fn(usize, usize) -> u64) {
        for distance in list_distances(self.size) {
            let bytes = sum_blocks(self.rank, distance.min(self.size - distance));
            (self.send)((self.rank + self.size - distance) % self.size, bytes);
        }
    }

    /// The next rank receives every block but its own. `sum_blocks` is as above.
    pub fn run_ring_allgather(self, sum_blocks: impl Fn(usize, usize) -> u64) {
        (self.send)((self.rank + 1) % self.size, sum_blocks(self.rank + 2, self.size - 1));
    }

    fn get_subtree_size(self, rank: usize) -> usize {
        if rank == 0 { self.size } else { (1 << rank.trailing_zeros()).min(self.size - rank) }
    }
}

/// The powers of two below `size`.
fn list_distances(size: usize) -> impl Iterator<Item = usize> {
    (0..).map(|round| 1 << round).take_while(move |&distance| distance < size)
}
