//! Derives the messages of a collective from its arguments, where they cannot be observed.
//!
//! Between the two groups of an intercommunicator, data is assumed to go directly to its receiver.

mod algorithms;
pub mod direct;
mod mpich;
mod nodes;

use std::ffi::c_int;
use std::sync::Arc;

use algorithms::Group;
use mpich::Reduction;
use nodes::NodeLayout;
pub use nodes::forget_layout;

use crate::call::Call;
use crate::mpi::{Handle, Membership};

/// The communicator of one call.
struct Communicator<'a> {
    call: &'a Call<'a>,
    handle: Handle,
    rank: usize,
    size: usize,
    remote_size: Option<usize>,
}

/// This rank's role in a collective that has a root.
enum Role {
    /// In an intracommunicator, with the root's rank.
    Member(usize),
    /// The root of an intercommunicator.
    Root,
    /// In the group that is remote to the root, with the root's rank.
    Remote(usize),
    Idle,
}

impl<'a> Communicator<'a> {
    fn new(call: &'a Call, argument: usize) -> Self {
        let handle = call.handle(argument);
        let Membership { rank, size, remote_size } = call.mpi.membership(handle);
        Self { call, handle, rank, size, remote_size }
    }

    fn send(&self, to: usize, bytes: u64) {
        self.call.send(self.handle, to, bytes);
    }

    fn send_to_all(&self, get_bytes: impl Fn(usize) -> u64) {
        (0..self.remote_size.unwrap_or(self.size)).for_each(|to| self.send(to, get_bytes(to)));
    }

    fn get_role(&self, root: usize) -> Role {
        match root as c_int {
            root @ 0.. if self.remote_size.is_none() => Role::Member(root as usize),
            root @ 0.. => Role::Remote(root as usize),
            root if root == self.call.mpi.abi.root => Role::Root,
            _ => Role::Idle,
        }
    }

    fn find_nodes(&self) -> Arc<NodeLayout> {
        nodes::find_layout(self.call.mpi, self.handle)
    }

    fn with_group(&self, model: impl FnOnce(Group)) {
        model(Group { rank: self.rank, size: self.size, send: &|to, bytes| self.send(to, bytes) });
    }

    /// Returns a function that sums the bytes of a range of blocks, which may wrap around.
    fn make_block_summer(&self, counts: usize, datatype: usize) -> impl Fn(usize, usize) -> u64 {
        move |first, block_count| {
            let element_counts =
                (first..first + block_count).map(|rank| self.call.count_at(counts, rank % self.size));
            self.call.mpi.bytes(element_counts.sum(), datatype)
        }
    }

    fn reduce_and_scatter(&self, selection_size: u64, sum_blocks: impl Fn(usize, usize) -> u64) {
        let Some(remote_size) = self.remote_size else {
            return self.with_group(|group| mpich::model_reduce_scatter(group, selection_size, sum_blocks));
        };
        let block_bytes = sum_blocks(0, self.size) / remote_size as u64;
        self.send_to_all(|_| block_bytes);
    }
}

fn read_reduction(call: &Call, count: usize, datatype: usize, operation: usize) -> Reduction {
    Reduction {
        bytes: call.bytes(count, datatype),
        element_count: call.read_count(count),
        has_builtin_operation: call.mpi.abi.is_builtin_operation(call.handle(operation)),
    }
}

pub fn count_bcast(call: &Call) {
    let [_, count, datatype, root, communicator, ..] = *call.arguments;
    let (communicator, get_bytes) = (Communicator::new(call, communicator), || call.bytes(count, datatype));
    match communicator.get_role(root) {
        Role::Member(root) => communicator.with_group(|group| {
            mpich::model_bcast(group, &communicator.find_nodes(), root, get_bytes(), call.is_blocking());
        }),
        Role::Root => communicator.send_to_all(|_| get_bytes()),
        Role::Remote(_) | Role::Idle => {}
    }
}

