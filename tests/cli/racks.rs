//! `topo-order racks`. Nothing here reaches a host: `ssh` and `curl` are stand-ins.

use itertools::Itertools;
use serde_json::json;
use test_support::{Scratch, manual};

const TOPOLOGY: &str = "SwitchName=a Nodes=a[1-9]\nSwitchName=b Nodes=b[1-9]\nSwitchName=c Nodes=c[1-9]
SwitchName=d Nodes=d[1-9]\nSwitchName=left Switches=a,b\nSwitchName=right Switches=c,d
SwitchName=top Switches=left,right\n";

const FILES: [&str; 7] = [
    "ordered_hostfile",
    "ordered_hostfile_system_name",
    "ordered_hostfile_system_name_srun",
    "rankfile_system_name",
    "node_switch_list",
    "ordered_rankfile",
    "ordered_hostlist",
];

/// A folder with the file `hosts`. A host answers ssh if `meta/HOST` has its metadata.
fn with_hosts(hosts: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("topology.conf", TOPOLOGY).write("hosts", hosts.replace(' ', "\n"));
    scratch.write("bin/ssh", include_str!("stand-ins/ssh")).write("bin/curl", include_str!("stand-ins/curl"));
    scratch.write("bin/hostname", include_str!("stand-ins/hostname"));
    scratch
}

fn listing(hosts: &str) -> String {
    with_hosts(hosts).run("racks --input_file hosts --topology topology.conf").ok().lines().join(" ")
}

fn in_blocks(local: &str, network: &str) -> String {
    format!(
        r#"{{"rackId": "ignored", "rdmaTopologyData": {{"customerHPCIslandId": "island",
        "customerLocalBlock": "{local}", "customerNetworkBlock": "{network}"}}}}"#
    )
}

#[test]
fn the_fullest_rack_comes_first_and_ties_keep_their_order() {
    assert_eq!(listing("a1 b3 b1 a1 b2"), "# rack 1 b3 b1 b2 # rack 2 a1");
    assert_eq!(listing("b2 a2 a1 b1"), "# rack 1 b2 b1 # rack 2 a2 a1");
}

#[test]
fn racks_under_one_switch_stay_together() {
    assert_eq!(listing("c1 c2 a1 b1 b2 b3 d1"), "# rack 1 b1 b2 b3 # rack 2 a1 # rack 3 c1 c2 # rack 4 d1");
}

#[test]
fn it_writes_the_files_of_both_of_oracles_scripts() {
    let scratch = with_hosts("a1 b2 b1");
    scratch.run("racks --input_file hosts --topology topology.conf --gpus 2").ok();
    let expected = [
        "b2\nb1\na1\n",
        "b2\nb1\na1\n",
        "b2\nb2\nb1\nb1\na1\na1\n",
        "rank 0=b2 slot=0\nrank 1=b2 slot=1\nrank 2=b1 slot=0\nrank 3=b1 slot=1\nrank 4=a1 slot=0\nrank 5=a1 slot=1\n",
        "Node b2 from switch number 1\nNode b1 from switch number 1\nNode a1 from switch number 2\n",
        "rank 0=b2 slot=0\nrank 1=b2 slot=1\nrank 2=b1 slot=0\nrank 3=b1 slot=1\nrank 4=a1 slot=0\nrank 5=a1 slot=1\n",
        "b2,b1,a1",
    ];
    assert_eq!(FILES.map(|file| scratch.read(file)), expected);
    scratch.run("racks --input_file hosts --topology topology.conf").ok();
    assert!(scratch.read("rankfile_system_name").ends_with("rank 23=a1 slot=7\n"));
}

#[test]
fn unknown_hosts_are_named_and_kept() {
    let outcome = with_hosts("x1 a1 x2 b1 a2").run("racks --input_file hosts --topology topology.conf");
    assert!(outcome.stderr.contains("x[1-2]"));
    assert_eq!(outcome.ok(), "# rack 1\na1\na2\n# rack 2\nb1\n# rack 3\nx1\nx2\n");
}

#[test]
fn a_failure_writes_nothing_and_never_falls_back_to_ssh() {
    let scratch = with_hosts("x1 x2");
    scratch.write("bin/scontrol", "#!/bin/sh\necho 'error: no controller' >&2; exit 1").write("empty", "\n");
    scratch.run("racks --input_file hosts").fails_with("no controller");
    scratch.run("racks --input_file hosts --topology topology.conf").fails_with("none of the hosts");
    scratch.run("racks --input_file empty --topology oci").fails_with("empty: no hosts");
    scratch.run("racks --input_file hosts --topology oci --gpus 4000000000").fails_with("the limit");
    assert!(FILES.iter().chain(&["ssh.log"]).all(|file| !scratch.path(file).exists()));
}

