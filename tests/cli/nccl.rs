//! The recorder as NCCL's profiler, loaded by `rig/programs/nccl-driver.c`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;
use test_support::{Outcome, Scratch, get_artifact, repository};
use topo_order_core::recording::nccl::{Communicators, get_profiler_variables};
use topo_order_core::recording::{RECORDING_VARIABLE, RecorderConfig};
use topo_order_core::traffic::Flow;

const RUN_DIRECTORY: &str = "store/runs/active/run";
const ALL_REDUCE: &str = "1,2,AllReduce,RING,SIMPLE,ncclFloat32,250,0";

/// A directory with the driver, and a site's profiler as `site/libnccl-profiler.so`.
struct Rig(Scratch);

impl Rig {
    fn new() -> Self {
        let rig = Self(Scratch::new());
        let script = "mkdir site; gcc -o driver $0/nccl-driver.c
            gcc -shared -fPIC -o site/libnccl-profiler.so $0/nccl-site-profiler.c";
        let mut command = Command::new("sh");
        command.args(["-ec", script]).arg(repository("rig/programs")).current_dir(rig.0.path(""));
        Outcome::of(&mut command, b"").ok();
        rig
    }

    /// Runs `script` in the environment of a recorded task.
    fn build_command(&self, task: usize, script: &str) -> Command {
        let recorder = get_artifact("libtopo_order_record.so");
        let directory = self.0.path(RUN_DIRECTORY);
        let config = RecorderConfig { directory, merger: None, metadata: Vec::new(), is_store_shared: false };
        let mut command = Command::new("/bin/bash");
        command.args(["-c", script]).current_dir(self.0.path("")).env_clear();
        command.env("SLURM_PROCID", task.to_string()).env("NCCL_HOSTID", task.to_string());
        command.envs(get_profiler_variables(&recorder, &|_| None)).env("LD_PRELOAD", recorder);
        command.env(RECORDING_VARIABLE, config.encode());
        command
    }

    fn run_task(&self, task: usize, script: &str) -> String {
        let outcome = Outcome::of(&mut self.build_command(task, script), b"");
        assert_eq!(outcome.stderr, "");
        outcome.ok()
    }

    /// Returns the flows between `task_count` tasks that each run `script`.
    fn record_flows(&self, task_count: usize, script: &str) -> Vec<Flow> {
        drop(std::fs::remove_dir_all(self.0.path("store")));
        (0..task_count).for_each(|task| drop(self.run_task(task, script)));
        let communicators = self.read_communicators(task_count).unwrap();
        assert!(communicators.is_finished());
        communicators.get_task_traffic().unwrap().flows().to_vec()
    }

    fn read_communicators(&self, task_count: usize) -> Option<Communicators> {
        Communicators::read(&self.0.path(RUN_DIRECTORY), task_count).ok().flatten()
    }
}

#[test]
fn each_event_counts_by_its_function_algorithm_protocol_and_datatype() {
    let rig = Rig::new();
    let cases: [(&str, &[Flow]); 11] = [
        ("AllReduce,RING,SIMPLE,ncclFloat32,1000,0", &[(1, 2, 6000)]),
        ("AllReduce,RING,LL,ncclBfloat16,1000,0", &[(1, 2, 6000)]),
        ("AllReduce,NVLS,LL128,ncclInt64,150,0", &[(1, 2, 1920)]),
        ("AllReduce,TREE,SIMPLE,Unknown,1000,0", &[(1, 0, 500), (1, 2, 1000), (1, 3, 500)]),
        ("AllGather,RING,SIMPLE,ncclInt8,1000,0", &[(1, 2, 3000)]),
        ("AllGather,PAT,SIMPLE,ncclFloat8e4m3,1000,0", &[(1, 0, 2000), (1, 3, 1000)]),
        ("ReduceScatter,PAT,SIMPLE,ncclFloat16,500,0", &[(1, 2, 2000), (1, 3, 1000)]),
        ("Broadcast,RING,SIMPLE,ncclInt8,1000,1", &[(1, 2, 1000)]),
        ("Broadcast,RING,SIMPLE,ncclInt8,1000,2", &[]),
        ("Reduce,RING,SIMPLE,ncclInt8,1000,2", &[(1, 2, 1000)]),
        ("Send,-,-,ncclFloat64,100,0", &[(1, 0, 800), (1, 2, 800)]),
    ];
    for (call, expected) in cases {
        let flows = rig.record_flows(4, &format!("./driver 1,4,{call}"));
        assert_eq!(flows.into_iter().filter(|flow| flow.0 == 1).collect_vec(), expected, "{call}");
    }
}

