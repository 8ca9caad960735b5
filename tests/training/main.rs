//! Real torchrun and real Apptainer, from `rig/training-root`. `make test-frameworks` has more cases.

mod apptainer;
mod torchrun;

use std::process::Command;

use test_support::cluster::Cluster;
use test_support::{Outcome, repository};

/// Starts four nodes, whose `bin` has `torchrun` and `apptainer`. The image with PyTorch is /mnt.
fn start_cluster() -> Cluster {
    let tree = Outcome::of(&mut Command::new(repository("rig/training-root")), b"").ok();
    let cluster = Cluster::setup().rig("NODES", 4).start();
    for program in ["torchrun", "apptainer"] {
        cluster.write(
            &format!("bin/{program}"),
            &format!("#!/bin/sh\nexec in-tree {} {program} \"$@\"\n", tree.trim()),
        );
    }
    cluster
}

/// Runs a bash script as user1, for whom Apptainer needs no privileges.
fn run_as_user(cluster: &Cluster, script: &str) -> Outcome {
    cluster.write("user.sh", script);
    cluster.sh(
        "PATH=$PWD/bin:$PATH HOME=$PWD setpriv --reuid=user1 --regid=user1 --clear-groups bash -e user.sh",
    )
}
