//! Sweeps as earlier releases wrote them. Never change these folders; add one for a new format.

use std::process::Command;

use test_support::{Outcome, Scratch, repository};

use super::{planned, reported};

/// A copy of that sweep in the folder `old`.
fn version_1() -> Scratch {
    let (scratch, sweep) = (planned(), repository("tests/cli/hpl/version-1"));
    Outcome::of(Command::new("cp").arg("-r").arg(sweep).arg(scratch.path("old")), b"").ok();
    scratch
}

#[test]
fn a_sweep_of_version_1_is_reported_and_resumed() {
    let scratch = version_1();
    let doubt = "attempt 1 failed its residual on n[01-03,05]";
    assert_eq!(
        reported(&scratch, "old", "n nb order gflops gain job result note"),
        [
            &format!("624 48 grid 50.0 0.041667 3_1 passed {doubt}"),
            &format!("624 48 ring 49.0 0.020833 3_1 passed {doubt}"),
            &format!("624 48 slurm 48.0 3_1 passed {doubt}"),
            "640 16 ring 16.0 1_0 passed",
            "640 64 slurm 3_2 killed cancelled",
            "640 64 ring not run",
            "640 64 grid not run",
        ]
    );
    scratch.run("hpl submit --dir old --xhpl xhpl").ok();
    let arguments = scratch.read("sbatch.args").replace('\n', " ");
    assert!(arguments.starts_with("--nodes=4 --ntasks=4 ") && arguments.contains(" --time=01:00:00 "));
    assert!(arguments.contains(" --partition=all --account=lab --comment=acceptance --array=2%1 "));
    assert!(scratch.read("old/hpl.sbatch").contains("\ncompare_order=true\n"));
    assert!(scratch.read("old/manifest.json").contains("\"version\": 2,"));
    assert_eq!(reported(&scratch, "old", "gain")[..2], ["0.041667", "0.020833"]);
}

#[test]
fn a_run_of_version_1_that_was_not_ordered_claims_no_gain() {
    let scratch = version_1();
    let path = "old/output/NB48_N624_P2_Q2.2/grid.log";
    let warning = "srun: topo-order: ranks stay in Slurm's order: the controller has no topology\nT/V";
    scratch.write(path, scratch.read(path).replace("T/V", warning));
    assert_eq!(reported(&scratch, "old", "order gain result")[..2], ["grid passed", "ring 0.020833 passed"]);
}
