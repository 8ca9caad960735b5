use test_support::cabling;

use std::collections::BTreeSet;
use std::process::Command;

use test_support::cluster::{Cluster, release};
use test_support::{Outcome, Scratch, manual, nodes_by_rank, public_data, repository};
use topo_order_core::hostlist::fold;
use topo_order_formats::topology::parse_topology;

use self::cabling::Cabling;

/// Each switch with each node or switch below it.
pub fn links(text: &str) -> BTreeSet<(String, String)> {
    let topology = parse_topology(text).unwrap();
    let mut links = BTreeSet::new();
    for switch in topology.switches() {
        let children = switch.children.iter().map(|&child| topology.switches()[child].name.as_str());
        links
            .extend(switch.nodes.iter().chain(children).map(|below| (switch.name.clone(), below.to_owned())));
    }
    links
}

/// Starts a controller on the output of `topo-order fabric ARGUMENTS`, in the newest format that it reads.
#[track_caller]
fn assert_slurm_accepts(folder: &Scratch, arguments: &str, newest_format: bool) {
    let format = if newest_format && release() >= (25, 5) { "yaml" } else { "conf" };
    let output = folder.run(&format!("fabric {arguments} --format {format}")).ok();
    let topology = parse_topology(&output).unwrap();
    let nodes: BTreeSet<_> = topology.switches().iter().flat_map(|switch| switch.nodes.iter()).collect();
    let cluster =
        Cluster::setup().controller_only(&fold(nodes)).etc(&format!("topology.{format}"), &output).start();
    assert_eq!(links(&cluster.sh("scontrol show topology").ok()), links(&output), "{arguments}");
}

#[test]
fn slurmctld_shows_the_tree_that_was_written() {
    let mut cabling = Cabling::three_levels(3);
    cabling
        .hosts("rail2", 1..=4, "mlx5_1")
        .link("rail2", "pod1a", 2)
        .link("leaf1", "leaf2", 1)
        .link("dark", "pod2a", 2);
    cabling.hosts("chained", [30, 31], "HCA-1").link("chained", "leaf6", 1).hosts("island", [40], "HCA-1");
    cabling.adapter("core-a", "n50 HCA-1").describe("leaf3", "x\\\" # Nodes=[ \\").describe("leaf4", "no");
    cabling.describe("leaf5", "sw0000000000000000000000000001").describe("leaf6", &"long".repeat(16));
    let folder = Scratch::new();
    folder.write("dump", cabling.default_form());
    assert_slurm_accepts(&folder, "dump", false);
    assert_slurm_accepts(&folder, "dump --no-merge", false);
    assert_slurm_accepts(&folder, "dump --nodes n[01-50]", true);
}

#[test]
#[ignore = "needs the public data"]
fn slurmctld_accepts_the_output_for_every_public_fabric() {
    let real = ["dgx-ndr-rails", "edr-excerpt.p", "loopback-stderr", "plafrim.p", "sun-qdr", "x5"];
    let simulated = ["down", "ft2", "ft3", "names", "rail", "sharp", "storage", "unset"];
    let real = real.map(|name| format!("ibnetdiscover/{name}.txt"));
    let map = public_data("ibnetdiscover/x5.guid-map.txt");
    for dump in real.into_iter().chain(simulated.map(|name| format!("ibsim/{name}.default.txt"))) {
        let arguments = format!("{} --node-name-map {}", public_data(&dump).display(), map.display());
        assert_slurm_accepts(&Scratch::new(), &arguments, false);
    }
}

#[test]
fn from_a_simulated_fabric_through_ibnetdiscover_to_ordered_ranks() {
    let mut cabling = Cabling::default();
    for (first, rail) in itertools::iproduct!(1..=2, 0..2) {
        let leaf = format!("group{first}rail{rail}");
        cabling
            .hosts(&leaf, [first, first + 2], &format!("mlx5_{rail}"))
            .link(&leaf, "spine1", 2)
            .link(&leaf, "spine2", 2);
        cabling.adapter(&leaf, "Mellanox Technologies Aggregation Node");
    }
    let folder = Scratch::new();
    folder.write("net", cabling.ibsim_form());
    let simulated = |arguments: &[&str]| {
        let mut command = Command::new(repository("rig/ibsim"));
        command.arg("net");
        Outcome::of(command.args(arguments).current_dir(folder.path("")), b"").ok()
    };
    let conf = simulated(&[test_support::get_artifact("topo-order").to_str().unwrap(), "fabric"]);
    let cluster = Cluster::setup().rig("NODES", 4).etc("topology.conf", &conf).start();
    assert_eq!(links(&cluster.sh("scontrol show topology").ok()), links(&conf));
    assert_eq!(nodes_by_rank(&cluster.sh("srun -N4 --topo-order whereami").ok()), "n01 n03 n02 n04");

    for form in ["-p", "--grouping", "--full"] {
        let dump = simulated(&["/usr/sbin/ibnetdiscover", form]);
        assert_eq!(cluster.write("dump", &dump).sh("topo-order fabric dump").ok(), conf, "{form}");
    }
    assert_eq!(cluster.sh("topo-order fabric dump --check").ok(), "");
    folder.write("bin/sinfo", "#!/bin/sh\necho 'n[01-04]'").write("topology.conf", &conf);
    let path = test_support::get_artifact("").display().to_string();
    let script = format!("PATH=bin:{path}:$PATH\n{}", manual::script("docs/fabric.md", "InfiniBand"));
    simulated(&["bash", "-ec", &script]);
    assert!(folder.read("topology.conf") == conf && folder.read("fabric.svg").contains("group2rail0"));
    let changed = cluster.sh("sed s/n04/n05/ dump | topo-order fabric - --check");
    assert!(changed.status == 1 && changed.stdout.starts_with("missing: n04 "), "{changed:?}");
}
