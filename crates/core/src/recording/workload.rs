//! What is known about a launch before it starts, and the keys under which its runs are stored.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::placement::Pattern;
use crate::slurm::Environment;
use crate::sorting::OrderedByKey;

/// In a job's directory. The name includes the version of the format.
const FILE_NAME: &str = ".workload-3";
const MAX_SUMMARY_CHARS: usize = 500;
const MAX_STEM_CHARS: usize = 24;

/// The job names that Slurm chooses for a job without a script file or a command.
const DEFAULT_JOB_NAMES: [&str; 5] = ["", "sbatch", "wrap", "interactive", "no-shell"];
/// Executables whose name does not identify the program. A version suffix is ignored.
#[rustfmt::skip]
const GENERIC_EXECUTABLES: [&str; 27] = [
    "a.out", "apptainer", "bash", "conda", "csh", "dash", "env", "gdb", "java", "julia", "ksh", "mpiexec",
    "mpirun", "nsys", "numactl", "perf", "perl", "python", "Rscript", "sh", "singularity", "taskset", "tcsh",
    "time", "torchrun", "uv", "zsh",
];

/// A launch, or a job, that is recorded and placed by earlier runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// The name under which its runs are listed. It is also one of `keys`.
    pub(super) name: String,
    /// Most specific first.
    pub(super) keys: Vec<Key>,
    pub(super) scope: Scope,
    /// Equal for all workloads of one Slurm job.
    pub(super) job_hash: u64,
    pub(super) task_count: usize,
    /// Whether a node's ranks must stay together. All steps of a job have the job's value.
    #[serde(default)]
    pub(super) keeps_nodes_whole: bool,
    /// See [`Workload::with_layout_option`].
    #[serde(default)]
    pub(super) has_layout_option: bool,
    /// For display only.
    pub(super) command: String,
    pub(super) directory: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Scope {
    /// A launch with its own placement.
    Launch,
    /// A batch script or salloc. Its runs are those of a plain mpirun, which follows the job's node order.
    Job,
    /// A step that shares its placement with the job's other steps.
    Step,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Key {
    pub kind: KeyKind,
    /// A file name, and a valid NAME for `auto:NAME`.
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum KeyKind {
    Name,
    Script,
    Command,
    /// The same script in any task of an array.
    Array,
    JobName,
    /// A job name that the user did not choose, with the working directory.
    DefaultJobName,
    Executable,
}

impl KeyKind {
    /// Whether unrelated programs may share a key of this kind.
    pub fn is_loose(self) -> bool {
        !matches!(self, Self::Name | Self::Script | Self::Command)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Script | Self::Array => "script",
            Self::Command => "command",
            Self::JobName | Self::DefaultJobName => "job name",
            Self::Executable => "executable",
        }
    }
}

/// The arguments that all constructors of [`Workload`] take.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub pattern: &'a Pattern,
    /// The program or script, and its arguments.
    pub command: &'a [OsString],
    pub directory: &'a Path,
    pub task_count: usize,
    pub environment: Environment<'a>,
}

impl Workload {
    /// A launch by srun or `topo-order run`.
    pub fn from_launch(invocation: Invocation) -> Self {
        let command = invocation.make_exact_key(KeyKind::Command, invocation.command);
        let loose = [invocation.make_executable_key(), invocation.make_job_name_key("launch")];
        Self::new(invocation, Scope::Launch, command, loose.into_iter().flatten(), invocation.command)
    }

    /// A job of salloc.
    pub fn from_allocation(invocation: Invocation) -> Self {
        let job_name = invocation.make_job_name_key("job");
        // An interactive shell has the same command line whatever the user runs in it.
        let is_named = job_name.as_ref().is_some_and(|key| key.kind == KeyKind::JobName);
        let kind = if is_named { KeyKind::Script } else { KeyKind::DefaultJobName };
        let words = [&["salloc".into()], invocation.command].concat();
        Self::new(invocation, Scope::Job, invocation.make_exact_key(kind, &words), job_name, &words)
    }

