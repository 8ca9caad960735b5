//! Batch scripts as users write them, from `scripts/`. Each checks its own assumptions about node lists,
//! indexes and ranks, and one that passes on plain Slurm must pass under the plugin.

use std::collections::BTreeMap;
use std::{fs, thread};

use itertools::Itertools;
use test_support::cluster::{Cluster, PLUGIN, release};
use test_support::repository;

/// Concurrent jobs share the CPUs, so each gets the allocation that it would get on an idle cluster.
const NODES_CONF: &str =
    "NodeName=n[01-04] CPUs=2\nPartitionName=all Nodes=ALL Default=YES OverSubscribe=FORCE:16";
const CONCURRENT_SCRIPT_COUNT: usize = 8;

/// Prints the node of each rank.
const BLOCK_SCRIPT: &str = "distribution-block.sh";
/// Prints the node of each of 8 MPI ranks, of which rank `i` exchanges data only with rank `i ^ 4`.
const SOLVER_SCRIPT: &str = "staging-per-rank.sh";

#[derive(Debug)]
struct ScriptResult {
    state: String,
    stdout: String,
    stderr: String,
}

impl ScriptResult {
    fn has_passed(&self) -> bool {
        self.state == "COMPLETED\n"
    }
}

/// By the script's file name.
type ScriptResults = BTreeMap<String, ScriptResult>;

struct ScriptRunner {
    cluster: Cluster,
    /// The variables that name the scripts' MPI programs.
    environment: String,
}

impl ScriptRunner {
    fn start(plugstack_line: &str) -> Self {
        let cluster = Cluster::setup()
            .rig("NODES", 4)
            .etc("nodes.conf", NODES_CONF)
            .etc("plugstack.conf", plugstack_line)
            // These settings and the next cut the CPU time of each slurmstepd.
            .etc("extra.conf", "TaskPlugin=task/none\nProctrackType=proctrack/pgid")
            .rig("HWLOC_PLUGINS_PATH", "/nonexistent")
            // With these leaves, name order is the best order.
            .etc(
                "consecutive.conf",
                "SwitchName=a Nodes=n[01-02]\nSwitchName=b Nodes=n[03-04]\nSwitchName=c Switches=a,b",
            )
            .stage(repository("tests/cluster/scripts"))
            .start();
        let mpi_type = cluster.compile_for_srun("record-pairs").trim_start_matches("--mpi=");
        cluster.sh("mpicc.openmpi -o openmpi-pairs /run/stage/record-pairs.c").ok();
        cluster.sh("gcc -shared -fPIC -o nap.so /run/stage/apps/nap.c").ok();
        let environment = format!(
            "PATH=/run/stage/scripts/bin:$PATH LD_PRELOAD=$PWD/nap.so UCX_TLS=tcp,self \
             SOLVER=$PWD/record-pairs SOLVER_MPI_TYPE={mpi_type} OPENMPI_SOLVER=$PWD/openmpi-pairs"
        );
        Self { cluster, environment }
    }

    fn run_scripts(&self) -> ScriptResults {
        let names = list_scripts();
        for chunk in names.chunks(CONCURRENT_SCRIPT_COUNT) {
            let paths = chunk.iter().map(|name| format!("/run/stage/scripts/{name}")).join(" ");
            self.cluster
                .sh(&format!("runuser -u user1 -- env {} run-scripts {paths}", self.environment))
                .ok();
        }
        let read_result = |name: String| {
            let [state, stdout, stderr] =
                ["state", "stdout", "stderr"].map(|file| self.cluster.read(&format!("jobs/{name}/{file}")));
            (name, ScriptResult { state, stdout, stderr })
        };
        names.into_iter().map(read_result).collect()
    }
}

fn list_scripts() -> Vec<String> {
    let paths = fs::read_dir(repository("tests/cluster/scripts")).unwrap().map(|entry| entry.unwrap().path());
    let scripts = paths.filter(|path| path.extension().is_some());
    scripts.map(|path| path.file_name().unwrap().display().to_string()).sorted().collect()
}

/// Runs all the scripts `N` times on one new cluster.
fn run_rounds<const N: usize>(plugstack_line: &str) -> [ScriptResults; N] {
    let runner = ScriptRunner::start(plugstack_line);
    std::array::from_fn(|_| runner.run_scripts())
}

fn count_colocated_pairs(results: &ScriptResults) -> usize {
    let nodes = results[SOLVER_SCRIPT].stdout.split_whitespace().collect_vec();
    assert_eq!(nodes.len(), 8, "{:?}", results[SOLVER_SCRIPT]);
    (0..4).filter(|&rank| nodes[rank] == nodes[rank ^ 4]).count()
}

#[test]
fn scripts_that_pass_on_plain_slurm_pass_under_the_plugin() {
    // From 26.11 Slurm itself orders a job by the controller's leaves, so only another topology moves ranks.
    let topology = if release() >= (26, 11) { "topology=/etc/slurm/consecutive.conf" } else { "" };
    let ([plain], [ordered], [first_auto, second_auto]) = thread::scope(|scope| {
        let plain = scope.spawn(|| run_rounds(""));
        let ordered = scope.spawn(|| run_rounds(&format!("required {PLUGIN} default=on {topology}")));
        let auto = run_rounds(&format!("required {PLUGIN} default=on pattern=auto"));
        (plain.join().unwrap(), ordered.join().unwrap(), auto)
    });

    // From 26.05, Slurm's own leaf order breaks the assumptions of some scripts.
    let plain_failures = plain.iter().filter(|(_, result)| !result.has_passed()).collect_vec();
    let max_failure_count = if release() >= (26, 5) { plain.len() / 3 } else { 0 };
    assert!(plain_failures.len() <= max_failure_count, "failures on plain Slurm: {plain_failures:#?}");

    let mut regressions = Vec::new();
    for (round, results) in
        [("default=on", &ordered), ("first auto", &first_auto), ("second auto", &second_auto)]
    {
        for (name, result) in results {
            if (plain[name].has_passed() && !result.has_passed()) || result.stderr.contains("topo-order") {
                regressions.push((round, name, result));
            }
        }
    }
    assert!(regressions.is_empty(), "{regressions:#?}");

    assert_ne!(ordered[BLOCK_SCRIPT].stdout, plain[BLOCK_SCRIPT].stdout);
    assert_eq!([&plain, &ordered, &second_auto].map(count_colocated_pairs), [0, 0, 4]);
}
