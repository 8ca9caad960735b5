use test_support::cabling;

use std::process::Command;

use self::cabling::Cabling;
use test_support::{Outcome, Scratch};

const CONF: &str = "SwitchName=leaf1 Nodes=n[01-02]\nSwitchName=leaf2 Nodes=n[03-04]\nSwitchName=spine1 Switches=leaf[1-2]\n";

fn folder_with(cabling: &Cabling) -> Scratch {
    let folder = Scratch::new();
    folder.write("dump", cabling.default_form());
    folder
}

#[test]
fn stdout_is_the_configuration_and_notes_go_to_stderr() {
    let mut cabling = Cabling::two_levels(2, 2, 2);
    cabling.adapter("spine2", "Mellanox Technologies Aggregation Node");
    let outcome = folder_with(&cabling).run("fabric dump");
    assert_eq!(outcome.stderr, "topo-order: SHARP aggregation nodes left out: 1\n");
    insta::assert_snapshot!(outcome.ok(), @r#"
    # leaf1: GUID 0x0000000000001000, "MF0;leaf1:MQM8700/U1"
    #   links: 2 to adapters, 2 to spine1, 2 to spine2
    SwitchName=leaf1 Nodes=n[01-02]

    # leaf2: GUID 0x0000000000006000, "MF0;leaf2:MQM8700/U1"
    #   links: 2 to adapters, 2 to spine1, 2 to spine2
    SwitchName=leaf2 Nodes=n[03-04]

    # spine1: GUID 0x0000000000004000, "MF0;spine1:MQM8700/U1"
    #   links: 0 to adapters, 2 to leaf1, 2 to leaf2
    # spine2: GUID 0x0000000000005000, "MF0;spine2:MQM8700/U1"
    #   links: 1 to adapters, 2 to leaf1, 2 to leaf2
    SwitchName=spine1 Switches=leaf[1-2]
    "#);
    assert_eq!(
        Outcome::of(&mut Scratch::new().command("fabric -c -"), cabling.ports_form().as_bytes()).ok(),
        CONF
    );
}

#[test]
fn options_choose_hosts_adapters_and_switches() {
    let mut cabling = Cabling::two_levels(2, 2, 2);
    cabling.adapter("leaf2", "MT4123 ConnectX6").hosts("store", [1, 9], "mlx5_7");
    let folder = folder_with(&cabling);
    folder.write("map", "0x9000 \"n05\"");
    let outcome = folder
        .run("fabric -c dump --node-name-map map --exclude-adapter mlx5_7 --nodes n[02,05,09] --no-merge");
    assert_eq!(outcome.stderr, "topo-order: not found in the fabric: n09\n");
    assert_eq!(
        outcome.ok(),
        "SwitchName=leaf1 Nodes=n02\nSwitchName=leaf2 Nodes=n05\nSwitchName=spine1 Switches=leaf[1-2]\nSwitchName=spine2 Switches=leaf[1-2]\n"
    );
}

#[test]
fn a_hostile_description_stays_text_in_every_format() {
    let mut cabling = Cabling::two_levels(2, 2, 1);
    cabling.describe("leaf1", "x\rSwitchName=evil Nodes=n09 \u{1b}[2J \u{2028}\"]; a -> b \\");
    let folder = folder_with(&cabling);
    for format in ["conf", "yaml"] {
        let text = folder.run(&format!("fabric dump --format {format} --topology-name 'a: \"b'")).ok();
        assert!(text.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)), "{text}");
        assert_eq!(folder.write("out", text).run("fabric dump --check --topology out").ok(), "");
    }
    let picture = folder.run("fabric dump --format dot").ok();
    let svg = Outcome::of(Command::new("dot").arg("-Tsvg"), picture.as_bytes()).ok();
    assert_eq!((svg.matches("class=\"node\"").count(), svg.matches("class=\"edge\"").count()), (3, 2));
    assert!(svg.contains(">n[03&#45;04]<"), "{svg}");
}

#[test]
fn without_a_file_it_runs_ibnetdiscover() {
    let folder = folder_with(&Cabling::two_levels(2, 2, 1));
    folder.write("bin/ibnetdiscover", "#!/bin/sh\necho \"called with $*\" >&2; cat dump");
    let outcome = folder.run("fabric -c --ca mlx5_1 --port 2");
    assert_eq!(outcome.stderr, "called with -C mlx5_1 -P 2\n");
    assert_eq!(outcome.ok(), CONF);

    folder.write("bin/ibnetdiscover", "#!/bin/sh\ncat dump; echo \"can't open UMAD port\" >&2; exit 255");
    let outcome = folder.run("fabric").fails_with("can't open UMAD port").fails_with("an active port");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn check_is_silent_when_only_the_switches_names_differ() {
    let mut cabling = Cabling::three_levels(2);
    cabling.adapter("core-a", "ufm HCA-1").adapter("leaf1", "localhost HCA-1");
    let folder = folder_with(&cabling);
    let [merged, physical] =
        ["", "--no-merge"].map(|option| folder.run(&format!("fabric dump {option}")).ok());
    let flat = "SwitchName=s1 Nodes=n[01-04]\nSwitchName=s2 Nodes=n[05-08]\nSwitchName=s3 Nodes=n[09-12]\n\
                SwitchName=s4 Nodes=n[13-16]\nSwitchName=top Switches=s[1-4]";
    for configured in [merged.replace("leaf", "rack"), physical, flat.to_owned()] {
        let outcome = folder.write("conf", configured).run("fabric dump --check --topology conf");
        assert_eq!((outcome.status, outcome.stdout + &outcome.stderr), (0, String::new()));
    }
}

#[test]
fn check_lists_moved_missing_and_unknown_nodes() {
    let folder = folder_with(&Cabling::three_levels(3));
    let conf = folder.run("fabric -c dump").ok();
    let check = |conf: String, options: &str| {
        let outcome =
            folder.write("conf", conf).run(&format!("fabric dump --check --topology conf {options}"));
        assert_eq!(outcome.status, i32::from(!outcome.stdout.is_empty()), "{outcome:?}");
        outcome.stdout
    };
    let stale = conf.replace("n[01-04]", "n[01-03,99]").replace("n[05-08]", "n[04-07]");
    insta::assert_snapshot!(check(stale.clone(), ""), @r"
    moved: n04 (configured below leaf2, cabled below leaf1)
    missing: n99 (configured, but not in the fabric)
    unknown: n08 (in the fabric, but not configured)
    ");
    assert_eq!(check(stale, "--nodes n[09-24]"), "");
    let in_another_pod = conf.replace("leaf[1-2]", "leaf1").replace("leaf[3-4]", "leaf[2-4]");
    assert_eq!(check(in_another_pod, ""), "moved: n[05-08] (configured below pod2a, cabled below pod1a)\n");
    let split = format!("{}SwitchName=extra Nodes=n04", conf.replace("n[01-04]", "n[01-03]"));
    assert_eq!(check(split, ""), "moved: n04 (configured below extra, cabled below leaf1)\n");
}

#[test]
fn version_and_help() {
    let folder = Scratch::new();
    assert!(folder.run("fabric -V").ok().contains(env!("CARGO_PKG_VERSION")));
    assert!(folder.run("fabric -h").ok().contains("--node-name-map"));
}
