//! Patterns under the real plugin, launchers and MPI.

use itertools::Itertools;
use test_support::cluster::{Cluster, release};
use test_support::{by_rank, far_apart, manual, nodes_by_rank};
use topo_order_core::launch::plan_json;
use topo_order_core::placement::{Pattern, format_process_map};

use crate::sites::with_gpus;

/// A grid of 2 rows on 4 nodes of 4 ranks has one best placement but for mirror images: squares.
const SQUARES: &str = "-w n0[1-4] -N4 -n16 -O --topo-pattern=grid:2x8";
const IN_SQUARES: [&str; 2] = [
    "n01 n01 n03 n03 n02 n02 n04 n04 n01 n01 n03 n03 n02 n02 n04 n04",
    "n01 n01 n03 n03 n04 n04 n02 n02 n01 n01 n03 n03 n04 n04 n02 n02",
];

#[track_caller]
fn assert_in_squares(nodes: &str) {
    assert!(IN_SQUARES.contains(&nodes), "{nodes}");
}

#[test]
fn real_mpi_runs_on_scattered_ranks() {
    let cluster = Cluster::setup().keep_name_order().start();
    let mpi = cluster.compile_for_srun("mpi-check");
    let output = cluster.sh(&format!("srun {SQUARES} {mpi} ./mpi-check")).ok();
    assert_in_squares(&nodes_by_rank(&output));
    let ranks = by_rank(&output);
    assert!(ranks.iter().all(|words| words[1] == "sum=120"), "{output}");
    if mpi.ends_with("pmix") {
        for words in &ranks {
            assert_eq!(
                words[2],
                format!("shared={}", ranks.iter().positions(|other| other[0] == words[0]).join(","))
            );
        }
        assert_pmixs_map_is_as_expected(&cluster);
    }
}

fn assert_pmixs_map_is_as_expected(cluster: &Cluster) {
    cluster.write("far.mtx", &far_apart(64, 11));
    let task = "sh -c 'echo $SLURM_PROCID $((${SLURMD_NODENAME#n0} - 1)) $SLURM_PMIX_MAPPING_SERV'";
    let output =
        cluster.sh(&format!("srun -N8 -n64 -O --mpi=pmix --topo-pattern=traffic:far.mtx {task}")).ok();
    let ranks = by_rank(&output);
    let placed = ranks.iter().map(|words| words[0].parse().unwrap()).collect_vec();
    assert!(ranks[0][1].len() > 200, "the ranks are not scattered: {output}");
    assert_eq!(format_process_map(&placed), ranks[0][1], "{output}");
}

#[test]
fn scattered_ranks_are_in_the_report_and_in_every_file() {
    let cluster = Cluster::start();
    let outcome = cluster.sh(&format!("srun {SQUARES} --topo-dir=kept --topo-report whereami"));
    assert!(outcome.stderr.contains("grid:2x8: 16 ranks on 4 nodes\nThe plan has"), "{outcome:?}");
    let nodes = nodes_by_rank(&outcome.ok());
    assert_in_squares(&nodes);

    let file = |name: &str| cluster.sh(&format!("cat kept/*/{name}")).ok();
    let each_node = || nodes.split(' ').unique();
    assert_eq!(file("hostfile.srun").lines().join(" "), nodes);
    assert_eq!(file("rankfile").lines().map(|line| line.split(['=', ' ']).nth(2).unwrap()).join(" "), nodes);
    for name in ["machinefile.intel", "machinefile.mpich"] {
        assert_eq!(file(name), nodes.split(' ').step_by(2).map(|node| format!("{node}:2\n")).join(""));
    }
    assert_eq!(file("node_switch_list").lines().map(|line| &line[5..8]).join(" "), each_node().join(" "));
    assert_eq!(file("hosts").lines().join(" "), each_node().join(" "));
    assert_eq!(file("hostfile.deepspeed"), each_node().map(|node| format!("{node} slots=4\n")).join(""));
    let (plan, _) = plan_json::read(file("plan.json").as_bytes()).unwrap();
    assert_eq!(plan.ranks_by_node()[0], [0, 1, 8, 9]);
}

#[test]
fn plans_file_scatters_the_ranks_of_a_plain_srun() {
    let script = "topo-order plan --tasks-per-node 4 --pattern grid:2x8 --mpi pmix --format srun >hosts
        SLURM_HOSTFILE=hosts env -u SLURM_NNODES -u SLURM_JOB_NUM_NODES srun -O -n16 -m arbitrary whereami";
    assert_in_squares(&nodes_by_rank(&Cluster::start().batch("-w n0[1-4] --exclusive", script).ok()));
}