    /// A batch job. `script` is the content of the first word of the command.
    pub fn from_script(invocation: Invocation, script: &[u8]) -> Self {
        // Format 1 hashed exactly these words.
        let script = String::from_utf8_lossy(script);
        let find_line =
            |word| script.lines().map(str::trim).find(|line| !line.starts_with('#') && line.contains(word));
        let label = find_line("mpirun").or(find_line("mpiexec")).unwrap_or_default();
        let arguments = invocation.command.iter().skip(1).cloned();
        let mut words = ["sbatch".into(), label.into()].into_iter().chain(arguments).collect_vec();
        words.push(format!("\n{script}").into());

        let array_key = (invocation.environment)("SLURM_ARRAY_TASK_ID").map(|index| {
            let key = invocation.make_exact_key(KeyKind::Array, &words);
            words.push(index.into());
            key
        });
        let loose = [array_key, invocation.make_job_name_key("job")].into_iter().flatten();
        let exact_key = invocation.make_exact_key(KeyKind::Script, &words);
        Self {
            // A step may stage files by rank for mpirun, which cannot follow scattered ranks.
            keeps_nodes_whole: !label.is_empty(),
            ..Self::new(invocation, Scope::Job, exact_key, loose, &words)
        }
    }

    /// A step that inherits the pattern of `job`. The job's keys come first, since they stand for
    /// all of its steps.
    pub fn from_step(invocation: Invocation, job: &Self) -> Self {
        let command = invocation.make_exact_key(KeyKind::Command, invocation.command);
        let mut step =
            Self::new(invocation, Scope::Step, command, invocation.make_executable_key(), invocation.command);
        let keys = job.keys.iter().chain(&step.keys).unique_by(|key| &key.name).cloned();
        step.keys = keys.ordered_by_key(|key| key.kind == KeyKind::DefaultJobName).collect();
        Self { job_hash: job.job_hash, keeps_nodes_whole: job.keeps_nodes_whole, ..step }
    }

    /// `has_layout_option` means that the user asked for a distribution or for GPUs, and not for `auto`.
    /// Such a program may derive a rank's node or GPU from its number. A step's option takes effect in the
    /// next job, because an earlier step may already have scattered its ranks.
    pub fn with_layout_option(self, has_layout_option: bool) -> Self {
        let keeps_nodes_whole = self.keeps_nodes_whole || has_layout_option && self.scope != Scope::Step;
        Self { keeps_nodes_whole, has_layout_option, ..self }
    }

    /// Leaves a job's workload in its directory, for its steps.
    pub fn save(&self, job_directory: &Path) -> Result<()> {
        Ok(fs::write(job_directory.join(FILE_NAME), postcard::to_vec(self)?)?)
    }

    /// `None` if the job is not recorded, or its directory is on another host.
    pub fn load(job_directory: &Path) -> Option<Self> {
        postcard::from_bytes(&fs::read(job_directory.join(FILE_NAME)).ok()?).ok()
    }

    /// Matches only `auto:NAME`.
    pub(super) fn from_name(name: &str, task_count: usize) -> Self {
        Self {
            name: name.into(),
            keys: vec![Key { kind: KeyKind::Name, name: name.into() }],
            scope: Scope::Launch,
            job_hash: 0,
            task_count,
            keeps_nodes_whole: false,
            has_layout_option: false,
            command: String::new(),
            directory: String::new(),
        }
    }

    fn new(
        invocation: Invocation,
        scope: Scope,
        exact_key: Key,
        loose_keys: impl IntoIterator<Item = Key>,
        words: &[OsString],
    ) -> Self {
        let name_key = match invocation.pattern {
            Pattern::Auto(Some(name)) => Some(Key { kind: KeyKind::Name, name: name.clone() }),
            _ => None,
        };
        let keys = name_key.into_iter().chain([exact_key]).chain(loose_keys);
        let keys = keys.unique_by(|key| key.name.clone()).collect_vec();
        let line = words.iter().filter(|word| !word.is_empty()).map(|word| word.to_string_lossy()).join(" ");
        Self {
            name: keys[0].name.clone(),
            keys: keys.into_iter().ordered_by_key(|key| key.kind == KeyKind::DefaultJobName).collect(),
            scope,
            job_hash: hash_job(invocation.environment),
            task_count: invocation.task_count,
            keeps_nodes_whole: false,
            has_layout_option: false,
            command: line.chars().take_while(|&char| char != '\n').take(MAX_SUMMARY_CHARS).collect(),
            directory: invocation.directory.display().to_string(),
        }
    }

