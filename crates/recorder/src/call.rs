//! One successful call to MPI: how to read its arguments, and where its bytes are counted.

use std::cell::RefCell;
use std::ffi::c_int;

use crate::counters::Counter;
use crate::mpi::{Handle, Mpi, Scope};
use crate::routes::{self, Peer};

/// As many as any wrapped function has. Those past its own are meaningless.
pub type Arguments = [usize; 13];

/// What each start of a persistent request will send.
pub type Transfers = Vec<(&'static Counter, u64)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

/// What distinguishes functions that are counted by the same code.
#[derive(Clone, Copy)]
pub struct Variant {
    pub form: Form,
    /// Whether the name ends in `_c`, so that counts have 64 bits.
    pub has_large_counts: bool,
    /// Whether the messages depend on the library's choice of algorithm.
    pub is_modelled: bool,
}

pub struct Call<'a> {
    pub mpi: &'a Mpi,
    pub arguments: &'a Arguments,
    pub variant: Variant,
    /// Set for a call that makes a persistent request, which sends nothing yet.
    pub deferred: Option<&'a RefCell<Transfers>>,
}

impl Call<'_> {
    #[inline]
    pub fn transfer(&self, scope: Scope, peer: Peer, bytes: u64) {
        if bytes > 0
            && let Some(counters) = routes::find(self.mpi, scope, peer)
        {
            let counter = if self.variant.is_modelled { &counters.modelled } else { &counters.exact };
            match self.deferred {
                Some(transfers) => transfers.borrow_mut().push((counter, bytes)),
                None => counter.add(bytes, self.mpi.is_threaded),
            }
        }
    }

    /// `rank` is the argument, of which only the lower half counts.
    #[inline]
    pub fn send(&self, communicator: usize, rank: usize, bytes: u64) {
        self.transfer(Scope::Communicator(self.handle(communicator)), Peer::To(rank as c_int), bytes);
    }

    pub fn handle(&self, argument: usize) -> Handle {
        argument & self.mpi.abi.handle_mask
    }

    pub fn is_in_place(&self, buffer: usize) -> bool {
        buffer == self.mpi.abi.in_place
    }

    pub fn is_blocking(&self) -> bool {
        self.variant.form == Form::Blocking
    }

    pub fn read_count(&self, argument: usize) -> u64 {
        let count = if self.variant.has_large_counts { argument as i64 } else { (argument as c_int).into() };
        count.max(0) as u64
    }

    /// From an argument that is an array of counts.
    pub fn count_at(&self, counts: usize, index: usize) -> u64 {
        self.read_count(element(counts, index, self.variant.has_large_counts))
    }

    pub fn bytes(&self, count: usize, datatype: usize) -> u64 {
        self.mpi.bytes(self.read_count(count), datatype)
    }

    /// The bytes of one block, from an argument that is an array of counts.
    pub fn block_bytes(&self, counts: usize, index: usize, datatype: usize) -> u64 {
        self.mpi.bytes(self.count_at(counts, index), datatype)
    }

    /// From an argument that points to one handle or more.
    pub fn handle_at(&self, handles: usize, index: usize) -> Handle {
        element(handles, index, self.mpi.abi.handle_mask == usize::MAX)
    }
}

fn element(array: usize, index: usize, is_wide: bool) -> usize {
    if array == 0 {
        return 0;
    }
    // SAFETY: callers read only the elements that the standard has MPI itself read in this call.
    unsafe {
        if is_wide { *(array as *const usize).add(index) } else { *(array as *const u32).add(index) as usize }
    }
}
