//! Which earlier runs a launch, a script or a step is placed by.

use std::fs;

use super::super::recall_by_name;
use super::super::run::sum_traffic;
use super::*;

fn sum_pairs(strides: [u32; 2]) -> Option<Traffic> {
    sum_traffic(TASK_COUNT as usize, &strides.map(|stride| make_pairs(stride, 9))).ok()
}

#[test]
fn the_most_specific_key_wins() {
    let home = Home::new();
    let submit = |pattern, name| Job { pattern, name, ..home.submit() };
    for (stride, pattern, name, command) in
        [(1, "auto:water", "a", "./trial"), (2, "auto", "b", "./app in1"), (3, "auto", "c", "./solver in1")]
    {
        record(&submit(pattern, name).begin_launch(command), &make_pairs(stride, 9));
    }
    for (stride, pattern, command, expected) in [
        (1, "auto:water", "./app in1", "The recording water of \"./trial\" matched by name"),
        (2, "auto:unknown", "./app in1", "matched by command"),
        (2, "auto", "/opt/app in2", "matched by executable"),
        (3, "auto", "./other", "matched by job name"),
    ] {
        let recall = recall_in(&submit(pattern, "c").begin_launch(command), None);
        assert_eq!(get_learned(recall.pattern), Some(make_pairs(stride, 9)), "{expected}");
        assert!(recall.description.as_ref().unwrap().contains(expected), "{:?}", recall.description);
    }
    assert_eq!(recall(&Job { task_count: 16, ..submit("auto:water", "b") }.begin_launch("./app in1")), None);
    let unmatched = recall_in(&submit("auto", "d").begin_launch("./other"), None);
    assert!(unmatched.description.unwrap().starts_with("No recording matched"));

    let (request, tree) = create_request(8);
    for (spec, expected) in [("auto:water", Some(make_pairs(1, 9))), ("auto:ice", None), ("auto", None)] {
        let environment = |name: &str| home.submit().get_variable(name);
        let pattern = recall_by_name(Pattern::load(spec).unwrap(), &request, &tree, &environment);
        assert_eq!(get_learned(pattern.unwrap()), expected);
    }
}

#[test]
fn a_loose_key_is_unused_while_its_jobs_disagree() {
    let home = Home::new();
    let begin = |input: u32| Job { name: "md", ..home.submit() }.begin_launch(&format!("./app {input}"));
    record(&begin(0), &make_pairs(2, 9));
    for input in 1..=5 {
        record(&begin(input), &make_pairs(4, 9));
        assert_eq!(recall(&begin(99)), (input == 5).then(|| make_pairs(4, 9)), "{input}");
    }
    assert_eq!(recall(&begin(0)), Some(make_pairs(2, 9)));
}

#[test]
fn an_interpreter_matches_only_with_its_script() {
    let home = Home::new();
    let begin = |command| Job { name: "python3.12", ..home.submit() }.begin_launch(command);
    record(&begin("python3.12 -u a.py 1"), &make_pairs(4, 9));
    assert_eq!(recall(&begin("python3.12 a.py 2")), Some(make_pairs(4, 9)));
    assert_eq!(recall(&begin("python3.12 b.py 1")), None);
}

#[test]
fn a_default_job_name_needs_two_agreeing_jobs_in_one_directory() {
    let home = Home::new();
    for index in 0..2 {
        let script = home.submit().begin_script("script", &format!("mpirun ./app {index}"));
        assert_eq!(recall(&script), None);
        record(&script, &make_pairs(4, 9));
    }
    assert_eq!(recall(&home.submit().begin_script("script", "mpirun ./app 2")), Some(make_pairs(4, 9)));
    assert_eq!(
        recall(&Job { directory: "/other", ..home.submit() }.begin_script("script", "mpirun ./app")),
        None
    );
}

#[test]
fn array_tasks_learn_from_each_other_until_they_disagree() {
    let home = Home::new();
    let begin =
        |index| Job { array_index: Some(index), ..home.submit() }.begin_script("script", "mpirun ./app");
    record(&begin(1), &make_pairs(4, 9));
    assert_eq!(recall(&begin(2)), Some(make_pairs(4, 9)));
    record(&begin(2), &make_pairs(2, 9));
    assert_eq!(
        [1, 2, 3].map(|index| recall(&begin(index))),
        [Some(make_pairs(4, 9)), Some(make_pairs(2, 9)), None]
    );
}

#[test]
fn launches_under_one_name_are_placed_by_their_sum() {
    let home = Home::new();
    for index in 0..3 {
        let job = Job { pattern: "auto:water", ..home.submit() };
        for (command, stride) in [("./first", 4), ("./second", 2)] {
            let launch = job.begin_launch(command);
            assert!(index == 0 || recall(&launch) == sum_pairs([4, 2]));
            record(&launch, &make_pairs(stride, 9));
        }
    }
}

#[test]
fn a_job_name_does_not_place_a_launch_by_another_in_the_same_job() {
    let home = Home::new();
    let job = Job { name: "md", ..home.submit() };
    record(&job.begin_launch("./first"), &make_pairs(4, 9));
    assert_eq!(recall(&job.begin_launch("./second")), None);
    assert_eq!(recall(&job.begin_launch("./first")), Some(make_pairs(4, 9)));
}

#[test]
fn a_step_is_placed_by_the_whole_job_that_ran_its_executable() {
    let home = Home::new();
    let job = home.submit();
    let script = job.begin_script("script", "version 1");
    record(&job.begin_step(&script, "./first 1"), &make_pairs(4, 9));
    record(&job.begin_step(&script, "./second 1"), &make_pairs(2, 9));
    record(&job.begin_launch("./own"), &make_pairs(1, 9));
    let job = home.submit();
    assert_eq!(
        recall(&job.begin_step(&job.begin_script("script", "version 2"), "./first 2")),
        sum_pairs([4, 2])
    );
}

