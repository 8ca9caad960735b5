//! The MPI library in this process: its ABI, and the local queries that counting needs.
//!
//! No header is used. Every argument is passed as one word, which serves for handles that are
//! pointers and for those that are `int`s alike. No query sends a message or waits.

use std::ffi::{CStr, c_int};
use std::mem;
use std::ops::RangeInclusive;

use crate::elf::{self, Exports};

pub type Handle = usize;

/// Where a rank has its meaning.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Communicator(Handle),
    Window(Handle),
}

/// This process in a communicator.
#[derive(Clone, Copy)]
pub struct Membership {
    pub rank: usize,
    pub size: usize,
    /// The size of the other group, in an intercommunicator.
    pub remote_size: Option<usize>,
}

/// The constants that differ between the families of MPI libraries.
pub struct Abi {
    /// The bits of a word that a handle uses.
    pub handle_mask: usize,
    pub in_place: usize,
    pub root: c_int,
    pub no_op: Handle,
    /// The predefined operations. Open MPI's handles are addresses, so all are taken as predefined.
    builtin_operations: RangeInclusive<Handle>,
    world: Handle,
    comm_null: Handle,
    cartesian: c_int,
    graph: c_int,
}

const STANDARD: Abi = Abi {
    handle_mask: usize::MAX,
    in_place: 1,
    root: -4,
    no_op: 0x3d,
    builtin_operations: 0x20..=0x3f,
    world: 0x101,
    comm_null: 0x100,
    cartesian: 211,
    graph: 212,
};

/// Also that of Intel MPI, Cray MPICH and MVAPICH.
const MPICH: Abi = Abi {
    handle_mask: u32::MAX as usize,
    in_place: usize::MAX,
    root: -3,
    no_op: 0x5800_000e,
    builtin_operations: 0x5800_0000..=0x5bff_ffff,
    world: 0x4400_0000,
    comm_null: 0x0400_0000,
    cartesian: 2,
    graph: 1,
};

impl Abi {
    pub fn is_builtin_operation(&self, operation: Handle) -> bool {
        self.builtin_operations.contains(&operation)
    }

    fn recognise(exports: &Exports, library: &CStr) -> Option<Self> {
        if library.to_string_lossy().rsplit('/').next()?.starts_with("libmpi_abi") {
            return Some(STANDARD);
        }
        if exports.address("MPIR_Dup_fn").is_some() {
            return Some(MPICH);
        }
        if elf::look_up(library, c"ompi_mpi_comm_world") == 0 {
            return None;
        }
        // Open MPI's handles are addresses, and only their numbers in Fortran are fixed.
        let handle = |function, number| {
            // SAFETY: both functions take a number and return a pointer.
            Some(unsafe {
                mem::transmute::<usize, extern "C" fn(c_int) -> Handle>(exports.address(function)?)
            }(number))
        };
        Some(Self {
            no_op: handle("PMPI_Op_f2c", 14)?,
            builtin_operations: 0..=Handle::MAX,
            world: handle("PMPI_Comm_f2c", 0)?,
            comm_null: handle("PMPI_Comm_f2c", 2)?,
            cartesian: 1,
            graph: 2,
            ..STANDARD
        })
    }
}

