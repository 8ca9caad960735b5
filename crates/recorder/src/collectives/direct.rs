//! The collectives whose data goes directly from each sender to each receiver.

use super::{Communicator, Role};
use crate::call::Call;

pub fn count_scatterv(call: &Call) {
    let [_, counts, _, datatype, _, _, _, root, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    let role = communicator.get_role(root);
    if matches!(role, Role::Root) || matches!(role, Role::Member(root) if root == communicator.rank) {
        communicator.send_to_all(|to| call.block_bytes(counts, to, datatype));
    }
}

pub fn count_gatherv(call: &Call) {
    let [_, count, datatype, _, _, _, _, root, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    match communicator.get_role(root) {
        Role::Member(root) if root == communicator.rank => {}
        Role::Member(root) | Role::Remote(root) => communicator.send(root, call.bytes(count, datatype)),
        Role::Root | Role::Idle => {}
    }
}

pub fn count_alltoallv(call: &Call) {
    let (communicator, counts, datatype) = read_alltoallv_arguments(call);
    communicator.send_to_all(|to| call.block_bytes(counts, to, datatype));
}

pub fn count_alltoallw(call: &Call) {
    let (communicator, counts, datatypes) = read_alltoallv_arguments(call);
    communicator.send_to_all(|to| call.block_bytes(counts, to, call.handle_at(datatypes, to)));
}

/// With `MPI_IN_PLACE`, a rank sends as much as it receives.
fn read_alltoallv_arguments<'a>(call: &'a Call) -> (Communicator<'a>, usize, usize) {
    let [buffer, counts, _, types, _, receive_counts, _, receive_types, communicator, ..] = *call.arguments;
    let communicator = Communicator::new(call, communicator);
    if call.is_in_place(buffer) {
        (communicator, receive_counts, receive_types)
    } else {
        (communicator, counts, types)
    }
}

/// Also `MPI_Neighbor_alltoall`, which sends as much.
pub fn count_neighbor_allgather(call: &Call) {
    let [_, count, datatype, _, _, _, communicator, ..] = *call.arguments;
    send_to_neighbors(call, communicator, |_| call.bytes(count, datatype));
}

pub fn count_neighbor_allgatherv(call: &Call) {
    let [_, count, datatype, _, _, _, _, communicator, ..] = *call.arguments;
    send_to_neighbors(call, communicator, |_| call.bytes(count, datatype));
}

pub fn count_neighbor_alltoallv(call: &Call) {
    let [_, counts, _, datatype, _, _, _, _, communicator, ..] = *call.arguments;
    send_to_neighbors(call, communicator, |index| call.block_bytes(counts, index, datatype));
}

pub fn count_neighbor_alltoallw(call: &Call) {
    let [_, counts, _, datatypes, _, _, _, _, communicator, ..] = *call.arguments;
    send_to_neighbors(call, communicator, |index| {
        call.block_bytes(counts, index, call.handle_at(datatypes, index))
    });
}

fn send_to_neighbors(call: &Call, communicator: usize, get_bytes: impl Fn(usize) -> u64) {
    let neighbors = call.mpi.neighbours(communicator).into_iter().enumerate();
    for (index, rank) in neighbors.filter(|&(_, rank)| rank >= 0) {
        call.send(communicator, rank as usize, get_bytes(index));
    }
}
