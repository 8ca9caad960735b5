//! The process's loaded ELF objects: their symbols, their relocations, and how to patch them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, slice};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};
use rustc_hash::FxHashMap;

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const DT_GNU_HASH: usize = 0x6fff_fef5;

#[repr(C)]
struct Relocation {
    offset: usize,
    /// The symbol's index is in the upper half.
    info: usize,
    addend: isize,
}

/// The program or a shared library. It is valid while that stays loaded.
#[derive(Clone, Copy)]
pub struct Object {
    pub base: usize,
    name: &'static CStr,
    segments: &'static [Elf64_Phdr],
}

/// Calls `visit` with each object, in the order of loading. None is unloaded meanwhile.
pub fn for_each_object(mut visit: impl FnMut(Object)) {
    unsafe extern "C" fn call(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and `visit` is the one passed below.
        unsafe {
            let info = &*info;
            (*visit.cast::<&mut dyn FnMut(Object)>())(Object {
                base: info.dlpi_addr as usize,
                name: CStr::from_ptr(info.dlpi_name),
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            });
        }
        0
    }
    let mut visit: &mut dyn FnMut(Object) = &mut visit;
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

/// A symbol in a loaded library or in those that it needs; 0 if there is none.
pub fn look_up(library: &CStr, name: &CStr) -> usize {
    // SAFETY: both names end in NUL, and the handle is closed only if it was opened.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            return 0;
        }
        let address = libc::dlsym(handle, name.as_ptr());
        libc::dlclose(handle);
        address as usize
    }
}

pub fn prevent_unloading(library: &CStr) {
    // SAFETY: the name ends in NUL. The handle is leaked on purpose.
    unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
}

/// The functions and data that one object exports.
pub struct Exports {
    pub object: Object,
    symbols: FxHashMap<&'static [u8], *const Elf64_Sym>,
}

impl Exports {
    /// Only those whose names start as MPI's do.
    pub fn of_mpi(object: Object) -> Self {
        let symbols = (0..object.symbol_count()).filter_map(object.mpi_symbols());
        let defined = symbols.filter(|(_, symbol)| symbol.st_shndx != 0);
        Self { object, symbols: defined.map(|(name, symbol)| (name, &raw const *symbol)).collect() }
    }

    pub fn address(&self, name: &str) -> Option<usize> {
        // SAFETY: the pointer is into the object's symbol table.
        self.symbols
            .get(name.as_bytes())
            .map(|&symbol| self.object.base + unsafe { *symbol }.st_value as usize)
    }

    /// The address of the symbol table's field from which the loader computes `name`'s address.
    pub fn get_value_field(&self, name: &str) -> Option<usize> {
        Some(*self.symbols.get(name.as_bytes())? as usize + std::mem::offset_of!(Elf64_Sym, st_value))
    }
}

impl Object {
    /// Empty for the program.
    pub fn name(&self) -> &CStr {
        self.name
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segment(libc::PT_LOAD, address).is_some()
    }

    fn segment(&self, kind: u32, address: usize) -> Option<&Elf64_Phdr> {
        let offset = address.wrapping_sub(self.base) as u64;
        let holds = |segment: &&Elf64_Phdr| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz;
        self.segments.iter().filter(|segment| segment.p_type == kind).find(holds)
    }

