//! One user's recorded runs, below `ROOT/runs-UID`:
//!
//! | path | content |
//! | --- | --- |
//! | `active/ID.HASHES.counts/` | the counts of a launch that has not been merged |
//! | `runs/ENTRY` | a merged run |
//! | `index/KEY/ENTRY` | an empty file for each run under that key |
//! | `ENTRY` | a run in format 1, whose only key is its name |
//!
//! Every file has a unique name and appears atomically, so there is no lock. A lookup lists only the
//! indexes of its keys. Public methods time out; the others must be called through [`Store::access`].

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::counts::read_counts;
use super::entry::{Entry, Format, RecordingId};
use super::run::Run;
use crate::slurm::Environment;
use crate::sorting::OrderedByKey;
use crate::text;
use crate::timeout::run_with_timeout;

const STORE_VARIABLE: &str = "TOPO_ORDER_STORE";
pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// Large runs take longer to read and merge.
const RANKS_PER_EXTRA_SECOND: usize = 1000;
/// For the commands that show the store.
const LISTING_TIMEOUT: Duration = Duration::from_secs(30);

/// The location of a user's recordings. Its directories are created by the first recorded rank.
#[derive(Debug, Clone)]
pub struct Store {
    directory: PathBuf,
    /// Whether the user named the root, which other users may then share.
    pub(super) is_shared: bool,
}

/// The runs with one name and rank count, described by the newest.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunSummary {
    pub name: String,
    pub command: String,
    pub directory: String,
    pub rank_count: usize,
    pub run_count: usize,
    pub start_time: SystemTime,
    pub byte_count: u64,
}

/// Problems that do not fail an access. They are returned because it may run in another process.
pub(super) type Warnings = Vec<String>;

