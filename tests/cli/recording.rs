//! The recorder in real programs, under each MPI library, without Slurm.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use itertools::Itertools;
use tempfile::TempDir;
use test_support::{Outcome, repository};
use topo_order_core::recording::{Counts, RECORDING_VARIABLE, RecorderConfig, list_world_sizes, read_counts};
use topo_order_core::traffic::{Flow, Traffic};

const RUN_DIRECTORY: &str = "store/runs/active/run";

/// A directory with the programs of `rig/programs`, in which `rig/mpis` runs scripts.
struct Machine {
    mpi: &'static str,
    directory: TempDir,
}

impl Machine {
    fn with(mpi: &'static str) -> Self {
        let directory = tempfile::Builder::new().prefix("topo-order.").tempdir_in("/var/tmp").unwrap();
        let recorder = test_support::get_artifact("libtopo_order_record.so");
        let mut copy = Command::new("cp");
        Outcome::of(
            copy.arg("-r").args([recorder, repository("rig/programs/."), directory.path().into()]),
            b"",
        )
        .ok();
        Self { mpi, directory }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn sh(&self, script: &str, variables: Vec<(String, String)>) -> Outcome {
        let mut command = Command::new("timeout");
        command.arg("120").arg(repository("rig/mpis")).args([self.mpi, script]);
        Outcome::of(command.current_dir(&self.directory).envs(variables), b"")
    }

    fn build(self, script: &str) -> Self {
        self.sh(script, Vec::new()).ok();
        self
    }

    /// Runs `script`, in which `launch $RANKS` starts ranks that are recorded.
    fn record(&self, rank_count: usize, script: &str) -> (Outcome, Result<Counts>) {
        let directory = self.path(RUN_DIRECTORY);
        _ = fs::remove_dir_all(&directory);
        let config = RecorderConfig { directory, merger: None, metadata: Vec::new(), is_store_shared: false };
        let variables = vec![
            (RECORDING_VARIABLE.into(), config.encode()),
            ("LD_PRELOAD".into(), self.path("libtopo_order_record.so").display().to_string()),
            ("RANKS".into(), rank_count.to_string()),
        ];
        (self.sh(script, variables), read_counts(&config.directory, rank_count))
    }

    #[track_caller]
    fn record_counts(&self, rank_count: usize, script: &str) -> Counts {
        let (outcome, counts) = self.record(rank_count, script);
        outcome.ok();
        counts.unwrap_or_else(|error| panic!("{script} under {}: {error:#}", self.mpi))
    }

    #[track_caller]
    fn traffic(&self, rank_count: usize, script: &str) -> Traffic {
        self.record_counts(rank_count, script).traffic
    }
}

/// Under Open MPI the recorder also sees the messages that create communicators, so a run that only
/// creates them is the baseline.
fn assert_calls_are_counted_exactly(mpi: &'static str) {
    let machine = Machine::with(mpi).build("build -o calls record-calls.c -pthread");
    let baseline = machine.traffic(4, "launch $RANKS ./calls setup");
    let counts = machine.record_counts(4, "launch $RANKS ./calls");
    let text = fs::read_to_string(machine.path("expected")).unwrap();
    let numbers = text.split_whitespace().map(|number| number.parse::<u32>().unwrap());
    let mut expected: Vec<Flow> =
        numbers.tuples().map(|(from, to, bytes)| (from, to, bytes.into())).collect();
    assert!(expected.len() > 100);
    expected.extend(baseline.flows());
    assert_eq!(counts.traffic, Traffic::new(4, expected).unwrap(), "{mpi}");
    // One `MPI_Alltoall` of 400 bytes for each pair, and one `MPI_Bcast` of 52 bytes to two ranks.
    let modelled_bytes = if mpi.starts_with("openmpi") { 0 } else { 12 * 400 + 2 * 52 };
    assert_eq!(counts.modelled.unwrap().total(), modelled_bytes, "{mpi}");
}

#[test]
fn open_mpi_is_counted_exactly() {
    ["openmpi", "openmpi-ucx", "openmpi5"].into_iter().for_each(assert_calls_are_counted_exactly);
}

#[test]
fn mpich_and_intel_mpi_are_counted_exactly() {
    ["mpich", "mpich5", "intel"].into_iter().for_each(assert_calls_are_counted_exactly);
}

#[test]
fn the_standard_abi_is_counted_exactly() {
    ["mpich-abi", "openmpi-abi"].into_iter().for_each(assert_calls_are_counted_exactly);
}

/// What `record-ring.F90` and `record-ring.py` send.
fn ring_of_three() -> Traffic {
    Traffic::new(3, vec![(0, 1, 400), (1, 2, 400), (2, 0, 480), (1, 0, 80)]).unwrap()
}

#[test]
fn every_fortran_binding_is_counted() {
    for (mpi, binding) in ["openmpi", "mpich"].into_iter().cartesian_product(["HEADER", "MODULE", "F08"]) {
        let machine = Machine::with(mpi).build(&format!("build_fortran -D{binding} -o ring record-ring.F90"));
        assert_eq!(machine.traffic(3, "launch $RANKS ./ring"), ring_of_three(), "{mpi} {binding}");
    }
}

#[test]
fn python_and_a_library_that_it_loads_later_are_counted() {
    let machine = Machine::with("openmpi").build("build -shared -fPIC -Wl,-z,now -o late.so record-late.c");
    assert_eq!(machine.traffic(3, "launch $RANKS /usr/bin/python3 record-ring.py"), ring_of_three());
}

fn one_pair() -> Traffic {
    Traffic::new(2, vec![(0, 1, 100_000), (1, 0, 100_000)]).unwrap()
}

#[test]
fn a_program_is_counted_however_it_was_linked() {
    for flags in ["-no-pie -fno-pic", "-Wl,-z,now,-z,relro", "-fno-plt -O2", "-fsanitize=address"] {
        let machine = Machine::with("openmpi").build(&format!("build {flags} -o pairs record-pairs.c"));
        let script = "launch $RANKS env ASAN_OPTIONS=detect_leaks=0 ./pairs 1";
        assert_eq!(machine.traffic(2, script), one_pair(), "{flags}");
    }
}

#[test]
fn a_function_that_the_library_lacks_stays_missing() {
    for (mpi, found) in [("openmpi", "1 0 0\n"), ("mpich", "1 1 1\n")] {
        let machine = Machine::with(mpi).build("build -o probe record-probe.c");
        let (outcome, counts) = machine.record(1, "launch $RANKS ./probe");
        assert_eq!((outcome.ok().as_str(), counts.unwrap().traffic.total()), (found, 0));
    }
}

#[test]
fn a_weak_mpi_init_is_null_unless_a_library_defines_it() {
    let builds = "gcc -o serial record-weak.c; build -Wl,--no-as-needed -o parallel record-weak.c";
    let machine = Machine::with("mpich").build(builds);
    assert_eq!(machine.record(1, "launch 1 ./serial").0.ok(), "serial\n");
    let (outcome, counts) = machine.record(1, "launch 1 ./parallel");
    assert_eq!((outcome.ok().as_str(), counts.unwrap().is_finished), ("parallel\n", true));
}

#[test]
fn a_profiling_tool_sees_each_call_and_nothing_is_counted_twice() {
    let machine = Machine::with("openmpi")
        .build("build -o pairs record-pairs.c; build -DTOOL -shared -fPIC -o tool.so record-probe.c");
    for preload in ["./tool.so:$LD_PRELOAD", "$LD_PRELOAD:./tool.so"] {
        let (outcome, counts) =
            machine.record(2, &format!("launch $RANKS env LD_PRELOAD={preload} ./pairs 1"));
        assert_eq!(
            (outcome.stderr.matches("the tool saw a call").count(), counts.unwrap().traffic),
            (2, one_pair())
        );
    }
}

#[test]
fn a_store_that_takes_no_more_does_no_harm() {
    let machine = Machine::with("mpich").build("build -o pairs record-pairs.c");
    let fill = "mkdir -p store/runs; cd store/runs; mount -t tmpfs -o size=4k tmpfs .; cd $PWD; head -c 4096 /dev/zero >filler; cd ../..";
    // The ranks' own shared memory is in place before the limit on the size of files applies.
    let limit =
        "(until [[ -s printed ]]; do sleep 0.05; done; pidof pairs | xargs -n 1 prlimit --fsize=0 --pid) &";
    for obstacle in [fill, limit] {
        let (outcome, _) = machine.record(
            2,
            &format!("rm -f printed; {obstacle}\nlaunch $RANKS ./pairs 1 1 >printed; wc -l <printed"),
        );
        assert_eq!((outcome.stderr.clone(), outcome.ok()), (String::new(), "2\n".into()), "{obstacle}");
    }
}

#[test]
fn a_container_without_the_recorder_runs_in_silence() {
    let machine = Machine::with("mpich")
        .build("cp /usr/bin/env apptainer; mkdir hidden; cp libtopo_order_record.so hidden");
    let show = "/bin/sh -c '/bin/echo ${LD_PRELOAD%%:*} ${LD_PRELOAD##*/}'";
    let preload = "LD_PRELOAD=libm.so.6:$PWD/hidden/libtopo_order_record.so";
    let run = |entry: &str| {
        let outcome = machine.sh(&format!("{preload} {entry} {show}"), Vec::new());
        assert_eq!(outcome.stderr, "");
        outcome.ok().contains("libtopo_order_record.so")
    };
    assert!(run("env"));
    assert!(!run("./apptainer"));
    assert!(!run("unshare --mount sh -c 'mount -t tmpfs tmpfs hidden; exec \"$0\" \"$@\"'"));
}

#[test]
fn a_program_under_eztrace_is_counted() {
    for mpi in ["openmpi", "mpich"] {
        let machine = Machine::with(mpi).build("build -o pairs record-pairs.c");
        let traffic = machine.traffic(2, &format!("launch $RANKS eztrace -t {mpi} ./pairs 1"));
        // EZTrace sends messages of its own to merge the trace.
        let bytes = traffic.flows().iter().map(|flow| flow.2).collect_vec();
        assert!(matches!(bytes[..], [100_000..120_000, 100_000..120_000]), "{mpi}: {bytes:?}");
    }
}

#[test]
fn a_tool_that_bypasses_the_recorder_is_reported() {
    let machine = Machine::with("openmpi")
        .build("build -o pairs record-pairs.c; build -DHIDDEN_TOOL -shared -fPIC -o tool.so record-probe.c");
    let (outcome, counts) = machine.record(2, "launch $RANKS env LD_PRELOAD=./tool.so:$LD_PRELOAD ./pairs 1");
    outcome.ok();
    assert!(counts.unwrap_err().to_string().contains("without passing through the recorder"));
}

#[test]
fn launches_are_grouped_by_world_size_and_a_process_without_mpi_creates_nothing() {
    let machine = Machine::with("mpich").build("build -o pairs record-pairs.c");
    machine.record(2, "launch $RANKS true").0.ok();
    assert!(!machine.path("store").exists());
    let counts = machine.record_counts(2, "launch 2 ./pairs 1; launch 4 ./pairs 2; launch 2 ./pairs 1");
    assert_eq!((counts.traffic.total(), counts.is_finished), (2 * one_pair().total(), true));
    assert_eq!(list_world_sizes(&machine.path(RUN_DIRECTORY)).unwrap(), [2, 4]);
}

/// The FUSE mount has no server, so every operation on it blocks.
#[test]
fn a_stalled_store_does_not_block_the_program() {
    let machine = Machine::with("mpich").build("build -o pairs record-pairs.c");
    let script = "mkdir store; exec 9<>/dev/fuse
        mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 stalled store
        launch $RANKS ./pairs 1 | wc -l";
    assert_eq!(machine.record(2, script).0.ok(), "2\n");
}

/// Each library selects its own algorithms. `record-compare` prints the error over all pairs of nodes last.
#[test]
fn collectives_agree_with_what_the_library_sends() {
    let calls = "Allgather Allgatherv Allreduce Alltoall Bcast Gather Reduce Reduce_scatter Reduce_scatter_block Scan Scatter";
    let arguments =
        calls.split(' ').map(|name| format!("{name} 64 10 {name} 2048 2 {name} 65536 1")).join(" ");
    for (mpi, shape, max_error) in
        [("openmpi", "6 1", 0.0), ("openmpi5", "4 1", 0.0), ("mpich", "6 2", 0.001), ("mpich", "8 1", 0.001)]
    {
        let machine = Machine::with(mpi).build("build -o collective record-collective.c");
        let output =
            machine.sh(&format!("./record-compare {shape} ./collective {arguments}"), Vec::new()).ok();
        let error: f64 = output.split_whitespace().last().unwrap().parse().unwrap();
        assert!(error <= max_error, "{mpi} {shape}: {output}");
        let counts =
            read_counts(&machine.path("runs/active/run"), shape.split(' ').next().unwrap().parse().unwrap())
                .unwrap();
        assert_eq!(counts.modelled.unwrap().total() > 0, mpi == "mpich", "{mpi} {shape}");
    }
}

/// Open MPI's component `sm` broadcasts through shared memory of its own. Only its first call, which
/// sets that up, uses the PML.
#[test]
fn a_collective_that_bypasses_the_pml_is_modelled() {
    let machine = Machine::with("openmpi").build("build -o collective record-collective.c");
    let counts =
        machine.record_counts(3, "launch $RANKS --mca coll_sm_priority 100 ./collective Bcast 1000 3");
    assert_eq!(counts.modelled.unwrap().flows(), [(0, 1, 2000), (0, 2, 2000)]);
}
