//! `topo-order hostlist`

use std::process::Command;

use test_support::{Outcome, Scratch};

#[test]
fn it_expands_and_folds_arguments_or_standard_input() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run("hostlist expand n[08-10] login").ok(), "n08\nn09\nn10\nlogin\n");
    assert_eq!(scratch.run("hostlist fold n1 n2,n3 n[7-8]").ok(), "n[1-3,7-8]\n");
    let saved = "\u{feff}n2\r\n\r\nn3\r\nn1\r\n";
    assert_eq!(Outcome::of(&mut scratch.command("hostlist fold"), saved.as_bytes()).ok(), "n[2-3,1]\n");
    assert_eq!(scratch.run("hostlist expand n1 n[2").fails_with("hostlist at \"n[2\"").stdout, "");
}

fn in_shell(script: &str) -> Outcome {
    Outcome::of(
        Command::new("bash").args([
            "-eo",
            "pipefail",
            "-c",
            script,
            test_support::get_artifact("topo-order").to_str().unwrap(),
        ]),
        b"",
    )
}

#[test]
fn huge_lists_are_refused_within_256_mb() {
    for expression in ["n[0-99999999999]", "a[1-9999]b[1-9999]c[1-9999]"] {
        in_shell(&format!("ulimit -v 262144; $0 hostlist expand '{expression}'"))
            .fails_with("more than 2000000 names");
    }
    assert_eq!(in_shell("ulimit -v 262144; $0 hostlist expand 'n[1-2000000]' | wc -l").ok(), "2000000\n");
}

#[test]
fn a_reader_may_stop_early() {
    assert_eq!(in_shell("$0 hostlist expand 'n[1-1000000]' | head -1").ok_in_silence(), "n1\n");
}

#[test]
fn a_hostfiles_users_are_written_back_for_all_but_srun() {
    let folder = Scratch::new();
    folder.write("racks", "n1,a\nn3,a\nn2,b\nn4,b").write("hosts", "user1@n1 slots=2\nn2\nn3 user=bob\nn4");
    folder.run("plan --topology racks --hostfile hosts --dir files").ok();
    let file = |name| folder.read(&format!("files/{name}")).replace('\n', ",");
    assert_eq!(file("hostfile.deepspeed"), "user1@n1 slots=2,bob@n3 slots=1,n2 slots=1,n4 slots=1,");
    assert_eq!(file("machinefile.mpich"), "user1@n1:2,bob@n3:1,n2:1,n4:1,");
    assert!(file("rankfile").starts_with("rank 0=user1@n1 slot=0,"));
    assert_eq!(file("hostfile.srun"), "n1,n1,n3,n2,n4,");
}