#[test]
fn oci_groups_by_local_block_under_network_blocks() {
    let scratch = with_hosts("10.0.0.1 h2 h3 h4 h5 h6");
    let blocks =
        [("10.0.0.1", "p", "x"), ("h2", "q", "y"), ("h3", "r", "x"), ("h4", "q", "y"), ("h5", "r", "x")];
    for (host, local, network) in blocks {
        scratch.write(&format!("meta/{host}"), in_blocks(local, network));
    }
    scratch.write("meta/h6", r#"{"rackId": "s", "rdmaTopologyData": null}"#);
    let output = scratch.run("racks --input_file hosts --topology oci --ssh-port 2222").ok();
    assert_eq!(output.lines().join(" "), "# rack 1 h3 h5 # rack 2 10.0.0.1 # rack 3 h2 h4 # rack 4 h6");
    assert!(scratch.read("ordered_hostfile").starts_with("h3\nh5\n10.0.0.1\n"));
    assert!(scratch.read("ordered_hostfile_system_name").starts_with("sys-h3\nsys-h5\nsys-10.0.0.1\n"));
    assert!(scratch.read("rankfile_system_name").starts_with("rank 0=sys-h3 slot=0\n"));
    assert_eq!(
        scratch.read("ssh.log").lines().map(|line| line.contains(" -p 2222 ")).collect_vec(),
        [true; 6]
    );
    assert!(scratch.read("ordered_rankfile").starts_with("rank 0=h3 slot=0\n"));
}

#[test]
fn oci_takes_none_for_absent_and_nvlink_for_the_lowest_level() {
    let scratch = with_hosts("h[1-7]");
    for (host, absent, rack, network) in
        [(1, "None", "a", "x"), (2, "none", "b", "y"), (3, "(null)", "c", "x"), (4, "", "a", "x")]
    {
        let rdma = json!({"customerLocalBlock": absent, "customerNetworkBlock": absent, "customerHPCIslandId": absent});
        let metadata = json!({"rackId": rack, "networkBlockId": network, "rdmaTopologyData": rdma});
        scratch.write(&format!("meta/h{host}"), metadata.to_string());
    }
    for (host, fabric) in [(5, "f"), (6, "g"), (7, "f")] {
        let rdma = json!({"customerLocalBlock": "l", "customerNetworkBlock": "y", "customerGpuMemoryFabric": fabric});
        scratch.write(&format!("meta/h{host}"), json!({"rdmaTopologyData": rdma}).to_string());
    }
    let output = scratch.run("racks --input_file hosts --imds").ok();
    assert_eq!(output.lines().join(" "), "# rack 1 h5 h7 # rack 2 h6 # rack 3 h2 # rack 4 h1 h4 # rack 5 h3");
}

#[test]
fn oci_is_a_source_for_fabric_and_plan_too() {
    let scratch = with_hosts("");
    let ocid = |end| format!("ocid1.computelocalblock.oc1.iad.{}{end}", "anuwcljt".repeat(7));
    for (host, local) in [("h1", "p"), ("h2", "q"), ("h3", "p")] {
        scratch.write(&format!("meta/{host}"), in_blocks(&ocid(local), "x"));
    }
    scratch.write("meta/h4", in_blocks(&ocid("q"), "x"));
    assert_eq!(scratch.run("plan --topology oci --nodelist h[1-4] --format hosts").ok(), "h1\nh3\nh2\nh4\n");
    let conf = scratch.run("fabric --from oci --nodes h[1-3]").ok_in_silence();
    assert!(conf.contains(&ocid("p")) && conf.contains("tp Nodes=h[1,3]\n"), "{conf}");
    scratch
        .write("conf", conf)
        .run("fabric --from oci --nodes h[1-3] --check --topology conf")
        .ok_in_silence();
}

#[test]
fn a_hosts_user_is_kept_for_ssh_and_in_the_files_with_hosts_as_given() {
    let scratch = with_hosts("opc@h1 h2 opc@h3");
    for (login, local) in [("opc@h1", "p"), ("h2", "q"), ("opc@h3", "p")] {
        scratch.write(&format!("meta/{login}"), in_blocks(local, "x"));
    }
    scratch.run("racks --input_file hosts --imds").ok_in_silence();
    assert_eq!(scratch.read("ordered_hostfile"), "opc@h1\nopc@h3\nh2\n");
    scratch.write("hosts", "opc@a1\nb1\na2").run("racks --input_file hosts --topology topology.conf").ok();
    assert_eq!(scratch.read("ordered_hostfile"), "opc@a1\na2\nb1\n");
    assert_eq!(scratch.read("ordered_hostfile_system_name"), "a1\na2\nb1\n");
}

#[test]
fn the_selftest_needs_no_input_and_writes_nothing() {
    let scratch = with_hosts("a1");
    assert_eq!(scratch.run("racks --selftest").ok_in_silence(), "");
    assert!(FILES.iter().chain(&["ssh.log"]).all(|file| !scratch.path(file).exists()));
    scratch.run("racks").fails_with("--input_file");
}

#[test]
fn the_manuals_command_without_slurm() {
    let scratch = with_hosts("h1");
    let command = manual::script("docs/racks.md", "Without Slurm");
    scratch.write("meta/h1", in_blocks("p", "x"));
    assert_eq!(scratch.run(command.strip_prefix("topo-order").unwrap()).ok(), "# rack 1\nh1\n");
}

#[test]
fn oci_names_every_host_that_fails_and_writes_nothing() {
    let scratch = with_hosts("good down slow html bare");
    scratch.write("meta/good", in_blocks("p", "x")).write("meta/html", "<html>").write("meta/bare", "{}");
    let outcome =
        scratch.run("racks --input_file hosts --topology oci --ssh-timeout 3").fails_with("4 of 5 hosts");
    for cause in ["down: .*No route", "slow: .*after 3 s", "html: .*not JSON", "bare: .*no rackId"] {
        let (host, cause) = cause.split_once(".*").unwrap();
        assert!(
            outcome.stderr.lines().any(|line| line.contains(host) && line.contains(cause)),
            "{outcome:?}"
        );
    }
    scratch.run("fabric --from oci --nodes good,-oProxyCommand").fails_with("not a host's name");
    assert!(!scratch.read("ssh.log").contains("ProxyCommand"));
    assert!(FILES.iter().all(|file| !scratch.path(file).exists()));
}

#[test]
fn oci_asks_many_hosts_at_once_but_not_all() {
    let scratch = with_hosts("h[1-100]");
    scratch.write("bin/ssh", include_str!("stand-ins/crowded-ssh"));
    scratch.run("racks --input_file hosts --topology oci").ok();
    assert_eq!(scratch.read("counts").lines().map(|count| count.parse::<u32>().unwrap()).max(), Some(64));
}