#[test]
fn the_workers_of_one_task_are_joined() {
    let script = "for i in 0 1; do
        LOCAL_RANK=$i RANK=$((2 * SLURM_PROCID + i)) ./driver 1,2,AllReduce,RING,SIMPLE,ncclInt8,9000,0 2,3,Send,-,-,ncclInt8,50,0
    done";
    assert_eq!(Rig::new().record_flows(3, script), [(0, 1, 100), (1, 0, 100), (1, 2, 100), (2, 1, 100)]);
}

#[test]
fn counts_are_written_however_a_process_ends() {
    let rig = Rig::new();
    // Without LD_PRELOAD, the driver's dlclose would unload the library.
    for variable in ["DRIVER_END=exit", "DRIVER_END=_exit", "LD_PRELOAD="] {
        assert_eq!(
            rig.record_flows(2, &format!("{variable} ./driver {ALL_REDUCE}")),
            [(0, 1, 1000), (1, 0, 1000)]
        );
    }

    std::fs::remove_dir_all(rig.0.path("store")).unwrap();
    rig.run_task(0, &format!("./driver {ALL_REDUCE}"));
    let mut command = rig.build_command(1, &format!("DRIVER_END=pause exec ./driver {ALL_REDUCE}"));
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next();
    let deadline = Instant::now() + Duration::from_secs(60);
    while rig.read_communicators(2).is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(50));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let communicators = rig.read_communicators(2).unwrap();
    assert!(!communicators.is_finished());
    assert_eq!(communicators.get_task_traffic().unwrap().total(), 2000);
}

#[test]
fn another_profiler_is_never_displaced() {
    let rig = Rig::new();
    let get_profiler = |prefix: &str| {
        rig.run_task(0, &format!("{prefix} ./driver {ALL_REDUCE}")).split_whitespace().skip(2).join(" ")
    };
    rig.0.write("site.conf", "NCCL_DEBUG=WARN\nNCCL_PROFILER_PLUGIN=site/libnccl-profiler.so\n");
    rig.0.write("plain.conf", "NCCL_DEBUG=WARN\n");
    assert_eq!(get_profiler(""), "topo-order 6");
    assert_eq!(get_profiler("NCCL_CONF_FILE=plain.conf"), "topo-order 6");
    assert_eq!(get_profiler("NCCL_CONF_FILE=site.conf"), "site 0");
    assert_eq!(get_profiler("LD_LIBRARY_PATH=site"), "site 0");
    assert_eq!(get_profiler("export LD_LIBRARY_PATH=site; exec /bin/bash -c '\"$@\"' -"), "site 0");
    assert_eq!(get_profiler("NCCL_PROFILER_PLUGIN=site/libnccl-profiler.so"), "site 0");
    assert_eq!(get_profiler_variables("/recorder.so".as_ref(), &|_| Some("none".into())), []);
}

#[test]
fn a_process_that_cannot_record_runs_silently() {
    let rig = Rig::new();
    for variable in [RECORDING_VARIABLE, "SLURM_PROCID"] {
        assert!(
            rig.run_task(0, &format!("{variable}= RANK=0 ./driver {ALL_REDUCE}")).ends_with("topo-order 0\n")
        );
    }
    assert!(!rig.0.path("store").exists());
    // The first has a root outside the communicator, and the second an unknown function.
    let calls = "1,2,Broadcast,RING,SIMPLE,ncclInt8,9,-1 1,2,Invalid,Unknown,Unknown,Unknown,9,0";
    assert_eq!(rig.record_flows(2, &format!("./driver {calls}")), []);

    std::fs::remove_dir_all(rig.0.path("store")).unwrap();
    rig.run_task(0, &format!("ulimit -f 0; ./driver {ALL_REDUCE}"));
    std::fs::remove_dir_all(rig.0.path("store")).unwrap();
    rig.0.write("store", "not a directory");
    rig.run_task(0, &format!("./driver {ALL_REDUCE}"));
}
