//! The bytes between this rank and each of its peers.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::protocol::Record;

/// By sender and receiver, as ranks of the world. Counters are never freed, so they need no lock.
static COUNTERS: Mutex<BTreeMap<(u32, u32), &PairCounters>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub struct PairCounters {
    pub exact: Counter,
    pub modelled: Counter,
}

impl PairCounters {
    pub fn find_or_create(from: u32, to: u32) -> &'static Self {
        lock(&COUNTERS).entry((from, to)).or_insert_with(|| Box::leak(Box::default()))
    }
}

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    /// An atomic addition waits for the message's own stores, so it is used only among threads.
    pub fn add(&self, bytes: u64, is_threaded: bool) {
        if is_threaded {
            self.0.fetch_add(bytes, Relaxed);
        } else {
            self.0.store(self.0.load(Relaxed).wrapping_add(bytes), Relaxed);
        }
    }
}

/// Returns one record for each counter above zero.
pub fn list_flows() -> Vec<Record> {
    let mut records = Vec::new();
    for (&(from, to), counters) in lock(&COUNTERS).iter() {
        for (counter, is_modelled) in [(&counters.exact, false), (&counters.modelled, true)] {
            let bytes = counter.0.load(Relaxed);
            records.extend((bytes > 0).then_some(Record::Flow { from, to, bytes, is_modelled }));
        }
    }
    records
}

/// No lock of the recorder is held during a call to MPI, which may call back into the program.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
