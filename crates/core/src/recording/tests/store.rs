//! Merging, corruption, eviction and ownership.

use std::fs::File;
use std::os::unix::fs::{PermissionsExt, chown};
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use test_support::seeded;

use super::*;

fn begin(home: &Home) -> Recording {
    home.submit().begin_launch("./app")
}

fn make_stale(directory: &Path) {
    let files = fs::read_dir(directory).unwrap().map(|file| file.unwrap().path());
    for path in files.chain([directory.into()]) {
        File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    }
}

#[test]
fn a_launch_without_mpi_leaves_nothing() {
    let home = Home::new();
    let recording = begin(&home);
    assert_eq!(recall(&recording), None);
    assert!(recording.finish(None, None).is_none());
    assert!(home.open_store().list_runs().unwrap().is_empty());
    assert_eq!(fs::read_dir(home.0.path()).unwrap().count(), 0);
}

#[test]
fn a_run_whose_launcher_died_teaches_at_once_and_is_merged_later() {
    let home = Home::new();
    let directory = write_counts(&begin(&home), &make_pairs(4, 9), false);
    assert_eq!(recall(&begin(&home)), Some(make_pairs(4, 9)));
    assert_eq!(recall(&home.submit().begin_launch("./other")), None);
    make_stale(&directory);
    record(&home.submit().begin_launch("./other"), &make_pairs(2, 9));
    assert_eq!((home.list_files("active").len(), home.list_files("runs").len()), (0, 2));
    assert_eq!(recall(&begin(&home)), Some(make_pairs(4, 9)));
}

#[test]
fn a_launcher_finds_its_run_if_another_process_has_merged_it() {
    let home = Home::new();
    let slow = begin(&home);
    make_stale(&write_counts(&slow, &make_pairs(4, 9), true));
    assert_eq!(home.open_store().list_runs().unwrap()[0].command, "./app");
    assert_eq!(slow.finish(None, None).unwrap().traffic, make_pairs(4, 9));
}

#[test]
fn incomplete_or_corrupt_counts_leave_nothing() {
    let corruptions: [fn(&Path); 3] = [
        |file| fs::remove_file(file).unwrap(),
        |file| File::options().write(true).open(file).unwrap().set_len(3 * 16).unwrap(),
        |file| fs::write(file, [0x55; 128]).unwrap(),
    ];
    for corrupt in corruptions {
        let home = Home::new();
        let recording = begin(&home);
        corrupt(&write_counts(&recording, &make_pairs(4, 9), true).join(format_counts_file_name(8, "n3")));
        assert!(recording.finish(None, None).is_none());
        assert_eq!((home.list_files("active"), home.list_files("runs")), (vec![], vec![]));
    }
}

#[test]
fn any_corruption_of_a_stored_run_is_detected() {
    let home = Home::new();
    record(&begin(&home), &make_pairs(4, 9));
    record(&begin(&home), &make_pairs(2, 9));
    let newest = home.list_files("runs").pop().unwrap();
    let original = fs::read(&newest).unwrap();
    for index in 0..original.len() {
        let mut flipped = original.clone();
        flipped[index] ^= 1;
        assert!(
            super::super::Run::decode(&flipped).is_err()
                && super::super::Run::decode(&original[..index]).is_err()
        );
    }
    fs::write(&newest, &original[..40]).unwrap();
    assert_eq!(recall(&begin(&home)), Some(make_pairs(4, 9)));
}

#[test]
fn concurrent_jobs_leave_the_newest_five() {
    let home = Home::new();
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| record(&begin(&home), &make_pairs(4, 9)));
        }
    });
    record(&begin(&home), &make_pairs(4, 9));
    assert_eq!(home.list_files("runs").len(), 5);
    // One index for each of three keys, and one for each job.
    assert_eq!(home.list_files("index").len(), 3 + 5);
}

#[test]
fn a_job_with_many_launches_keeps_the_heaviest() {
    let home = Home::new();
    let job = home.submit();
    record(&job.begin_launch("./app"), &make_pairs(4, 1000));
    (0..20).for_each(|_| record(&job.begin_launch("./app"), &make_pairs(4, 1)));
    assert_eq!(recall(&begin(&home)), Some(make_pairs(4, 1015)));
}

#[test]
fn the_oldest_runs_are_evicted_when_the_store_is_full() {
    let home = Home::new();
    let directory = home.open_store().get_directory().join("runs");
    fs::create_dir_all(&directory).unwrap();
    let get_path = |time: u32| directory.join(format!("p.4.{time}.{:08x}.{time:016x}.4.0.run", 0));
    (1..=1200).for_each(|time| _ = File::create(get_path(time)).unwrap());
    record(&begin(&home), &make_pairs(4, 9));
    assert_eq!(home.list_files("runs").len(), 1000);
    assert!(get_path(202).exists() && !get_path(201).exists());
    (2001..=2003).for_each(|time| File::create(get_path(time)).unwrap().set_len(100 << 20).unwrap());
    record(&begin(&home), &make_pairs(4, 9));
    assert!(get_path(2002).exists() && !get_path(2001).exists());
}

#[test]
fn the_store_is_private_and_root_stays_out_of_a_users_home() {
    let home = Home::new();
    record(&begin(&home), &make_pairs(4, 9));
    let store = home.open_store();
    assert!(store.get_directory().starts_with(home.0.path().join(".cache/topo-order")));
    assert_eq!(store.get_directory().metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let other = Home::new();
    chown(other.0.path(), Some(61001), None).expect("the tests run as root");
    let error = other.open_store().list_runs().unwrap_err();
    assert!(error.to_string().contains("belongs to uid 61001, expected 0"), "{error}");
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_stored_run_loads_unchanged(flows in prop::collection::vec((0..8u32, 0..8u32, 0..1u64 << 48), 0..100)) {
        let (home, traffic) = (Home::new(), Traffic::new(8, flows).unwrap());
        record(&begin(&home), &traffic);
        let store = home.open_store();
        let run = store.load_run(&store.list_runs().unwrap()[0].name).unwrap();
        prop_assert_eq!(run.get_traffic().unwrap(), traffic);
    }
}
