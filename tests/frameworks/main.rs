//! The manual's scripts for torchrun, DeepSpeed and MUSCLE3, with the real programs: `make test-frameworks`.

mod c10d;

use std::process::Command;

use itertools::Itertools;
use test_support::cluster::Cluster;
use test_support::{Outcome, by_rank, manual, nodes_by_rank, repository};

const ORDERED: &str = "n01 n01 n03 n03 n02 n02 n04 n04";
/// Of PyTorch, as `rig/frameworks` names them.
const VERSIONS: [&str; 2] = ["oldest", "newest"];

/// Four nodes with two stand-ins for GPUs, and sbatch's option that puts the frameworks on `PATH`.
fn start_cluster(version: &str) -> (Cluster, String) {
    let prefix = Outcome::of(Command::new(repository("rig/frameworks")).arg(version), b"").ok();
    let cluster = Cluster::setup()
        .rig("NODES", 4)
        .etc("extra.conf", "GresTypes=gpu")
        .etc("nodes.conf", "NodeName=n[01-04] CPUs=2 Gres=gpu:2\nPartitionName=all Nodes=ALL Default=YES")
        .etc("gres.conf", "Name=gpu File=/run/gpu[0-1]")
        .etc("prepare.sh", "mknod /run/gpu0 c 1 3; mknod /run/gpu1 c 1 5")
        .start();
    cluster.write("train.py", include_str!("train.py")).write("model.py", include_str!("model.py"));
    cluster.write("bin/ssh", "#!/bin/sh\necho 'ssh was called' >&2; exit 255");
    cluster.write("bin/mpirun", "#!/bin/sh\nexec mpirun.openmpi \"$@\"");
    let settings = format!(
        "HOME=$PWD DS_ACCELERATOR=cpu MPI4PY_LIBMPI=libmpi.so.40 MUSCLE_OWN=kept PATH=$PWD/bin:{}/bin:$PATH",
        prefix.trim()
    );
    cluster.write("environment.sh", &format!("export {settings}"));
    (cluster, format!("--export=\"ALL,{}\"", settings.replace(' ', ",")))
}

/// Returns the workers' nodes and the job's stderr.
fn train(version: &str, options: &str, script: &str) -> (String, String) {
    let (cluster, environment) = start_cluster(version);
    let outcome = cluster.batch(&format!("{environment} {options}"), script);
    assert_eq!(outcome.status, 0, "{outcome:#?}");
    let workers = cluster.read("workers");
    // The mean of the eight ranks.
    assert!(by_rank(&workers).iter().all(|words| words[1] == "3.5"), "{workers}");
    (nodes_by_rank(&workers), outcome.stderr)
}

#[test]
fn static_torchrun_follows_the_plan() {
    let script = manual::script("docs/training.md", "Static torchrun");
    assert_eq!(train("newest", "", &script).0, ORDERED);
    let (nodes, report) = train("newest", "--topo-pattern=megatron:tp=2,pp=2 --topo-report", &script);
    assert_eq!(nodes, ORDERED, "{report}");
}

#[test]
fn deepspeed_follows_the_plan() {
    assert_eq!(train("newest", "", &manual::script("docs/training.md", "DeepSpeed")).0, ORDERED);
}

#[test]
fn a_muscle3_simulation_follows_the_plan_and_keeps_its_own_variables() {
    let (cluster, environment) = start_cluster("newest");
    let model = include_str!("model.ymmsl").replace("WORK", cluster.path("").to_str().unwrap());
    cluster.write("model.ymmsl", &model);
    let outcome = cluster.batch(&environment, &manual::script("docs/launchers.md", "MUSCLE3"));
    assert_eq!(
        outcome.status,
        0,
        "{outcome:#?} {:#?}",
        cluster.sh("tail run_*/instances/*/std* run_*/*.log")
    );
    let shown = |file| by_rank(&cluster.read(file)).iter().map(|words| words.join(":")).join(" ");
    assert_eq!(shown("macro"), "n01:0,1:2:8:kept:18");
    let places = ["n01", "n03", "n02"].into_iter().cartesian_product(0..2);
    assert_eq!(shown("micro"), places.map(|(node, cpu)| format!("{node}:{cpu}:1:6:kept")).join(" "));
}
