//! From a rank in a communicator or window to its counter. Asking MPI is slow, so answers are kept.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::counters::{PairCounters, lock};
use crate::mpi::{Mpi, Scope};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peer {
    To(c_int),
    /// For data that this rank fetches, of which the peer knows nothing.
    From(c_int),
}

/// `None` for this rank itself, and for a process of another world.
type Route = Option<&'static PairCounters>;

static ROUTES: Mutex<BTreeMap<Scope, BTreeMap<Peer, Route>>> = Mutex::new(BTreeMap::new());
/// Rises when a handle is freed, since MPI may give it a new meaning.
static GENERATION: AtomicU64 = AtomicU64::new(1);

/// The first part is the generation in which the route was found.
type Key = (u64, Scope, Peer);

const RECENT_ROUTES: usize = 61;

thread_local! {
    /// Spares most messages the lock.
    static RECENT: [Cell<(Key, Route)>; RECENT_ROUTES] =
        const { [const { Cell::new(((0, Scope::Window(0), Peer::To(0)), None)) }; RECENT_ROUTES] };
}

#[inline]
pub fn find(mpi: &Mpi, scope: Scope, peer: Peer) -> Route {
    let (Peer::To(rank) | Peer::From(rank)) = peer;
    // `MPI_PROC_NULL` is negative in every ABI.
    let index = usize::try_from(rank).ok()?;
    let (Scope::Communicator(handle) | Scope::Window(handle)) = scope;
    let key = (GENERATION.load(Ordering::Acquire), scope, peer);
    RECENT.with(|recent| {
        let slot = &recent[handle.wrapping_mul(7).wrapping_add(index) % RECENT_ROUTES];
        if slot.get().0 != key {
            slot.set((key, look_up(mpi, scope, peer, rank)));
        }
        slot.get().1
    })
}

#[cold]
fn look_up(mpi: &Mpi, scope: Scope, peer: Peer, rank: c_int) -> Route {
    if let Some(&route) = lock(&ROUTES).get(&scope).and_then(|routes| routes.get(&peer)) {
        return route;
    }
    let other = mpi.rank_in_world(scope, rank).filter(|&other| other != mpi.world_rank);
    let route = other.map(|other| match peer {
        Peer::To(_) => PairCounters::find_or_create(mpi.world_rank, other),
        Peer::From(_) => PairCounters::find_or_create(other, mpi.world_rank),
    });
    lock(&ROUTES).entry(scope).or_default().insert(peer, route);
    route
}

pub fn forget(scope: Scope) {
    if lock(&ROUTES).remove(&scope).is_some() {
        GENERATION.fetch_add(1, Ordering::Release);
    }
}