pub fn count_scatter(call: &Call) {
    let [_, send_count, send_type, _, receive_count, receive_type, root, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    match communicator.get_role(root) {
        Role::Member(root) => communicator.with_group(|group| {
            let (count, datatype) =
                if root == group.rank { (send_count, send_type) } else { (receive_count, receive_type) };
            group.with_root(root, |group| group.send_to_children(|size| size * call.bytes(count, datatype)));
        }),
        Role::Root => communicator.send_to_all(|_| call.bytes(send_count, send_type)),
        Role::Remote(_) | Role::Idle => {}
    }
}

pub fn count_gather(call: &Call) {
    let [_, count, datatype, _, _, _, root, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    match communicator.get_role(root) {
        Role::Member(root) => communicator.with_group(|group| {
            group.with_root(root, |group| group.send_to_parent(|size| size * call.bytes(count, datatype)));
        }),
        Role::Remote(root) => communicator.send(root, call.bytes(count, datatype)),
        Role::Root | Role::Idle => {}
    }
}

pub fn count_reduce(call: &Call) {
    let [_, _, count, datatype, operation, root, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    match communicator.get_role(root) {
        Role::Member(root) => communicator.with_group(|group| {
            let data = read_reduction(call, count, datatype, operation);
            mpich::model_reduce(group, &communicator.find_nodes(), root, data);
        }),
        Role::Remote(root) => communicator.send(root, call.bytes(count, datatype)),
        Role::Root | Role::Idle => {}
    }
}

pub fn count_allgather(call: &Call) {
    let [_, send_count, send_type, _, count, datatype, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    if communicator.remote_size.is_some() {
        return communicator.send_to_all(|_| call.bytes(send_count, send_type));
    }
    let block_bytes = call.bytes(count, datatype);
    communicator.with_group(|group| mpich::model_allgather(group, |_, count| count as u64 * block_bytes));
}

pub fn count_allgatherv(call: &Call) {
    let [_, send_count, send_type, _, counts, _, datatype, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    if communicator.remote_size.is_some() {
        return communicator.send_to_all(|_| call.bytes(send_count, send_type));
    }
    communicator
        .with_group(|group| mpich::model_allgather(group, communicator.make_block_summer(counts, datatype)));
}

pub fn count_allreduce(call: &Call) {
    let [_, _, count, datatype, operation, communicator, ..] = *call.arguments;
    let (communicator, data) =
        (Communicator::new(call, communicator), read_reduction(call, count, datatype, operation));
    if let Some(remote_size) = communicator.remote_size {
        return communicator.send(communicator.rank % remote_size, data.bytes);
    }
    communicator.with_group(|group| {
        mpich::model_allreduce(group, &communicator.find_nodes(), data, call.is_blocking())
    });
}

pub fn count_reduce_scatter(call: &Call) {
    let [_, _, counts, datatype, _, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    let sum_blocks = communicator.make_block_summer(counts, datatype);
    communicator.reduce_and_scatter(sum_blocks(0, communicator.size), sum_blocks);
}

pub fn count_reduce_scatter_block(call: &Call) {
    let [_, _, count, datatype, _, communicator, ..] = *call.arguments;
    let block_bytes = call.bytes(count, datatype);
    let communicator = Communicator::new(call, communicator);
    // For the nonblocking form, MPICH compares the element count with its threshold in bytes.
    let block_size = if call.is_blocking() { block_bytes } else { call.read_count(count) };
    communicator
        .reduce_and_scatter(block_size * communicator.size as u64, |_, count| count as u64 * block_bytes);
}

pub fn count_scan(call: &Call) {
    let [_, _, count, datatype, _, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    communicator.with_group(|group| {
        mpich::model_scan(group, &communicator.find_nodes(), call.bytes(count, datatype))
    });
}

pub fn count_exscan(call: &Call) {
    let [_, _, count, datatype, _, communicator, ..] = *call.arguments;
    let bytes = call.bytes(count, datatype);
    Communicator::new(call, communicator).with_group(|group| group.exchange_recursively(|_| bytes));
}

pub fn count_alltoall(call: &Call) {
    let [buffer, send_count, send_type, _, count, datatype, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    if communicator.remote_size.is_some() {
        return communicator.send_to_all(|_| call.bytes(send_count, send_type));
    }
    let (block_bytes, is_in_place) = (call.bytes(count, datatype), call.is_in_place(buffer));
    communicator
        .with_group(|group| mpich::model_alltoall(group, block_bytes, is_in_place, call.is_blocking()));
}