impl Store {
    /// Finds the store from the user's variables, without touching the file system.
    pub fn open(environment: Environment) -> Result<Self> {
        let get_path = |name| environment(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let cache = get_path("XDG_CACHE_HOME")
            .filter(|path| path.is_absolute())
            .or_else(|| Some(get_path("HOME")?.join(".cache")));
        let root = get_path(STORE_VARIABLE).or_else(|| Some(cache?.join("topo-order")));
        let root = root.with_context(|| format!("neither {STORE_VARIABLE} nor HOME is set"))?;
        Ok(Self {
            directory: std::path::absolute(root)?
                .join(format!("runs-{}", rustix::process::geteuid().as_raw())),
            is_shared: get_path(STORE_VARIABLE).is_some(),
        })
    }

    /// The store that contains the counts directory at `path`.
    pub(super) fn from_counts_directory(path: &Path) -> Option<Self> {
        Some(Self { directory: path.ancestors().nth(2)?.into(), is_shared: false })
    }

    pub fn get_directory(&self) -> &Path {
        &self.directory
    }

    /// Newest first.
    pub fn list_runs(&self) -> Result<Vec<RunSummary>> {
        self.access(LISTING_TIMEOUT, true, |store, warnings| {
            store.merge_abandoned();
            let groups =
                store.list_all_entries().into_iter().into_group_map_by(|e| (e.name.clone(), e.rank_count));
            let summarize = |((name, rank_count), entries): (_, Vec<Entry>)| {
                let (entry, run) = entries.iter().find_map(|e| Some((e, store.read_run(e, warnings)?)))?;
                Some(RunSummary {
                    name,
                    rank_count,
                    run_count: entries.len(),
                    start_time: SystemTime::UNIX_EPOCH + Duration::from_micros(entry.id.start_micros),
                    byte_count: run.get_traffic().ok()?.total(),
                    command: run.header.workload.command,
                    directory: run.header.workload.directory,
                })
            };
            Ok(groups
                .into_iter()
                .filter_map(summarize)
                .ordered_by_key(|run| Reverse(run.start_time))
                .collect())
        })
    }

    /// The newest run under `name`.
    pub fn load_run(&self, name: &str) -> Result<Run> {
        let name = name.to_owned();
        self.access(LISTING_TIMEOUT, true, move |store, warnings| {
            store.merge_abandoned();
            let entries = store.list_all_entries();
            let run = entries.iter().filter(|e| e.name == name).find_map(|e| store.read_run(e, warnings));
            run.with_context(|| {
                format!("{} has no recording named {}", store.directory.display(), text::quoted(&name))
            })
        })
    }

    /// Checks the store's owner and runs `task`, both within `timeout`.
    pub(super) fn access<T: Serialize + DeserializeOwned>(
        &self,
        timeout: Duration,
        logs_warnings: bool,
        task: impl FnOnce(&Self, &mut Warnings) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (store, description) =
            (self.clone(), format!("access to the store {}", self.directory.display()));
        let (result, warnings) = run_with_timeout(&description, timeout, move || {
            store
                .check_owner()
                .with_context(|| format!("cannot use the store {}", store.directory.display()))?;
            let mut warnings = Warnings::new();
            Ok((task(&store, &mut warnings)?, warnings))
        })?;
        warnings.iter().filter(|_| logs_warnings).unique().for_each(|warning| log::warn!("{warning}"));
        Ok(result)
    }

    fn check_owner(&self) -> Result<()> {
        let user = rustix::process::geteuid();
        let find_metadata = |path| Some((path, fs::metadata(path).ok()?));
        let (path, metadata) =
            self.directory.ancestors().find_map(find_metadata).context("no parent exists")?;
        let exists = path == self.directory;
        // Under sudo, HOME may still be the user's, and root must not create files there.
        let must_own = exists || user.is_root() && metadata.mode() & 0o1000 == 0;
        ensure!(
            !must_own || metadata.uid() == user.as_raw(),
            "{} belongs to uid {}, expected {}",
            path.display(),
            metadata.uid(),
            user.as_raw()
        );
        if exists && metadata.mode() & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    pub(super) fn get_active_directory(&self) -> PathBuf {
        self.directory.join("active")
    }

    pub(super) fn get_runs_directory(&self) -> PathBuf {
        self.directory.join("runs")
    }

    pub(super) fn get_index_directory(&self, index_name: &str) -> PathBuf {
        self.directory.join("index").join(index_name)
    }

    pub(super) fn get_run_path(&self, entry: &Entry) -> PathBuf {
        let parent =
            if entry.format == Format::Version2 { self.get_runs_directory() } else { self.directory.clone() };
        parent.join(entry.to_string())
    }

    /// Newest first.
    pub(super) fn list_index(&self, index_name: &str) -> Vec<Entry> {
        sort_entries(list_names(&self.get_index_directory(index_name)).filter_map(|name| Entry::parse(&name)))
    }

    /// Newest first.
    pub(super) fn list_version_1_entries(&self) -> Vec<Entry> {
        sort_entries(list_names(&self.directory).filter_map(|name| Entry::parse_version_1(&name)))
    }

    /// Newest first.
    pub(super) fn list_all_entries(&self) -> Vec<Entry> {
        let entries = list_names(&self.get_runs_directory()).filter_map(|name| Entry::parse(&name));
        sort_entries(entries.chain(self.list_version_1_entries()))
    }

    /// A run that another process has just evicted causes no warning.
    pub(super) fn read_run(&self, entry: &Entry, warnings: &mut Warnings) -> Option<Run> {
        let path = self.get_run_path(entry);
        if entry.format == Format::Version1Counts {
            return read_counts(&path, entry.rank_count).ok().map(Run::from_version_1_counts);
        }
        let bytes = match fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle) => {
                return None;
            }
            bytes => bytes,
        };
        let decode = || {
            let run = Run::decode(&bytes?)?;
            let rank_count = run.header.rank_count;
            ensure!(rank_count == entry.rank_count, "the run has {rank_count} ranks, unlike its file name");
            Ok(run)
        };
        decode().inspect_err(|error| warnings.push(format!("skipping {}: {error:#}", path.display()))).ok()
    }

    pub(super) fn insert_run(&self, id: RecordingId, run: &Run) -> Result<Entry> {
        let entry = Entry::from_run(id, run)?;
        let create_directory = |path: &Path| DirBuilder::new().recursive(true).mode(0o700).create(path);
        let bytes = run.encode()?;
        create_directory(&self.get_runs_directory())?;
        text::write(&self.get_run_path(&entry), |out| out.write_all(&bytes))?;
        for index_name in run.header.workload.list_index_names() {
            let directory = self.get_index_directory(&index_name);
            let add = || {
                create_directory(&directory).and_then(|()| File::create(directory.join(entry.to_string())))
            };
            // Eviction may remove the directory while it is empty.
            add().or_else(|_| add()).with_context(|| format!("cannot write in {}", directory.display()))?;
        }
        // Another process may have evicted the run while it was only in the first index.
        if !self.get_run_path(&entry).exists() {
            self.remove_run(&entry, Some(run));
        }
        Ok(entry)
    }
}

pub(super) fn scale_timeout(timeout: Duration, task_count: usize) -> Duration {
    timeout + Duration::from_secs((task_count / RANKS_PER_EXTRA_SECOND) as u64)
}

/// A directory that cannot be read is empty.
pub(super) fn list_names(directory: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|file| file.file_name().into_string().ok())
}

fn sort_entries(entries: impl Iterator<Item = Entry>) -> Vec<Entry> {
    entries.ordered_by_key(|entry| Reverse(entry.id)).collect()
}
