//! The process's communicators, and the thread that periodically writes their counters.
//!
//! Only that thread touches the file system, so a slow or full one never reaches NCCL's threads.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{env, fs, io, process, thread};

use super::counters::Counters;
use super::protocol::{FILE_PREFIX, TEMPORARY_SUFFIX};
use crate::counters::lock;
use crate::directory::create_run_directory;
use crate::protocol::{METADATA_FILE, RecorderConfig, get_write_interval};
use crate::writer::with_signals_blocked;

/// The variables that hold a task's rank. Under mpirun, `SLURM_PROCID` is that of its daemon.
const TASK_RANK_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];
/// Bounds the memory and the file of a process that creates communicators in a loop.
const MAX_COMMUNICATOR_COUNT: usize = 1 << 14;
/// How long a process waits for its last write, in addition to the write interval of a job of its size.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);

struct Registry {
    open: Vec<Arc<Counters>>,
    /// The JSON of each finalized communicator.
    closed: Vec<String>,
    /// That of the largest communicator, which estimates the number of processes that write.
    max_size: usize,
    is_exiting: bool,
}

struct Writer {
    /// Each message requests a write, after which the thread drops it.
    requests: Sender<Sender<()>>,
    has_timed_out: AtomicBool,
    /// A forked child has no thread, and may have inherited a locked `REGISTRY`.
    process_id: u32,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { open: Vec::new(), closed: Vec::new(), max_size: 0, is_exiting: false });
static WRITER: OnceLock<Option<Writer>> = OnceLock::new();

/// Returns `None` if the communicator is not to be recorded.
pub fn register_communicator(id: u64, size: usize, rank: usize) -> Option<Arc<Counters>> {
    WRITER.get_or_init(Writer::start);
    get_writer()?;
    let mut registry = lock(&REGISTRY);
    (size > 1 && registry.open.len() + registry.closed.len() < MAX_COMMUNICATOR_COUNT).then(|| {
        let counters = Arc::new(Counters::new(id, size, rank));
        registry.max_size = registry.max_size.max(size);
        registry.open.push(counters.clone());
        counters
    })
}

/// Flushes after the last communicator, since Python's child processes exit without running destructors.
pub fn unregister_communicator(counters: &Arc<Counters>) {
    let Some(writer) = get_writer() else { return };
    let mut registry = lock(&REGISTRY);
    registry.open.retain(|other| !Arc::ptr_eq(other, counters));
    registry.closed.push(counters.format_json());
    let was_last = registry.open.is_empty();
    drop(registry);
    if was_last {
        writer.flush_counters();
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = flush_at_exit;

extern "C" fn flush_at_exit() {
    let Some(writer) = get_writer() else { return };
    // `exit` may have been called by a signal handler that interrupted the holder of the lock.
    let deadline = Instant::now() + Duration::from_secs(1);
    while Instant::now() < deadline {
        if REGISTRY.try_lock().map(|mut registry| registry.is_exiting = true).is_ok() {
            return writer.flush_counters();
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn get_writer() -> Option<&'static Writer> {
    WRITER.get()?.as_ref().filter(|writer| writer.process_id == process::id())
}

impl Writer {
    fn start() -> Option<Self> {
        let file = ProcessFile::from_environment()?;
        pin_library()?;
        let (requests, receiver) = mpsc::channel();
        let builder = thread::Builder::new().name("topo-order".into());
        with_signals_blocked(|| builder.spawn(move || file.write_periodically(&receiver))).ok()?;
        Some(Self { requests, has_timed_out: false.into(), process_id: process::id() })
    }

    /// A file system that hangs delays the process only once.
    fn flush_counters(&self) {
        let timeout = FLUSH_TIMEOUT + get_write_interval(Duration::ZERO, lock(&REGISTRY).max_size);
        let (request, completion) = mpsc::channel();
        if self.requests.send(request).is_ok() && !self.has_timed_out.load(Relaxed) {
            let has_timed_out = completion.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
            self.has_timed_out.store(has_timed_out, Relaxed);
        }
    }
}

/// NCCL closes the library after its last communicator, which would unmap the thread's code.
fn pin_library() -> Option<()> {
    let mut info = MaybeUninit::uninit();
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: `dladdr` fills `info` if it succeeds, and RTLD_NOLOAD runs no code.
    let is_pinned = unsafe {
        libc::dladdr(pin_library as *const _, info.as_mut_ptr()) != 0
            && !libc::dlopen(info.assume_init().dli_fname, flags).is_null()
    };
    is_pinned.then_some(())
}

struct ProcessFile {
    config: RecorderConfig,
    name: String,
    /// The JSON fields that identify the process.
    identity: String,
}

impl ProcessFile {
    fn from_environment() -> Option<Self> {
        let config = RecorderConfig::from_process_environment()?;
        let parse_variable = |name| env::var(name).ok()?.parse::<u32>().ok();
        let task = TASK_RANK_VARIABLES.into_iter().find_map(parse_variable)?;
        let local_rank = parse_variable("LOCAL_RANK").unwrap_or(0);
        // NCCL_HOSTID overrides the host name when NCCL groups ranks into nodes.
        let hostname =
            env::var("NCCL_HOSTID").or_else(|_| fs::read_to_string("/proc/sys/kernel/hostname")).ok()?;
        let host = BuildHasherDefault::<DefaultHasher>::new().hash_one(hostname);
        Some(Self {
            config,
            // Process ids repeat in containers.
            name: format!("{FILE_PREFIX}{:016x}", RandomState::new().hash_one((host, process::id()))),
            identity: format!(r#""task":{task},"local_rank":{local_rank},"host":{host}"#),
        })
    }

    fn write_periodically(&self, requests: &Receiver<Sender<()>>) {
        let start_time = Instant::now();
        loop {
            let interval = get_write_interval(start_time.elapsed(), lock(&REGISTRY).max_size);
            let _request = requests.recv_timeout(interval);
            // The next write may succeed, and the reader detects missing ranks.
            drop(self.write_counters());
        }
    }

    fn write_counters(&self) -> io::Result<()> {
        let registry = lock(&REGISTRY);
        let is_finished = registry.is_exiting || registry.open.is_empty();
        let (open, mut communicators) = (registry.open.clone(), registry.closed.clone());
        drop(registry);
        communicators.extend(open.iter().map(|counters| counters.format_json()));
        if communicators.is_empty() {
            return Ok(());
        }
        let (identity, communicators) = (&self.identity, communicators.join(","));
        let json = format!(r#"{{{identity},"is_finished":{is_finished},"communicators":[{communicators}]}}"#);

        let directory = &self.config.directory;
        create_run_directory(&self.config)?;
        if !directory.join(METADATA_FILE).exists() {
            fs::write(directory.join(METADATA_FILE), &self.config.metadata)?;
        }
        let temporary_path = directory.join(format!("{}{TEMPORARY_SUFFIX}", self.name));
        fs::write(&temporary_path, json)?;
        fs::rename(temporary_path, directory.join(&self.name))
    }
}