    /// The names of the indexes that list its runs: those of its keys, and that of its job.
    pub(super) fn list_index_names(&self) -> Vec<String> {
        self.keys.iter().map(|key| key.name.clone()).chain([format_job_index_name(self.job_hash)]).collect()
    }
}

impl Invocation<'_> {
    /// Such as `lmp-3fa9c2d17b04`.
    fn make_exact_key(&self, kind: KeyKind, words: &[OsString]) -> Key {
        let stem = words.first().and_then(|program| Path::new(program).file_stem()).unwrap_or_default();
        let characters = stem.as_bytes().iter().filter(|byte| byte.is_ascii_alphanumeric() || **byte == b'_');
        let stem: String = characters.take(MAX_STEM_CHARS).map(|&byte| char::from(byte)).collect();
        let words = words.iter().map(OsString::as_os_str).chain([self.directory.as_os_str()]);
        self.make_key(kind, if stem.is_empty() { "program" } else { &stem }, words)
    }

    /// A generic executable is qualified by its first argument that looks like a file or a module.
    fn make_executable_key(&self) -> Option<Key> {
        let (program, arguments) = self.command.split_first()?;
        let mut words = vec![get_file_name(program)];
        if is_generic(words[0]) {
            let is_operand = |word: &&OsString| {
                let bytes = word.as_bytes();
                !bytes.starts_with(b"-") && !bytes.contains(&b'=') && bytes.iter().any(|b| b"./".contains(b))
            };
            words.push(get_file_name(arguments.iter().find(is_operand)?));
        }
        Some(self.make_key(KeyKind::Executable, "executable", words))
    }

    /// Jobs and launches have separate namespaces, since the runs of a job stand for all its steps.
    fn make_job_name_key(&self, namespace: &str) -> Option<Key> {
        let name = OsString::from((self.environment)("SLURM_JOB_NAME")?);
        Some(if DEFAULT_JOB_NAMES.iter().any(|default| name == *default) || is_generic(&name) {
            self.make_key(KeyKind::DefaultJobName, namespace, [&*name, self.directory.as_os_str()])
        } else {
            self.make_key(KeyKind::JobName, namespace, [&*name])
        })
    }

    fn make_key<'a>(&self, kind: KeyKind, prefix: &str, words: impl IntoIterator<Item = &'a OsStr>) -> Key {
        let mut bytes =
            words.into_iter().flat_map(|word| word.as_bytes().iter().chain(&[0])).copied().collect_vec();
        bytes.extend(self.task_count.to_string().bytes());
        Key { kind, name: format!("{prefix}-{:012x}", hash_bytes(&bytes) >> 16) }
    }
}

pub(super) fn format_job_index_name(job_hash: u64) -> String {
    format!("id-{job_hash:016x}")
}

/// Clusters may share a store. Outside Slurm, every launch is a job of its own.
fn hash_job(environment: Environment) -> u64 {
    environment("SLURM_JOB_ID").map_or_else(
        || fastrand::u64(..),
        |id| hash_bytes(format!("{id} {}", environment("SLURM_CLUSTER_NAME").unwrap_or_default()).as_bytes()),
    )
}

fn get_file_name(path: &OsStr) -> &OsStr {
    Path::new(path).file_name().unwrap_or(path)
}

fn is_generic(executable: &OsStr) -> bool {
    let name = executable.to_string_lossy();
    GENERIC_EXECUTABLES.contains(&name.trim_end_matches(|char: char| char.is_ascii_digit() || char == '.'))
}

/// FNV-1a, which unlike Rust's hashers is the same in every release.
pub(super) fn hash_bytes(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