#[test]
fn a_plan_for_160_ranks_coarsens_until_pmi2_can_describe_it() {
    let cluster = Cluster::start();
    cluster.write("far.mtx", &far_apart(160, 37)).sh("cc -o pmi2-map /run/stage/pmi2-map.c -lpmi2").ok();
    let outcome = cluster.sh("srun -N8 -n160 -O --mpi=pmi2 --topo-pattern=traffic:far.mtx ./pmi2-map");
    assert!(
        outcome.stderr.contains("too scattered for PMI-2's map of ranks, so ranks move in blocks"),
        "{outcome:?}"
    );
    let output = outcome.ok();
    let ranks = by_rank(&output);
    let (nodes, map) = (ranks.iter().map(|words| words[0]).unique().collect_vec(), ranks[0][1]);
    let placed = ranks
        .iter()
        .map(|words| nodes.iter().position(|node| *node == words[0]).unwrap() as u32)
        .collect_vec();
    let numbers = map.split(['(', ')', ',']).filter_map(|number| number.parse::<u32>().ok());
    let mapped = numbers
        .tuples()
        .flat_map(|(first, count, each)| (0..count * each).map(move |rank| first + rank / each));
    assert_eq!(mapped.collect_vec(), placed, "{map}");
    assert!(placed.iter().dedup().count() > 16, "the ranks are not scattered: {map}");
    assert_eq!(format_process_map(&placed), map);
}

#[test]
fn one_run_is_recorded_and_the_next_is_placed_by_it() {
    let cluster = Cluster::start();
    // Open MPI 6's previews crash whenever monitoring is on, so the host's Open MPI records for them.
    let is_preview = cluster.sh("mpirun.openmpi --version").ok().contains("6.0.0rc");
    let on_host = is_preview.then(|| Cluster::setup().rig("ROOT", "").etc("plugstack.conf", "").start());
    let recorder = on_host.as_ref().unwrap_or(&cluster);
    let build = "mpicc.openmpi -o solver /run/stage/halo-time.c
        mpirun() { mpirun.openmpi --oversubscribe \"$@\" 100000 2 8; }";
    let record = manual::script("docs/traffic.md", "Open MPI's monitoring");
    let summary = recorder.batch("-N4 --exclusive", &format!("{build}\n{record}")).ok();
    assert!(summary.contains("The closest pattern is grid:2"), "{summary}");
    let options =
        SQUARES.replace("grid:2x8", &format!("traffic:{}", recorder.path("profile/solver").display()));
    assert_in_squares(&nodes_by_rank(&cluster.sh(&format!("srun {options} --mpi=none whereami")).ok()));
}

#[test]
fn the_manuals_patterns_place_their_ranks() {
    let cluster = with_gpus("").start();
    let task = "#!/bin/sh\necho $SLURM_PROCID $TOPO_ORDER_SWITCH $(grep $SLURMD_NODENAME $TOPO_ORDER_DIR/hostfile.deepspeed)";
    cluster.write("app", "#!/bin/sh\nwhereami").write("start-torchrun", task);
    let run = |script: String| cluster.sh(&script).ok_in_silence();

    let nodes = nodes_by_rank(&run(manual::script("docs/patterns.md", "Patterns")));
    assert_eq!(nodes.split(' ').counts().into_values().collect_vec(), [2; 8]);
    // The heavy axis is the slow one, so its neighbours share a node.
    let nodes = nodes_by_rank(&run(manual::script("docs/patterns.md", "Weights for the axes")));
    let nodes = nodes.split(' ').collect_vec();
    assert_eq!(nodes[..8], nodes[8..]);

    // Each stage's data groups have a leaf to themselves.
    let output = run(manual::script("docs/patterns.md", "Training jobs"));
    let ranks = by_rank(&output);
    assert_eq!(ranks.iter().map(|words| words[0]).collect_vec(), [["leaf0"; 4], ["leaf1"; 4]].concat());
    assert!(ranks.iter().all(|words| words[2] == "slots=2"), "{output}");
}

#[test]
fn a_training_pattern_counts_the_gpus_of_its_own_step() {
    let cluster = with_gpus("").start();
    for request in ["--gres=gpu:2", "--gpus-per-node=2", "--gpus=8", "--gpus-per-task=2"] {
        let srun =
            |sizes| cluster.sh(&format!("srun -N4 -n4 {request} --topo-pattern=megatron:{sizes} true"));
        srun("pp=2").ok_in_silence();
        srun("tp=4,dp=4").fails_with("the pattern has 16 workers, or 4 on a node, and the job has 8 GPUs");
    }
    let steps = "srun --gres=gpu:1 --topo-pattern=megatron:dp=4 true; srun --topo-pattern=megatron:dp=8 true";
    cluster.batch("-N4 --gres=gpu:2", steps).ok_in_silence();
    let help = cluster.sh("srun --help").ok();
    assert!(help.split_whitespace().join(" ").contains(Pattern::EXAMPLES), "{help}");
}

#[test]
fn each_of_a_scripts_files_has_the_best_plan_that_its_reader_takes() {
    let runs = |text: String| text.lines().dedup().count();
    for (default, srun_scatters) in [("pmi2", false), ("pmix", true)] {
        if default == "pmix" && release() >= (26, 5) {
            continue;
        }
        let cluster = Cluster::setup().etc("extra.conf", &format!("MpiDefault={default}")).start();
        cluster.write("far.mtx", &far_apart(160, 37));
        cluster.batch("-N8 -n160 -O --topo-pattern=traffic:far.mtx --topo-dir=kept", "true").ok_in_silence();
        let scattered = runs(cluster.sh("cut -d = -f 2 kept/*/rankfile | cut -c -3").ok());
        let for_srun = runs(cluster.read("kept/1.batch/hostfile.srun"));
        assert!(scattered > 120 && runs(cluster.read("kept/1.batch/machinefile.mpich")) <= 80);
        assert_eq!(for_srun == scattered, srun_scatters, "{default}");
    }
}
