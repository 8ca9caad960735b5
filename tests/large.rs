//! Jobs that are too large for the usual suite: `make test-large`.

use itertools::Itertools;
use test_support::cluster::Cluster;
use test_support::{far_apart, nodes_by_rank};

/// Lets the nodes start their tasks in turn, since one machine has no room for all at once.
const PROLOG: &str = r#"#!/bin/bash
before=$(printf n%02d $((10#${SLURMD_NODENAME#n} - 1)))
until [[ $before == n00 || -e /run/started.$before ]]; do sleep 0.2; done"#;

#[test]
fn pmix_gets_a_true_map_that_is_too_long_for_a_variable() {
    let cluster = Cluster::setup()
        .rig("NODES", 32)
        .etc("prolog", PROLOG)
        .etc("extra.conf", "Prolog=/etc/slurm/prolog\nMessageTimeout=230\nTreeWidth=50")
        .start();
    cluster.write("far.mtx", &far_apart(16_000, 3_571));
    cluster.sh("cc -o pmix-map /run/stage/pmix-map.c $(pkg-config --cflags --libs pmix)").ok();
    let task = "echo $SLURM_PROCID $SLURMD_NODENAME; : >/run/started.$SLURMD_NODENAME
        [ $SLURM_PROCID != 0 ] || exec ./pmix-map >told";
    let srun = "srun -N32 -n16000 -O --mpi=pmix --cpu-bind=none --topo-pattern=traffic:far.mtx";
    let seen = cluster.sh(&format!("{srun} sh -c '{task}'")).ok_saying("the nodes hand PMIx its map");
    assert!(nodes_by_rank(&seen) == nodes_by_rank(&cluster.read("told")), "PMIx has a rank on another node");
}

#[test]
fn run_scatters_as_far_as_the_sites_default_pmi_allows() {
    for (default, scatters) in [("pmi2", false), ("pmix", true)] {
        let setup = Cluster::setup().rig("NODES", 64).etc("plugstack.conf", "");
        let cluster = setup.etc("extra.conf", &format!("MpiDefault={default}\nMessageTimeout=60")).start();
        cluster.write("far.mtx", &far_apart(128, 37));
        let run = "topo-order run --launcher srun --pattern traffic:far.mtx whereami";
        let outcome = cluster.sh(&format!("salloc -N64 --ntasks-per-node=2 {run}"));
        assert_eq!(outcome.stderr.contains("too scattered"), !scatters, "{outcome:?}");
        let runs = nodes_by_rank(&outcome.ok()).split(' ').dedup().count();
        assert_eq!(runs > 120, scatters, "{runs} runs under {default}");
    }
}