#[test]
fn the_first_step_decides_for_the_later_ones() {
    let (home, job_directory) = (Home::new(), tempfile::tempdir().unwrap());
    record(&home.submit().begin_launch("./solver"), &make_pairs(4, 9));
    let job = home.submit();
    let script = job.begin_script("script", "");
    for command in ["./stage", "./solver"] {
        let recall = recall_in(&job.begin_step(&script, command), Some(job_directory.path()));
        assert_eq!(get_learned(recall.pattern), None);
    }
}

#[test]
fn steps_do_not_scatter_in_a_job_that_uses_mpirun() {
    let home = Home::new();
    record(&home.submit().begin_script("script", "text"), &make_pairs(4, 9));
    let job = home.submit();
    let script = job.begin_script("script", "text");
    assert_eq!(recall(&script), Some(make_pairs(4, 9)));
    assert_eq!(recall(&job.begin_step(&script, "./stage")), None);
}

#[test]
fn steps_do_not_scatter_in_a_job_whose_script_has_mpirun() {
    let home = Home::new();
    let begin_step = |script, command| {
        let job = Job { name: "water", ..home.submit() };
        job.begin_step(&job.begin_script("script", script), command)
    };
    record(&begin_step("srun ./stage; srun ./solver", "./solver"), &make_pairs(4, 9));
    for command in ["./stage", "./solver"] {
        assert_eq!(recall(&begin_step("srun ./stage; mpirun ./solver", command)), None);
    }
    record(&begin_step("srun ./solver 1 || mpirun ./solver", "./solver 1"), &make_pairs(4, 9));
    assert_eq!(recall(&begin_step("srun ./solver 2 || mpirun ./solver", "./solver 2")), None);
    assert_eq!(recall(&begin_step("srun ./solver 3", "./solver 3")), Some(make_pairs(4, 9)));
}

#[test]
fn the_recorded_layout_of_mpirun_is_applied_to_the_next_job() {
    let by_node: fn(u32) -> u32 = |rank| rank % 4;
    // One rank on each node; all tasks, dealt by node; and the first two nodes in reverse.
    let reversed: fn(u32) -> u32 = |rank| 1 - rank / 2;
    for (rank_count, get_node, expected) in
        [(4, by_node, (0, 2)), (8, by_node, (0, 2)), (4, reversed, (2, 3))]
    {
        let home = Home::new();
        let script = home.submit().begin_script("script", "text");
        write_counts_on(&script, &Traffic::new(rank_count, vec![(0, 1, 9)]).unwrap(), true, get_node);
        script.finish("n[1-4]".parse().ok(), None).unwrap();
        let recalled = recall(&home.submit().begin_script("script", "text")).unwrap();
        assert_eq!(recalled.flows(), [(expected.0, expected.1, 9)]);
    }
}

#[test]
fn consecutive_mpiruns_add_up() {
    let home = Home::new();
    let script = home.submit().begin_script("script", "text");
    record(&script, &make_pairs(4, 9));
    record(&script, &make_pairs(2, 9));
    assert_eq!(home.list_files("runs").len(), 1);
    assert_eq!(recall(&home.submit().begin_script("script", "text")), sum_pairs([4, 2]));
}

/// The fixtures were written by a release that had only format 1, in jobs that ran in `/`.
#[test]
fn runs_in_format_1_still_teach() {
    let home = Home::new();
    let store = home.open_store();
    fs::create_dir_all(store.get_directory()).unwrap();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/recording/tests/version-1")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), store.get_directory().join(file.file_name())).unwrap();
    }
    let job = home.submit();
    let script = "#!/bin/bash\n# mpirun\n  mpirun.openmpi --bind-to none pairs \"$1\"\n";
    for (recording, stride) in [
        (job.begin_launch("pairs 4"), 4),
        (job.begin_step(&job.begin_script("script", "srun pairs 4"), "pairs 4"), 4),
        (Job { pattern: "auto:water", ..job }.begin_launch("./app"), 2),
        (job.begin_script("script 4", script), 4),
        (Job { array_index: Some(3), ..job }.begin_script("script 4", script), 4),
    ] {
        assert_eq!(recall(&recording), Some(make_pairs(stride, 100_000)), "{recording:?}");
    }
    assert_eq!(store.list_runs().unwrap().len(), 3);
    assert_eq!(store.load_run("water").unwrap().get_traffic().unwrap(), make_pairs(2, 100_000));
}

#[test]
fn counts_that_format_1_left_unmerged_still_teach() {
    let home = Home::new();
    let job = Job { pattern: "auto:water", ..home.submit() };
    let directory = write_counts(&job.begin_launch("./trial"), &make_pairs(4, 9), false);
    fs::rename(directory, home.open_store().get_directory().join("water.8.1.0000abcd.counts")).unwrap();
    assert_eq!(recall(&job.begin_launch("./app")), Some(make_pairs(4, 9)));
}

#[test]
fn the_layout_of_an_mpirun_that_followed_the_rankfile_is_not_applied() {
    let home = Home::new();
    let mut script = home.submit().begin_script("script", "text");
    script.set_planned_layout(&[0, 1, 2, 3, 0, 1, 2, 3]);
    write_counts_on(&script, &make_pairs(4, 9), true, |rank| rank % 4);
    script.finish("n[1-4]".parse().ok(), None).unwrap();
    assert_eq!(recall(&home.submit().begin_script("script", "text")), Some(make_pairs(4, 9)));
}
