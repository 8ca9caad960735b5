use std::fs;

use test_support::Scratch;

use super::{PLAN, SWEEP, leave_log, leave_pass, planned, reported, set_queue};

#[test]
fn a_full_size_needs_no_slurm() {
    let scratch = Scratch::new();
    let outcome = scratch.run("hpl plan -n 4 -p 32 -m 128");
    assert_eq!(outcome.stderr, "");
    assert!(outcome.ok().contains("\n192  235776  8  16   80.9%  NB192_N235776_P8_Q16\n"));
    let sweep = "test_runs/4_nodes_128_cores_tests";
    assert_eq!(scratch.read(&format!("{sweep}/NB192_N235776_P8_Q16/HPL.dat")).lines().count(), 31);
    let script = scratch.read(&format!("{sweep}/hpl.sbatch"));
    for option in ["nodes=4", "ntasks=128", "ntasks-per-node=32", "exclusive", "time=04:00:00", "array=0-20"]
    {
        assert!(script.contains(&format!("\n#SBATCH --{option}\n")), "{option}");
    }
}

#[test]
fn several_grids_can_be_swept_and_a_lack_of_them_is_noted() {
    let scratch = Scratch::new();
    let table = scratch.run("hpl plan -n 3 -p 8 -m 1 --nb 128 --grids 3 --dir 'else where'").ok();
    let grids: Vec<_> = table.lines().filter_map(|line| Some(line.split_once("_P")?.1)).collect();
    assert_eq!(grids, ["4_Q6", "3_Q8", "2_Q12"]);
    assert!(scratch.path("else where/3_nodes_24_cores_tests/NB128_N18048_P3_Q8/HPL.dat").exists());
    assert!(scratch.run("hpl plan -n 1 -p 7 -m 1").stderr.contains("7 ranks allow only a 1 x 7 grid"));
    assert!(
        scratch.run("hpl plan -n 1 -p 4 -m 1 --grids 5").stderr.contains("only 2 of the 5 requested grids")
    );
}

#[test]
fn a_bad_plan_writes_nothing() {
    let scratch = Scratch::new();
    scratch
        .write("bin/scontrol", "#!/bin/sh\necho 'no controller' >&2; exit 1")
        .write("notes", "some\nwords");
    for (options, cause) in [
        ("-n 0 -p 1 -m 1", "--nodes"),
        ("-n 2 -p 2 -m 1 --mem-fraction 80", "at most 1"),
        ("-n 2 -p 2 -m 1K", "only N = 14, which is less than NB = 96"),
        ("-n 4000000000 -p 4000000000 -m 1", "outside the limits"),
        ("-n 20000000 -p 1 -m 40T", "exceeds HPL's maximum"),
        ("-n 60 -p 60 -m 1 --nb 1-900:1 --grids 2", "1800 cases are more than the limit of 1000"),
        ("-n 2 -p 2 -m 1 --template notes", "notes: not an HPL.dat"),
        ("-n 2 -p 2", "must come from Slurm: scontrol failed: no controller"),
    ] {
        scratch.run(&format!("hpl plan {options}")).fails_with(cause);
    }
    assert!(!scratch.path("test_runs").exists());
}

#[test]
fn planning_again_keeps_results_and_runs_only_the_new_plan() {
    let scratch = planned();
    leave_pass(&scratch, 120, "1/ring", 50.0);
    leave_log(&scratch, 160, "1/ring", "", Some(1));
    scratch.run(&format!("hpl submit {}", PLAN.replace("100,120,160,200", "200,240"))).ok();
    assert!(scratch.read("sbatch.args").contains("--array=3-4\n"));
    set_queue(&scratch, &[(3, "PENDING", "None"), (4, "PENDING", "None")]);
    assert_eq!(
        reported(&scratch, "", "nb result"),
        ["120 passed", "160 crashed", "200 queued", "240 queued"]
    );
}

#[test]
fn an_input_that_gave_a_result_or_is_queued_never_changes() {
    let scratch = planned();
    let input = format!("{SWEEP}/NB100_N14400_P2_Q2/HPL.dat");
    let standard = scratch.read(&input);
    scratch.write("site.dat", standard.replace("128 ", "64  "));
    let plan = || scratch.run(&format!("hpl plan {PLAN} --template site.dat"));

    leave_pass(&scratch, 200, "1/ring", 50.0);
    plan().fails_with("NB200_N14400_P2_Q2/HPL.dat would change, but the case has a result");
    fs::remove_dir_all(scratch.path(&format!("{SWEEP}/output"))).unwrap();
    scratch.run("hpl submit").ok();
    set_queue(&scratch, &[(1, "PENDING", "Resources")]);
    plan().fails_with("NB120_N14400_P2_Q2/HPL.dat would change, but the case's job is in the queue");
    assert_eq!(scratch.read(&input), standard);

    set_queue(&scratch, &[]);
    plan().ok();
    assert_eq!(scratch.read(&input), scratch.read("site.dat"));
}

#[test]
fn a_manifest_that_cannot_be_read_is_left_alone() {
    let scratch = planned();
    let path = format!("{SWEEP}/manifest.json");
    for (manifest, cause) in
        [(r#"{"version": 3}"#, "format version 3 needs a later release"), ("{", "line 1")]
    {
        scratch.write(&path, manifest);
        scratch.run(&format!("hpl plan {PLAN}")).fails_with(cause).fails_with("manifest.json");
        assert_eq!(scratch.read(&path), manifest);
    }
}
