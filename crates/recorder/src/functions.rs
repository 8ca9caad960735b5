//! The functions of MPI that the recorder wraps, and what each means for the counts.

use std::ffi::c_int;

use crate::call::{Call, Form, Variant};
use crate::collectives::*;
use crate::mpi::Scope;
use crate::routes::Peer;

/// Counts the bytes of a call.
pub type Count = fn(&Call);

#[derive(Clone, Copy)]
pub enum Effect {
    /// A transfer that is neither collective nor persistent.
    Sends(Count),
    /// `request_index` is the argument in which a persistent form returns its request.
    Transfers {
        count: Count,
        is_collective: bool,
        request_index: usize,
    },
    Starts,
    StartsAll,
    FreesRequest,
    FreesCommunicator,
    FreesWindow,
    Finalizes,
    Aborts,
}

pub struct Function {
    /// With the prefix `PMPI_`.
    pub name: String,
    pub effect: Effect,
    pub variant: Variant,
}

/// With the number of arguments of the blocking form.
const MODELLED_COLLECTIVES: [(&str, usize, Count); 12] = [
    ("Allgather", 7, count_allgather),
    ("Allgatherv", 8, count_allgatherv),
    ("Allreduce", 6, count_allreduce),
    ("Alltoall", 7, count_alltoall),
    ("Bcast", 5, count_bcast),
    ("Exscan", 6, count_exscan),
    ("Gather", 8, count_gather),
    ("Reduce", 7, count_reduce),
    ("Reduce_scatter", 6, count_reduce_scatter),
    ("Reduce_scatter_block", 6, count_reduce_scatter_block),
    ("Scan", 6, count_scan),
    ("Scatter", 8, count_scatter),
];

const DIRECT_COLLECTIVES: [(&str, usize, Count); 9] = [
    ("Alltoallv", 9, direct::count_alltoallv),
    ("Alltoallw", 9, direct::count_alltoallw),
    ("Gatherv", 9, direct::count_gatherv),
    ("Neighbor_allgather", 7, direct::count_neighbor_allgather),
    ("Neighbor_allgatherv", 8, direct::count_neighbor_allgatherv),
    ("Neighbor_alltoall", 7, direct::count_neighbor_allgather),
    ("Neighbor_alltoallv", 9, direct::count_neighbor_alltoallv),
    ("Neighbor_alltoallw", 9, direct::count_neighbor_alltoallw),
    ("Scatterv", 9, direct::count_scatterv),
];

/// These have no persistent form.
const TRANSFERS: [(&str, Count); 14] = [
    ("Sendrecv", sendrecv),
    ("Isendrecv", sendrecv),
    ("Sendrecv_replace", sendrecv_replace),
    ("Isendrecv_replace", sendrecv_replace),
    ("Put", put),
    ("Rput", put),
    ("Get", get),
    ("Rget", get),
    ("Accumulate", accumulate),
    ("Raccumulate", accumulate),
    ("Get_accumulate", get_accumulate),
    ("Rget_accumulate", get_accumulate),
    ("Fetch_and_op", fetch_and_op),
    ("Compare_and_swap", compare_and_swap),
];

const OTHERS: [(&str, Effect); 8] = [
    ("Start", Effect::Starts),
    ("Startall", Effect::StartsAll),
    ("Request_free", Effect::FreesRequest),
    ("Comm_free", Effect::FreesCommunicator),
    ("Comm_disconnect", Effect::FreesCommunicator),
    ("Win_free", Effect::FreesWindow),
    ("Finalize", Effect::Finalizes),
    ("Abort", Effect::Aborts),
];

