//! The functions that start MPI, and with it the recording.

use std::ffi::{CStr, CString, c_int};
use std::sync::Once;
use std::{mem, panic};

use crate::elf::{self, Exports, Object};
use crate::mpi::Mpi;
use crate::protocol::RecorderConfig;
use crate::{pml, shutdown, wrappers};

/// `MPI_ERR_OTHER` in Open MPI and in the standard ABI, and an error in all.
const NO_MPI: c_int = 16;

/// Fortran's bindings and profiling tools call the names with `P`.
macro_rules! export {
    ($($function:ident = $name:literal,)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $function(argc: usize, argv: usize, required: usize, provided: usize) -> c_int {
            let Some(next) = next_definition($name) else { return NO_MPI };
            // SAFETY: it takes the caller's arguments, and `MPI_Init` ignores the two that it lacks.
            let status = unsafe {
                mem::transmute::<usize, extern "C-unwind" fn(usize, usize, usize, usize) -> c_int>(next)
            }(argc, argv, required, provided);
            if status == 0 {
                start_once();
            }
            status
        }
    )*};
}

export! {
    MPI_Init = c"MPI_Init",
    PMPI_Init = c"PMPI_Init",
    MPI_Init_thread = c"MPI_Init_thread",
    PMPI_Init_thread = c"PMPI_Init_thread",
}

/// A program may test a weak `MPI_Init` to see whether it has MPI. Without a library, that must be null.
pub fn clear_weak_references() {
    let own_address = start_once as *const () as usize;
    let Some(recorder) = object_at(own_address) else { return };
    let Some(own_code) = recorder.list_segment_ranges(libc::PF_X).find(|range| range.contains(&own_address))
    else {
        return;
    };
    let mut references = Vec::new();
    elf::for_each_object(|object| {
        references
            .extend(object.list_references(own_code.clone()).map(|(name, slot, _)| (object, name, slot)));
    });
    for (object, name, slot) in references {
        if CString::new(name).is_ok_and(|name| next_definition(&name).is_none()) {
            _ = object.write_words(vec![(slot, 0)]);
        }
    }
}

/// What the caller would have got without the recorder.
#[inline(never)]
fn next_definition(name: &CStr) -> Option<usize> {
    // SAFETY: the name ends in NUL.
    let global = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize;
    if global != 0 {
        return Some(global);
    }
    // Python loads its modules privately, and their MPI with them.
    let mut objects = Vec::new();
    elf::for_each_object(|object| {
        objects.extend((!object.name().is_empty()).then(|| object.name().to_owned()))
    });
    let own = object_at(start_once as *const () as usize)?;
    objects.iter().map(|object| elf::look_up(object, name)).find(|&found| found != 0 && !own.contains(found))
}

fn object_at(address: usize) -> Option<Object> {
    let mut found = None;
    elf::for_each_object(|object| found = found.or(object.contains(address).then_some(object)));
    found
}

/// A rank that cannot record says nothing: its launcher finds its counts missing, and says so once.
#[inline(never)]
fn start_once() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| drop(panic::catch_unwind(start)));
}

fn start() -> Option<()> {
    let config = RecorderConfig::from_process_environment()?;
    let library = object_at(next_definition(c"PMPI_Send")?)?;
    let exports = Exports::of_mpi(library);
    let mpi = Mpi::load(&exports, library.name())?;
    // Spawned processes have a world of their own, which is not the one that was placed.
    if mpi.was_spawned() {
        return None;
    }
    let world = mpi.membership(mpi.world());
    wrappers::install(mpi, &exports).ok()?;
    pml::install_hooks(wrappers::get_mpi(), library.name());
    // MPI is queried at exit.
    elf::prevent_unloading(library.name());
    shutdown::start_writer(config, world.rank as u32, world.size);
    Some(())
}
