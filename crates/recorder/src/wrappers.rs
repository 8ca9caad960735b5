//! What the program calls in place of MPI's functions.
//!
//! A wrapper counts after the real function has succeeded. The arguments are then known to be
//! valid, and the message is already on its way.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, OnceLock};
use std::{io, mem};

use crate::call::{Arguments, Call, Form, Transfers, Variant};
use crate::counters::lock;
use crate::elf::Exports;
use crate::functions::{self, Effect};
use crate::mpi::{Handle, Mpi, Scope};
use crate::{collectives, pml, redirect, routes, shutdown};

type Word = usize;

/// Every wrapped function takes only integers and pointers, which the 64-bit calling conventions
/// pass one to a register or stack word. A function ignores the words past its own. It may unwind,
/// since a C++ program's error handler may throw.
type Signature = extern "C-unwind" fn(
    Word,
    Word,
    Word,
    Word,
    Word,
    Word,
    Word,
    Word,
    Word,
    Word,
    Word,
    Word,
    Word,
) -> c_int;

struct Wrapped {
    real: Signature,
    effect: Effect,
    variant: Variant,
}

static INSTALLED: OnceLock<(Mpi, Vec<Wrapped>)> = OnceLock::new();
static PERSISTENT: Mutex<BTreeMap<Handle, Transfers>> = Mutex::new(BTreeMap::new());

/// A wrapper knows which function it stands for by its own index alone.
macro_rules! wrappers {
    ([$($high:literal)*] $lows:tt) => { [$(wrappers!($high $lows)),*] };
    ($high:literal [$($low:literal)*]) => { [$(wrapper::<{ $high * 15 + $low }> as Signature),*] };
}

static WRAPPERS: [[Signature; 15]; 15] =
    wrappers!([0 1 2 3 4 5 6 7 8 9 10 11 12 13 14] [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14]);

pub fn install(mpi: Mpi, exports: &Exports) -> io::Result<()> {
    let (mut wrapped, mut replacements) = (Vec::new(), Vec::new());
    let functions = functions::list_functions();
    let present = functions.iter().filter_map(|function| Some((exports.address(&function.name)?, function)));
    for ((address, function), &wrapper) in present.zip(WRAPPERS.as_flattened()) {
        // SAFETY: see `Signature`.
        let real = unsafe { mem::transmute::<usize, Signature>(address) };
        wrapped.push(Wrapped { real, effect: function.effect, variant: function.variant });
        replacements.extend([&function.name[1..], &function.name].map(|name| (name, wrapper as usize)));
    }
    INSTALLED.get_or_init(|| (mpi, wrapped));
    redirect::redirect_functions(exports, &replacements)
}

#[rustfmt::skip]
extern "C-unwind" fn wrapper<const INDEX: usize>(
    a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word, k: Word, l: Word, m: Word,
) -> c_int {
    // A message waits for all that comes before its send, so the arguments go straight on.
    let Wrapped { real, effect: Effect::Sends(_), .. } = installed().1[INDEX] else {
        return manage(INDEX, &[a, b, c, d, e, f, g, h, i, j, k, l, m]);
    };
    let status = real(a, b, c, d, e, f, g, h, i, j, k, l, m);
    if status == 0 {
        count_sent(INDEX, &[a, b, c, d, e, f, g, h, i, j, k, l, m]);
    }
    status
}

#[inline(always)]
fn installed() -> &'static (Mpi, Vec<Wrapped>) {
    INSTALLED.get().expect("calls are redirected only afterwards")
}

pub fn get_mpi() -> &'static Mpi {
    &installed().0
}

#[inline(always)]
fn call(index: usize, arguments: &Arguments) -> Call<'_> {
    let (mpi, all) = installed();
    Call { mpi, arguments, variant: all[index].variant, deferred: None }
}

#[inline(never)]
fn count_sent(index: usize, arguments: &Arguments) {
    if let Effect::Sends(count) = installed().1[index].effect {
        catch_panic(|| count(&call(index, arguments)));
    }
}

/// All calls but plain sends. A handle is forgotten before it is freed, since another
/// thread may get it anew at once.
#[inline(never)]
fn manage(index: usize, arguments: &Arguments) -> c_int {
    let (Wrapped { real, effect, .. }, call) = (&installed().1[index], &call(index, arguments));
    let [first, second, c, d, e, f, g, h, i, j, k, l, m] = *arguments;
    let (effect, forward) = (*effect, &|| real(first, second, c, d, e, f, g, h, i, j, k, l, m));
    match effect {
        Effect::Starts => return start(call, first, 1, forward),
        Effect::StartsAll => return start(call, second, (first as c_int).max(0) as usize, forward),
        Effect::FreesRequest => drop(lock(&PERSISTENT).remove(&call.handle_at(first, 0))),
        Effect::FreesCommunicator => {
            routes::forget(Scope::Communicator(call.handle_at(first, 0)));
            collectives::forget_layout(call.handle_at(first, 0));
        }
        Effect::FreesWindow => routes::forget(Scope::Window(call.handle_at(first, 0))),
        Effect::Finalizes => return shutdown::stop_writer_during(forward),
        Effect::Aborts => catch_panic(shutdown::stop_writer),
        Effect::Transfers { count, is_collective, request_index } => {
            let (status, is_counted) = if is_collective {
                pml::observe_collective(call.variant.form, forward)
            } else {
                (forward(), false)
            };
            if status == 0 && !is_counted {
                count_transfers(call, count, request_index);
            }
            return status;
        }
        Effect::Sends(_) => {}
    }
    forward()
}

/// A persistent request is counted at each start.
fn count_transfers(call: &Call, count: functions::Count, request_index: usize) {
    if call.variant.form != Form::Persistent {
        return catch_panic(|| count(call));
    }
    let transfers = RefCell::default();
    catch_panic(|| count(&Call { deferred: Some(&transfers), ..*call }));
    lock(&PERSISTENT).insert(call.handle_at(call.arguments[request_index], 0), transfers.into_inner());
}

/// Open MPI replaces a request that it is still using, so each is filed again under its new handle.
fn start(call: &Call, requests: usize, count: usize, forward: &dyn Fn() -> c_int) -> c_int {
    let started: Vec<_> = {
        let mut persistent = lock(&PERSISTENT);
        (0..count)
            .filter_map(|index| Some((index, persistent.remove(&call.handle_at(requests, index))?)))
            .collect()
    };
    let status = forward();
    let mut persistent = lock(&PERSISTENT);
    for (index, transfers) in started {
        if status == 0 {
            transfers.iter().for_each(|(counter, bytes)| counter.add(*bytes, call.mpi.is_threaded));
        }
        persistent.insert(call.handle_at(requests, index), transfers);
    }
    status
}

/// A fault of the recorder's costs a count, never the run.
#[inline]
pub fn catch_panic(work: impl FnOnce()) {
    drop(panic::catch_unwind(AssertUnwindSafe(work)));
}
