//! A store in a temporary home directory, and ranks that are simulated by writing their counts.

mod forecast;
mod matching;
mod store;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::TempDir;

use super::protocol::{METADATA_FILE, Record, format_counts_file_name};
use super::{Invocation, Recall, Recording, Store, Workload};
use crate::input::{CoreFormats, InputReader};
use crate::placement::{Pattern, Request};
use crate::topology::{Start, Tree};
use crate::traffic::Traffic;

/// On 4 nodes below 2 switches.
const TASK_COUNT: u32 = 8;

struct Home(TempDir);

/// The options and variables of one Slurm job.
#[derive(Clone, Copy)]
struct Job<'a> {
    home: &'a Home,
    id: u32,
    name: &'a str,
    pattern: &'a str,
    directory: &'a str,
    array_index: Option<u32>,
    task_count: u32,
}

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A job with a new id, and a default name.
    fn submit(&self) -> Job<'_> {
        let id = fastrand::u32(..);
        Job {
            home: self,
            id,
            name: "wrap",
            pattern: "auto",
            directory: "/",
            array_index: None,
            task_count: TASK_COUNT,
        }
    }

    fn open_store(&self) -> Store {
        Store::open(&|name| self.submit().get_variable(name)).unwrap()
    }

    /// The files in a subdirectory of the store, sorted.
    fn list_files(&self, subdirectory: &str) -> Vec<PathBuf> {
        let files = fs::read_dir(self.open_store().get_directory().join(subdirectory)).into_iter().flatten();
        files.map(|file| file.unwrap().path()).sorted().collect()
    }
}

impl Job<'_> {
    fn get_variable(&self, name: &str) -> Option<String> {
        match name {
            "HOME" => Some(self.home.0.path().display().to_string()),
            "SLURM_JOB_ID" => Some(self.id.to_string()),
            "SLURM_JOB_NAME" => Some(self.name.into()),
            "SLURM_ARRAY_TASK_ID" => self.array_index.map(|index| index.to_string()),
            _ => None,
        }
    }

    fn begin(&self, command: &str, make_workload: impl FnOnce(Invocation) -> Workload) -> Recording {
        let environment = |name: &str| self.get_variable(name);
        let workload = make_workload(Invocation {
            pattern: &Pattern::load(self.pattern).unwrap(),
            command: &command.split(' ').map(OsString::from).collect_vec(),
            directory: Path::new(self.directory),
            task_count: self.task_count as usize,
            environment: &environment,
        });
        Recording::new(workload, None, true, &environment).unwrap()
    }

    fn begin_launch(&self, command: &str) -> Recording {
        self.begin(command, Workload::from_launch)
    }

    fn begin_script(&self, command: &str, script: &str) -> Recording {
        self.begin(command, |invocation| Workload::from_script(invocation, script.as_bytes()))
    }

    fn begin_step(&self, script: &Recording, command: &str) -> Recording {
        self.begin(command, |invocation| Workload::from_step(invocation, script.get_workload()))
    }
}

/// Writes what the ranks would, with each on the node that `get_node` gives, and returns their directory.
fn write_counts_on(
    recording: &Recording,
    traffic: &Traffic,
    is_finished: bool,
    get_node: impl Fn(u32) -> u32,
) -> PathBuf {
    let config = recording.make_recorder_config(None);
    fs::create_dir_all(&config.directory).unwrap();
    fs::write(config.directory.join(METADATA_FILE), config.metadata).unwrap();
    for (node, ranks) in (0..traffic.ranks() as u32).into_group_map_by(|&rank| get_node(rank)) {
        let records = ranks.into_iter().flat_map(|rank| {
            let flows = traffic.flows().iter().filter(|flow| flow.0 == rank);
            let flows = flows.map(|&(from, to, bytes)| Record::Flow { from, to, bytes, is_modelled: false });
            let flows = flows.collect_vec();
            [Record::Status { rank, is_finished, flow_count: flows.len() as u64 }].into_iter().chain(flows)
        });
        let name = format_counts_file_name(traffic.ranks(), &format!("n{}", node + 1));
        fs::write(config.directory.join(name), records.flat_map(Record::to_bytes).collect_vec()).unwrap();
    }
    config.directory
}

fn write_counts(recording: &Recording, traffic: &Traffic, is_finished: bool) -> PathBuf {
    write_counts_on(recording, traffic, is_finished, |rank| rank / (traffic.ranks() as u32).div_ceil(4))
}

fn record(recording: &Recording, traffic: &Traffic) {
    write_counts(recording, traffic, true);
    assert_eq!(&recording.finish(None, None).unwrap().traffic, traffic);
}

fn create_request(task_count: usize) -> (Request, Tree) {
    let conf = "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=top Switches=a,b";
    let request = Request::in_blocks("n[1-4]".parse().unwrap(), &[task_count as u32 / 4; 4]).unwrap();
    let topology = CoreFormats.parse_catalog(conf).unwrap().pick(None).unwrap();
    let tree = Tree::new(&topology, request.hosts(), Start::FirstNode);
    (request, tree)
}

fn recall_in(recording: &Recording, job_directory: Option<&Path>) -> Recall {
    let (request, tree) = create_request(recording.get_workload().task_count);
    recording.recall(&Pattern::Auto(None), &request, &tree, job_directory).unwrap()
}

/// The traffic that `auto` would place by.
fn recall(recording: &Recording) -> Option<Traffic> {
    get_learned(recall_in(recording, None).pattern)
}

fn get_learned(pattern: Pattern) -> Option<Traffic> {
    if let Pattern::Learned(_, traffic) = pattern { Some((*traffic).clone()) } else { None }
}

/// Each rank sends `bytes` to the rank that differs by the bits of `stride`.
fn make_pairs(stride: u32, bytes: u64) -> Traffic {
    make_pairs_of(TASK_COUNT, stride, bytes)
}

fn make_pairs_of(rank_count: u32, stride: u32, bytes: u64) -> Traffic {
    Traffic::new(rank_count as usize, (0..rank_count).map(|rank| (rank, rank ^ stride, bytes)).collect())
        .unwrap()
}