    /// A value in the dynamic section.
    fn dynamic(&self, tag: usize) -> Option<usize> {
        let segment = self.segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC)?;
        let start = (self.base + segment.p_vaddr as usize) as *const [usize; 2];
        // SAFETY: the segment is loaded, and holds pairs of a tag and a value.
        let entries = unsafe { slice::from_raw_parts(start, segment.p_memsz as usize / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// A table that the dynamic section names. The loader adds the base only where that is writable.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let value = self.dynamic(tag)?;
        let address = [value, self.base.wrapping_add(value)].into_iter().find(|&at| self.contains(at))?;
        Some(address as *const T)
    }

    /// ELF does not state it, but the hash table covers every symbol.
    fn symbol_count(&self) -> usize {
        // SAFETY: these are the layouts of the two kinds of hash table.
        unsafe {
            let Some(table) = self.table::<u32>(DT_GNU_HASH) else {
                return self.table::<u32>(DT_HASH).map_or(0, |table| *table.add(1) as usize);
            };
            let [buckets, first, bloom_words] = [0, 1, 2].map(|index| *table.add(index) as usize);
            let buckets = slice::from_raw_parts(table.add(4 + 2 * bloom_words), buckets);
            let last_chain = buckets.iter().max().map_or(0, |&index| index as usize);
            if last_chain < first {
                return first;
            }
            let ends_chain = |&index: &usize| *buckets.as_ptr_range().end.add(index - first) & 1 == 1;
            (last_chain..).find(ends_chain).map_or(0, |last| last + 1)
        }
    }

    /// Gives the symbol at an index, if its name starts as MPI's do. Most of a large program's do not.
    fn mpi_symbols(&self) -> impl Fn(usize) -> Option<(&'static [u8], &'static Elf64_Sym)> {
        let tables = self.table::<Elf64_Sym>(DT_SYMTAB).zip(self.table::<c_char>(DT_STRTAB));
        // SAFETY: the index comes from the object's own tables, and the names end in NUL.
        move |index| unsafe {
            let (symbols, names) = tables?;
            let symbol = &*symbols.add(index);
            let name = names.add(symbol.st_name as usize);
            let starts_with = |prefix: &CStr| {
                prefix.to_bytes().iter().zip(0..).all(|(&byte, offset)| *name.add(offset) as u8 == byte)
            };
            (starts_with(c"MPI") || starts_with(c"PMPI")).then(|| (CStr::from_ptr(name).to_bytes(), symbol))
        }
    }

    /// The name, slot address and current target of each reference to an MPI symbol that points into
    /// `target_range`. The range is tested first, because reading names causes page faults.
    pub fn list_references(
        &self,
        target_range: Range<usize>,
    ) -> impl Iterator<Item = (&'static [u8], usize, usize)> {
        let table = |(start, size, skipped_count)| {
            let count = self.dynamic(size)? / size_of::<Relocation>();
            // SAFETY: the dynamic section gives the table's place and size.
            unsafe { slice::from_raw_parts(self.table::<Relocation>(start)?, count) }.get(skipped_count..)
        };
        // Most relocations are relative: these come first, and name no symbol.
        let relative_count = self.dynamic(DT_RELACOUNT).unwrap_or(0);
        let tables =
            [(DT_JMPREL, DT_PLTRELSZ, 0), (DT_RELA, DT_RELASZ, relative_count)].into_iter().filter_map(table);
        let symbol = self.mpi_symbols();
        tables
            .flatten()
            .filter(|entry| entry.info >> 32 != 0 && entry.addend == 0 && entry.offset.is_multiple_of(8))
            .filter_map(move |entry| {
                let slot = self.base + entry.offset;
                // SAFETY: the loader has relocated this aligned word.
                let target = Some(unsafe { *(slot as *const usize) })
                    .filter(|target| target_range.contains(target))?;
                Some((symbol(entry.info >> 32)?.0, slot, target))
            })
    }

    /// Whether the object exports a symbol `name` of its own. Reads only one chain of the hash table.
    pub fn defines_symbol(&self, name: &str) -> bool {
        let (Some(table), get_symbol) = (self.table::<u32>(DT_GNU_HASH), self.mpi_symbols()) else {
            return false;
        };
        let hash = name.bytes().fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        // SAFETY: this is the layout of a GNU hash table, in which an odd value ends a chain.
        unsafe {
            let [bucket_count, first, bloom_words] = [0, 1, 2].map(|index| *table.add(index) as usize);
            let buckets = table.add(4 + 2 * bloom_words);
            let start =
                (hash as usize).checked_rem(bucket_count).map_or(0, |bucket| *buckets.add(bucket) as usize);
            if start == 0 {
                return false;
            }
            let end =
                (start..).find(|index| *buckets.add(bucket_count + index - first) & 1 == 1).unwrap_or(start);
            (start..=end)
                .filter_map(get_symbol)
                .any(|(found, symbol)| found == name.as_bytes() && symbol.st_shndx != 0)
        }
    }

    /// The address ranges of the loaded segments with `flag`, such as `PF_W`.
    pub fn list_segment_ranges(&self, flag: u32) -> impl Iterator<Item = Range<usize>> {
        let has_flag =
            move |segment: &&Elf64_Phdr| segment.p_type == libc::PT_LOAD && segment.p_flags & flag != 0;
        self.segments.iter().filter(has_flag).map(|segment| {
            let start = self.base + segment.p_vaddr as usize;
            start..start + segment.p_memsz as usize
        })
    }

    /// Stores each value atomically at its address. `mprotect` is slow, so each run of adjacent
    /// read-only pages is unprotected once.
    pub fn write_words(&self, mut writes: Vec<(usize, usize)>) -> io::Result<()> {
        // SAFETY: `sysconf` has no preconditions.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let get_page = |address: usize| address & !(page_size - 1);
        let get_protection = |address| self.get_protection(address, get_page(address) + page_size - 1);
        writes.sort_unstable();
        let is_same_run = |&(one, _): &(usize, usize), &(next, _): &(usize, usize)| {
            get_page(next) - get_page(one) <= page_size && get_protection(one) == get_protection(next)
        };
        for run in writes.chunk_by(is_same_run) {
            let (start, end) = (get_page(run[0].0), get_page(run[run.len() - 1].0) + page_size);
            let original = get_protection(run[0].0).ok_or(io::ErrorKind::NotFound)?;
            let set_protection = |protection| {
                // SAFETY: the pages are the object's, and lose no permission that the loader gave them.
                let is_set = original & libc::PROT_WRITE != 0
                    || unsafe { libc::mprotect(start as *mut c_void, end - start, protection) } == 0;
                if is_set { Ok(()) } else { Err(io::Error::last_os_error()) }
            };
            set_protection(original | libc::PROT_WRITE)?;
            for &(address, value) in run {
                // SAFETY: the word is aligned and writable, and other threads see the old value or the new.
                unsafe { AtomicUsize::from_ptr(address as *mut usize) }.store(value, Ordering::Release);
            }
            set_protection(original)?;
        }
        Ok(())
    }

    /// As the loader left it, which makes only whole pages of the RELRO segment read-only.
    fn get_protection(&self, address: usize, page_last_byte: usize) -> Option<c_int> {
        let flags = self.segment(libc::PT_LOAD, address)?.p_flags;
        let is_writable =
            flags & libc::PF_W != 0 && self.segment(libc::PT_GNU_RELRO, page_last_byte).is_none();
        let execute = if flags & libc::PF_X == 0 { 0 } else { libc::PROT_EXEC };
        Some(libc::PROT_READ | execute | if is_writable { libc::PROT_WRITE } else { 0 })
    }
}
