//! A launch that is being recorded, until its counts are merged into the store.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::counts;
use super::entry::RecordingId;
use super::merge::{Measurement, hash_layout};
use super::output_file::resolve_output_file;
use super::protocol::{METADATA_FILE, RecorderConfig};
use super::store::{DEFAULT_TIMEOUT, Store, Warnings, list_names, scale_timeout};
use super::workload::{Scope, Workload};
use crate::hostlist::Hosts;
use crate::placement::Pattern;
use crate::slurm::Environment;

/// Why a launch may have left no counts.
pub const NO_COUNTS_CAUSE: &str = "no rank left counts; ranks must load MPI, or NCCL 2.27 or later, as a \
                                   shared library, keep the recorder in LD_PRELOAD, and be able to write in";

/// A file in a job's directory. The first launch that is learned, or that logs why not, removes it.
pub const NOT_LEARNED_FILE: &str = ".not-learned";
/// Names the file with the packed request, tree and plan, if the merger is to print a report.
pub const PLANNED_VARIABLE: &str = "TOPO_ORDER_PLACED";

/// A launch that is being recorded. Creating one does not touch the file system.
#[derive(Debug, Clone)]
pub struct Recording {
    pub(super) store: Store,
    pub(super) metadata: Metadata,
}

/// The ranks copy this to their counts directory, so that any process can merge it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Metadata {
    id: RecordingId,
    workload: Workload,
    /// The absolute path of `--topo-record`, which need not be UTF-8.
    pub output_file: Option<OsString>,
    /// False if only plugstack.conf asked for the recording, which then prints nothing.
    is_explicit: bool,
    /// For each access to the store, before the allowance for the job's size.
    timeout: Duration,
    /// The hash of the layout in the job's rankfile.
    pub planned_layout_hash: Option<u64>,
}

impl Recording {
    /// Whether a launch with these options is recorded.
    pub fn is_requested(pattern: &Pattern, output_file: Option<&Path>) -> bool {
        matches!(pattern, Pattern::Auto(_)) || output_file.is_some()
    }

    /// `output_file` is that of `--topo-record`. Unless `is_explicit`, the recording prints nothing.
    /// Logs the cause and returns `None` if `environment` names no store.
    pub fn new(
        workload: Workload,
        output_file: Option<&Path>,
        is_explicit: bool,
        environment: Environment,
    ) -> Option<Self> {
        let create = || {
            let output_file = output_file.map(|file| resolve_output_file(file, environment)).transpose()?;
            let output_file = output_file.map(PathBuf::into_os_string);
            let metadata = Metadata {
                id: RecordingId::generate(),
                workload,
                output_file,
                is_explicit,
                timeout: DEFAULT_TIMEOUT,
                planned_layout_hash: None,
            };
            Ok(Self { store: Store::open(environment)?, metadata })
        };
        create().inspect_err(|error| warn_not_learned(is_explicit, error)).ok()
    }

    /// Replaces the default timeout of an access to the store.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.metadata.timeout = timeout;
        self
    }

    /// Takes each rank's node in the job's rankfile. An mpirun with that layout has followed the plan,
    /// and will follow the next one, so its layout is not stored.
    pub fn set_planned_layout(&mut self, layout: &[u32]) {
        self.metadata.planned_layout_hash = Some(hash_layout(layout));
    }

    /// The inverse of [`Recording::make_recorder_config`].
    pub fn from_recorder_config(config: &RecorderConfig) -> Option<Self> {
        let store = Store::from_counts_directory(&config.directory)?;
        Some(Self { store, metadata: postcard::from_bytes(&config.metadata).ok()? })
    }

    /// `merger` is the path of `topo-order`, if mpirun is to call it at exit.
    pub fn make_recorder_config(&self, merger: Option<PathBuf>) -> RecorderConfig {
        RecorderConfig {
            directory: self.get_counts_directory(),
            merger,
            metadata: postcard::to_vec(&self.metadata).unwrap_or_default(),
            is_store_shared: self.store.is_shared,
        }
    }

    pub fn get_workload(&self) -> &Workload {
        &self.metadata.workload
    }

    pub fn is_explicit(&self) -> bool {
        self.metadata.is_explicit
    }

    /// Runs `task` on the store, with a timeout.
    pub(super) fn access_store<T: Serialize + serde::de::DeserializeOwned>(
        &self,
        task: impl FnOnce(&Store, &mut Warnings) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let timeout = scale_timeout(self.metadata.timeout, self.get_workload().task_count);
        self.store.access(timeout, self.is_explicit(), task)
    }

    /// After the ranks have ended: stores their counts, writes the output file, and returns the
    /// heaviest run. `node_order` is the job's, for mpirun. Problems are logged.
    pub fn finish(&self, node_order: Option<Hosts>, job_directory: Option<&Path>) -> Option<Measurement> {
        let recording = self.clone();
        let result = self.access_store(move |store, warnings| {
            let measurement = recording.merge(node_order.as_ref(), warnings)?;
            if measurement.is_some() {
                store.merge_abandoned();
                store.evict_runs(recording.get_workload());
            } else if recording.get_workload().scope == Scope::Launch {
                bail!("{NO_COUNTS_CAUSE} {}", store.get_directory().display());
            }
            Ok(measurement)
        });
        if let Some(directory) = job_directory.filter(|_| !matches!(result, Ok(None))) {
            _ = fs::remove_file(directory.join(NOT_LEARNED_FILE));
        }
        result.inspect_err(|error| warn_not_learned(self.is_explicit(), error)).ok().flatten()
    }

    /// The name has a hash of each index name, so that a lookup opens only the directories that match.
    pub(super) fn get_counts_directory(&self) -> PathBuf {
        let hashes =
            self.get_workload().list_index_names().iter().map(|name| hash_index_name(name)).join("-");
        self.store.get_active_directory().join(format!("{}.{hashes}.counts", self.metadata.id))
    }

    pub(super) fn get_id(&self) -> RecordingId {
        self.metadata.id
    }
}

impl Store {
    /// The unmerged recordings that belong in the index `index_name`, oldest first.
    pub(super) fn list_active_recordings(&self, index_name: &str) -> Vec<PathBuf> {
        let (directory, hash) = (self.get_active_directory(), hash_index_name(index_name));
        let matches = |name: &String| name.split('.').nth(2).is_some_and(|hashes| hashes.contains(&hash));
        list_names(&directory).filter(matches).sorted().map(|name| directory.join(name)).collect()
    }

    pub(super) fn read_active_recording(&self, directory: &Path) -> Result<Recording> {
        let metadata = fs::read(directory.join(METADATA_FILE))?;
        Ok(Recording { store: self.clone(), metadata: postcard::from_bytes(&metadata).context("metadata")? })
    }

    /// Merges the counts whose launcher has died.
    pub(super) fn merge_abandoned(&self) {
        let parent = self.get_active_directory();
        for directory in list_names(&parent).map(|name| parent.join(name)) {
            if counts::is_abandoned(&directory) {
                _ = self
                    .read_active_recording(&directory)
                    .and_then(|it| it.merge(None, &mut Warnings::new()));
                _ = fs::remove_dir_all(directory);
            }
        }
    }
}

pub(super) fn warn_not_learned(is_explicit: bool, error: &anyhow::Error) {
    if is_explicit {
        log::warn!("this run's traffic is not learned: {error:#}");
    }
}

fn hash_index_name(name: &str) -> String {
    format!("{:08x}", crc32fast::hash(name.as_bytes()))
}
