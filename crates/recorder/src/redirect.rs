//! Points every use of an MPI function at its wrapper.

use std::io;

use rustc_hash::FxHashMap;

use crate::elf::{self, Exports, Object};

/// A profiling tool's function pointers are searched for in this many bytes of each data segment.
const MAX_SCANNED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Redirection {
    original: usize,
    wrapper: usize,
}

/// Makes other objects, also those loaded later, call the given address for each name. The
/// library's calls to itself are unchanged, since they are part of a call that is counted already.
pub fn redirect_functions(exports: &Exports, wrappers: &[(&str, usize)]) -> io::Result<()> {
    let library = exports.object;
    let redirections: FxHashMap<_, _> = wrappers
        .iter()
        .filter_map(|&(name, wrapper)| {
            Some((name.as_bytes(), Redirection { original: exports.address(name)?, wrapper }))
        })
        .collect();
    let library_code = library
        .list_segment_ranges(libc::PF_X)
        .reduce(|first, last| first.start..last.end)
        .unwrap_or_default();
    let mut patches = Vec::new();
    elf::for_each_object(|object| {
        let is_library = object.base == library.base;
        let mut writes = Vec::new();
        for (name, slot, target) in object.list_references(library_code.clone()) {
            let Some(&Redirection { original, wrapper }) = redirections.get(name) else { continue };
            // An unbound slot of the library points into its own PLT.
            if is_library && target != original {
                writes.push((slot, original));
            } else if !is_library && target == original {
                writes.push((slot, wrapper));
            }
        }
        if !is_library && object.defines_symbol("MPI_Finalize") {
            writes.extend(find_saved_pointers(object, &redirections));
        }
        patches.push((object, writes));
    });
    // The loader reads the symbol table for every reference that it has not bound yet.
    let symbol_writes = wrappers.iter().filter_map(|&(name, wrapper)| {
        Some((exports.get_value_field(name)?, wrapper.wrapping_sub(library.base)))
    });
    patches.push((library, symbol_writes.collect()));
    patches.into_iter().try_for_each(|(object, writes)| object.write_words(writes))
}

/// A profiling tool such as EZTrace calls MPI through pointers that it got from `dlsym` before MPI
/// started. Returns the address of each, and its new value.
fn find_saved_pointers(tool: Object, redirections: &FxHashMap<&[u8], Redirection>) -> Vec<(usize, usize)> {
    let wrappers: FxHashMap<_, _> =
        redirections.values().map(|entry| (entry.original, entry.wrapper)).collect();
    let addresses = tool.list_segment_ranges(libc::PF_W).flat_map(|range| {
        let end = range.end.min(range.start + MAX_SCANNED_BYTES) & !(size_of::<usize>() - 1);
        (range.start.next_multiple_of(size_of::<usize>())..end).step_by(size_of::<usize>())
    });
    // SAFETY: each word is aligned, and inside a loaded segment.
    let read_word = |address| unsafe { (address as *const usize).read_volatile() };
    addresses.filter_map(|address| Some((address, *wrappers.get(&read_word(address))?))).collect()
}