/// Declares the library's functions that the recorder calls. All are in MPI 3.0.
macro_rules! queries {
    ($($field:ident = $name:literal ($($argument:ty),*),)*) => {
        struct Queries {
            $($field: extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Queries {
            fn load(exports: &Exports) -> Option<Self> {
                Some(Self {$(
                    // SAFETY: this is the function's signature in the standard.
                    $field: unsafe {
                        mem::transmute::<usize, extern "C" fn($($argument),*) -> c_int>(exports.address($name)?)
                    },
                )*})
            }
        }
    };
}

queries! {
    query_thread = "PMPI_Query_thread" (&mut c_int),
    finalized = "PMPI_Finalized" (&mut c_int),
    get_library_version = "PMPI_Get_library_version" (*mut u8, &mut c_int),
    type_size = "PMPI_Type_size_x" (Handle, &mut i64),
    comm_get_parent = "PMPI_Comm_get_parent" (&mut Handle),
    comm_rank = "PMPI_Comm_rank" (Handle, &mut c_int),
    comm_size = "PMPI_Comm_size" (Handle, &mut c_int),
    comm_test_inter = "PMPI_Comm_test_inter" (Handle, &mut c_int),
    comm_remote_size = "PMPI_Comm_remote_size" (Handle, &mut c_int),
    comm_group = "PMPI_Comm_group" (Handle, &mut Handle),
    comm_remote_group = "PMPI_Comm_remote_group" (Handle, &mut Handle),
    win_get_group = "PMPI_Win_get_group" (Handle, &mut Handle),
    group_translate_ranks = "PMPI_Group_translate_ranks" (Handle, c_int, *const c_int, Handle, *mut c_int),
    group_free = "PMPI_Group_free" (&mut Handle),
    topo_test = "PMPI_Topo_test" (Handle, &mut c_int),
    cartdim_get = "PMPI_Cartdim_get" (Handle, &mut c_int),
    cart_shift = "PMPI_Cart_shift" (Handle, c_int, c_int, &mut c_int, &mut c_int),
    graph_neighbors_count = "PMPI_Graph_neighbors_count" (Handle, c_int, &mut c_int),
    graph_neighbors = "PMPI_Graph_neighbors" (Handle, c_int, c_int, *mut c_int),
    dist_graph_neighbors_count = "PMPI_Dist_graph_neighbors_count" (Handle, &mut c_int, &mut c_int, &mut c_int),
    dist_graph_neighbors = "PMPI_Dist_graph_neighbors" (Handle, c_int, *mut c_int, *mut c_int, c_int, *mut c_int, *mut c_int),
}

/// Its methods take only handles that a successful call has just used.
pub struct Mpi {
    pub abi: Abi,
    /// Whether several threads may be inside MPI at once.
    pub is_threaded: bool,
    pub world_rank: u32,
    queries: Queries,
}

/// The value that `query` writes. A handle that is an `int` fills the lower half of its word.
fn output<T: Default>(query: impl FnOnce(&mut T) -> c_int) -> T {
    const { assert!(cfg!(all(target_endian = "little", target_pointer_width = "64"))) };
    let mut value = T::default();
    query(&mut value);
    value
}

impl Mpi {
    pub fn load(exports: &Exports, library: &CStr) -> Option<Self> {
        let (abi, queries) = (Abi::recognise(exports, library)?, Queries::load(exports)?);
        // `MPI_THREAD_MULTIPLE` is at least 3 in every ABI. Taking a lower level for it costs only time.
        let is_threaded = output(|level| (queries.query_thread)(level)) >= 3;
        let world_rank = output(|rank| (queries.comm_rank)(abi.world, rank)) as u32;
        Some(Self { abi, is_threaded, world_rank, queries })
    }

    pub fn world(&self) -> Handle {
        self.abi.world
    }

    pub fn is_finalized(&self) -> bool {
        output(|flag| (self.queries.finalized)(flag)) != 0
    }

    pub fn get_library_version(&self) -> String {
        // The largest `MPI_MAX_LIBRARY_VERSION_STRING` of any ABI.
        let mut text = vec![0; 8192];
        let length = output(|length| (self.queries.get_library_version)(text.as_mut_ptr(), length));
        text.truncate(length as usize);
        String::from_utf8_lossy(&text).into_owned()
    }

    pub fn was_spawned(&self) -> bool {
        output(|parent| (self.queries.comm_get_parent)(parent)) != self.abi.comm_null
    }

    /// With no elements, the datatype need not be valid.
    pub fn bytes(&self, count: u64, datatype: Handle) -> u64 {
        if count == 0 {
            return 0;
        }
        count.saturating_mul(output(|size| (self.queries.type_size)(datatype, size)).max(0) as u64)
    }

    pub fn membership(&self, communicator: Handle) -> Membership {
        let ask =
            |query: extern "C" fn(Handle, &mut c_int) -> c_int| output(|it| query(communicator, it)) as usize;
        let Queries { comm_rank, comm_size, comm_test_inter, comm_remote_size, .. } = self.queries;
        let remote_size = (ask(comm_test_inter) != 0).then(|| ask(comm_remote_size));
        Membership { rank: ask(comm_rank), size: ask(comm_size), remote_size }
    }

    /// `None` for a process of another world.
    pub fn rank_in_world(&self, scope: Scope, rank: c_int) -> Option<u32> {
        let mut ranks = [rank];
        self.translate_to_world(scope, &mut ranks);
        ranks[0].try_into().ok()
    }

    /// For an intracommunicator. A process of another world has a negative rank.
    pub fn list_world_ranks(&self, communicator: Handle) -> Vec<c_int> {
        let mut ranks: Vec<_> = (0..self.membership(communicator).size as c_int).collect();
        self.translate_to_world(Scope::Communicator(communicator), &mut ranks);
        ranks
    }

    fn translate_to_world(&self, scope: Scope, ranks: &mut [c_int]) {
        let queries = &self.queries;
        let (group_of, handle) = match scope {
            Scope::Communicator(handle) if handle == self.abi.world => return,
            Scope::Communicator(handle) if self.membership(handle).remote_size.is_some() => {
                (queries.comm_remote_group, handle)
            }
            Scope::Communicator(handle) => (queries.comm_group, handle),
            Scope::Window(handle) => (queries.win_get_group, handle),
        };
        let mut group = output(|group| group_of(handle, group));
        let mut world = output(|group| (queries.comm_group)(self.abi.world, group));
        let original = ranks.to_vec();
        (queries.group_translate_ranks)(
            group,
            ranks.len() as c_int,
            original.as_ptr(),
            world,
            ranks.as_mut_ptr(),
        );
        (queries.group_free)(&mut group);
        (queries.group_free)(&mut world);
    }

    /// The ranks to which a neighbourhood collective sends, in the order of its buffers.
    pub fn neighbours(&self, communicator: Handle) -> Vec<c_int> {
        let queries = &self.queries;
        // Some libraries refuse a pointer to no memory even for no elements.
        let room = |count: c_int| vec![0; count as usize + 1];
        let kind = output(|kind| (queries.topo_test)(communicator, kind));
        let (mut ranks, mut count);
        if kind == self.abi.cartesian {
            let both_ways = |axis| {
                let (mut before, mut after) = (-1, -1);
                (queries.cart_shift)(communicator, axis, 1, &mut before, &mut after);
                [before, after]
            };
            return (0..output(|axes| (queries.cartdim_get)(communicator, axes)))
                .flat_map(both_ways)
                .collect();
        } else if kind == self.abi.graph {
            let own = self.membership(communicator).rank as c_int;
            count = output(|count| (queries.graph_neighbors_count)(communicator, own, count));
            ranks = room(count);
            (queries.graph_neighbors)(communicator, own, count, ranks.as_mut_ptr());
        } else {
            let mut incoming = 0;
            count = 0;
            (queries.dist_graph_neighbors_count)(communicator, &mut incoming, &mut count, &mut 0);
            ranks = room(count);
            let mut unused = [room(incoming), room(incoming), room(count)];
            let [sources, source_weights, weights] = unused.each_mut().map(|array| array.as_mut_ptr());
            let out = ranks.as_mut_ptr();
            (queries.dist_graph_neighbors)(
                communicator,
                incoming,
                sources,
                source_weights,
                count,
                out,
                weights,
            );
        }
        ranks.truncate(count as usize);
        ranks
    }
}
