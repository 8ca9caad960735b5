use test_support::Scratch;

use super::{PLAN, SWEEP, leave_log, leave_pass, planned, set_queue, solve};

/// Submits, and returns what sbatch was given.
fn submit(scratch: &Scratch, options: &str) -> String {
    scratch.write("sbatch.args", "");
    scratch.run(&format!("hpl submit {options}")).ok();
    scratch.read("sbatch.args").replace('\n', " ")
}

#[test]
fn options_reach_sbatch_and_are_remembered() {
    let scratch = planned();
    let first = submit(&scratch, "--partition big --account hpc -t 1.5 --max-running 2 --mpi pmi2 -- -C ib");
    assert!(first.starts_with("--nodes=2 --ntasks=4 --ntasks-per-node=2 --exclusive --mem=0 "), "{first}");
    assert!(first.contains(" --time=01:30:00 "));
    assert!(first.contains(" --partition=big --account=hpc -C ib --array=0-3%2 "));
    assert!(scratch.read(&format!("{SWEEP}/hpl.sbatch")).contains("--mpi=pmi2"));
    assert_eq!(submit(&scratch, ""), first);
    assert_eq!(submit(&scratch, "-t 8"), first.replace("01:30:00", "08:00:00"));
    assert!(submit(&scratch, "--reset-options").contains(".out --array=0-3 "));
}

#[test]
fn only_what_is_missing_or_failed_runs_again() {
    let scratch = planned();
    leave_pass(&scratch, 100, "1/ring", 50.0);
    leave_log(&scratch, 120, "1/ring", &solve(14400, 120, 60.0, "FAILED"), Some(0));
    set_queue(&scratch, &[(2, "PENDING", "Priority"), (3, "COMPLETING", "None")]);
    assert!(submit(&scratch, "").contains(" --array=1,3 "));

    [120, 200].into_iter().for_each(|nb| leave_pass(&scratch, nb, "2/ring", 50.0));
    assert_eq!(submit(&scratch, ""), "");
    scratch.run("hpl submit --partition other").fails_with("nothing was submitted");
}

#[test]
fn a_comparison_needs_all_three_orders_from_one_job() {
    let scratch = planned();
    for (nb, runs) in [(100, ["1/slurm", "1/ring", "1/grid"]), (120, ["2/slurm", "1/ring", "1/grid"])] {
        runs.iter().for_each(|run| leave_pass(&scratch, nb, run, 50.0));
    }
    leave_pass(&scratch, 160, "1/ring", 50.0);
    assert!(submit(&scratch, "--compare-order").contains(" --array=1-3 "));
    scratch.write("bin/srun", "#!/bin/sh\necho '  --nodes'");
    scratch.run("hpl submit").fails_with("--compare-order needs the plugin");
}

#[test]
fn nothing_is_submitted_twice_while_the_queue_is_unknown() {
    let scratch = planned();
    submit(&scratch, "");
    scratch.write("bin/squeue", "#!/bin/sh\necho 'timed out' >&2; exit 1");
    scratch.run("hpl submit").fails_with("cannot list the queued cases: squeue failed: timed out");
}

#[test]
fn a_refusal_is_shown_whole_and_a_dry_run_is_not_remembered() {
    let scratch = planned();
    let manifest = scratch.read(&format!("{SWEEP}/manifest.json"));
    scratch.write("bin/sbatch", "#!/bin/sh\nseq 5 >&2; exit 1");
    scratch.run("hpl submit").fails_with("1\n2\n3\n4\n5\ntopo-order: error: sbatch refused the job");
    scratch.write("bin/sbatch", "#!/bin/sh");
    assert!(scratch.run("hpl submit -- --test-only").ok().starts_with("Nothing was submitted"));
    assert_eq!(scratch.read(&format!("{SWEEP}/manifest.json")), manifest);
}

#[test]
fn the_queue_is_that_of_the_cluster_that_took_the_job() {
    let scratch = planned();
    scratch
        .write("bin/sbatch", "#!/bin/sh\necho '7;far'")
        .write("bin/squeue", "#!/bin/sh\necho $1 >squeue.args");
    scratch.run("hpl submit -- -M far").ok();
    scratch.run("hpl report").ok();
    assert_eq!(scratch.read("squeue.args"), "--clusters=far\n");
}

#[test]
fn mistakes_stop_it_before_sbatch() {
    let scratch = planned();
    scratch.run("hpl submit --xhpl ./missing").fails_with(r#"no program "./missing""#);
    scratch.run("hpl submit --account 'a\nreboot'").fails_with("control character");
    scratch.run("hpl submit --dir empty").fails_with("no sweep in empty");
    scratch.run(&format!("hpl submit {PLAN} --dir {SWEEP}")).fails_with("is itself a sweep");
    scratch.run("hpl plan -n 1 -p 4 -m 1").ok();
    scratch
        .run("hpl submit")
        .fails_with(&format!("one of these sweeps: test_runs/1_nodes_4_cores_tests, {SWEEP}"));
    assert!(!scratch.path("sbatch.args").exists());
    assert!(submit(&scratch, &format!("--dir {SWEEP}")).starts_with("--nodes=2 "));
}

#[test]
fn waiting_fails_unless_every_case_has_passed() {
    let scratch = planned();
    [100, 120, 160].into_iter().for_each(|nb| leave_pass(&scratch, nb, "1/ring", 50.0));
    let outcome = scratch.run("hpl submit --wait").fails_with("1 of 4 cases did not pass");
    assert!(outcome.stdout.contains("\n3 passed, 1 killed\n"), "{}", outcome.stdout);
}
