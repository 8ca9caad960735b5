//! The commands of the README, the two guides and the plugin's page.

use itertools::Itertools;
use test_support::cluster::Cluster;
use test_support::manual;

use crate::sites::with_gpus;

#[test]
fn an_mpi_program_is_recorded_and_reported() {
    let cluster = Cluster::start();
    let mpi = cluster.compile_for_srun("ring-time").replace("--mpi", "SLURM_MPI_TYPE");
    let command = manual::script("docs/guide.md", "An MPI program");
    let first = cluster.sh(&format!("mv ring-time app; export {mpi}\n{command}"));
    assert!(first.stderr.contains("Measured: 8 ranks"), "{first:#?}");
    first.ok();
    assert!(cluster.sh("topo-order traffic").ok().contains("app"));
}

#[test]
fn a_gpu_code_starts_on_every_node() {
    let cluster = with_gpus("").start();
    cluster.write("app", "#!/bin/sh\necho started");
    let output = cluster.sh(&manual::script("docs/guide.md", "A GPU code")).ok();
    assert!(output.contains("rank 3") && output.matches("started").count() == 4, "{output}");
}

#[test]
fn muscles_manager_sees_the_nodes_in_order() {
    let cluster = Cluster::start();
    cluster.write("muscle_manager", "#!/bin/sh\nscontrol show hostnames | xargs");
    let script = manual::script("docs/launchers.md", "MUSCLE3");
    let nodes = cluster.batch("-w n0[1-4] --export=ALL,PATH=$PWD:$PATH", &script).ok_in_silence();
    assert_eq!(nodes, "n01 n03 n02 n04\n");
}

#[test]
fn an_admin_writes_a_topology_and_checks_the_plugin() {
    let cluster = Cluster::start();
    cluster.sh(&manual::script("docs/admin.md", "1. Have a topology")).ok();
    let order =
        cluster.sh("topo-order plan --topology topology.conf --nodelist n0[1,5,2,6] --format hosts").ok();
    assert_eq!(order, "n01\nn02\nn05\nn06\n");
    let tried = cluster.sh(&manual::script("docs/admin.md", "3. Install the plugin, and check it"));
    assert!(
        tried.stdout.contains("srun loads the plugin") && tried.stderr.contains("hop-bytes"),
        "{tried:#?}"
    );
    tried.ok();
}

#[test]
fn each_member_of_an_ensemble_stays_on_one_leaf() {
    let cluster = Cluster::start();
    cluster.write("app", "#!/bin/sh\necho $SLURM_STEP_ID $TOPO_ORDER_SWITCH");
    let output =
        cluster.batch("", &manual::script("docs/guide.md", "An ensemble of small steps")).ok_in_silence();
    assert_eq!((output.lines().count(), output.lines().unique().count()), (8, 4), "{output}");
}

#[test]
fn the_c10d_script_starts_one_agent_on_each_node_with_the_first_as_endpoint() {
    let cluster = with_gpus("").start();
    cluster.write("torchrun", "#!/bin/sh\necho $TOPO_ORDER_NODE_RANK $SLURMD_NODENAME $4");
    let script = manual::script("docs/training.md", "torchrun with c10d");
    let output = cluster.batch("-w n0[1-4] --export=ALL,PATH=$PWD:$PATH", &script).ok();
    assert_eq!(test_support::nodes_by_rank(&output), "n01 n03 n02 n04");
    assert_eq!(output.matches("--rdzv-endpoint=n01:29500").count(), 4, "{output}");
}