/// Every function that a library might have. Each has only some of them.
pub fn list_functions() -> Vec<Function> {
    let mut functions = Vec::new();
    let mut add_function = |name: &str, effect, form, is_modelled| {
        let name = match form {
            Form::Blocking => name.to_owned(),
            Form::Nonblocking => ["I", &name.to_ascii_lowercase()].concat(),
            Form::Persistent => [name, "_init"].concat(),
        };
        for (suffix, has_large_counts) in [("", false), ("_c", true)] {
            let variant = Variant { form, has_large_counts, is_modelled };
            functions.push(Function { name: ["PMPI_", &name, suffix].concat(), effect, variant });
        }
    };
    let make_persistent =
        |count, request_index| Effect::Transfers { count, is_collective: false, request_index };
    for name in ["Send", "Bsend", "Rsend", "Ssend"] {
        add_function(name, Effect::Sends(send), Form::Blocking, false);
        add_function(name, Effect::Sends(send), Form::Nonblocking, false);
        add_function(name, make_persistent(send, 6), Form::Persistent, false);
    }
    add_function("Psend", make_persistent(partitioned_send, 8), Form::Persistent, false);
    for (collectives, is_modelled) in [(&MODELLED_COLLECTIVES[..], true), (&DIRECT_COLLECTIVES, false)] {
        for &(name, argument_count, count) in collectives {
            // A persistent collective takes an `MPI_Info` before the request.
            let effect = Effect::Transfers { count, is_collective: true, request_index: argument_count + 1 };
            for form in [Form::Blocking, Form::Nonblocking, Form::Persistent] {
                add_function(name, effect, form, is_modelled);
            }
        }
    }
    for (name, effect) in
        TRANSFERS.map(|(name, count)| (name, Effect::Sends(count))).into_iter().chain(OTHERS)
    {
        add_function(name, effect, Form::Blocking, false);
    }
    functions
}

fn send(call: &Call) {
    let [_, count, datatype, to, _, communicator, ..] = *call.arguments;
    call.send(communicator, to, call.bytes(count, datatype));
}

fn sendrecv(call: &Call) {
    let [_, count, datatype, to, _, _, _, _, _, _, communicator, ..] = *call.arguments;
    call.send(communicator, to, call.bytes(count, datatype));
}

fn sendrecv_replace(call: &Call) {
    let [_, count, datatype, to, _, _, _, communicator, ..] = *call.arguments;
    call.send(communicator, to, call.bytes(count, datatype));
}

fn partitioned_send(call: &Call) {
    let [_, partitions, count, datatype, to, _, communicator, ..] = *call.arguments;
    call.send(communicator, to, call.mpi.bytes(u64::from(partitions as u32) * count as u64, datatype));
}

fn put(call: &Call) {
    let [_, count, datatype, target, _, _, _, window, ..] = *call.arguments;
    access(call, window, target, call.bytes(count, datatype), 0);
}

fn get(call: &Call) {
    let [_, count, datatype, target, _, _, _, window, ..] = *call.arguments;
    access(call, window, target, 0, call.bytes(count, datatype));
}

fn accumulate(call: &Call) {
    let [_, count, datatype, target, _, _, _, _, window, ..] = *call.arguments;
    access(call, window, target, call.bytes(count, datatype), 0);
}

fn get_accumulate(call: &Call) {
    let [_, _, _, _, count, datatype, target, _, _, _, operation, window, _] = *call.arguments;
    fetch(call, window, target, operation, call.bytes(count, datatype));
}

fn fetch_and_op(call: &Call) {
    let [_, _, datatype, target, _, operation, window, ..] = *call.arguments;
    fetch(call, window, target, operation, call.bytes(1, datatype));
}

fn compare_and_swap(call: &Call) {
    let [_, _, _, datatype, target, _, window, ..] = *call.arguments;
    access(call, window, target, call.bytes(2, datatype), call.bytes(1, datatype));
}

fn fetch(call: &Call, window: usize, target: usize, operation: usize, bytes: u64) {
    let only_reads = call.handle(operation) == call.mpi.abi.no_op;
    access(call, window, target, if only_reads { 0 } else { bytes }, bytes);
}

fn access(call: &Call, window: usize, target: usize, sent: u64, fetched: u64) {
    let window = Scope::Window(call.handle(window));
    call.transfer(window, Peer::To(target as c_int), sent);
    call.transfer(window, Peer::From(target as c_int), fetched);
}
