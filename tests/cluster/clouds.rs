//! The clouds and Ethernet, from their tools' output to a real controller.

use test_support::vendors;

use std::process::Command;

use self::vendors::{aws_instances, aws_topology, dealt, instance_id};
use test_support::cluster::{Cluster, PLUGIN, release};
use test_support::{Outcome, Scratch, manual, nodes_by_rank, repository};

use crate::fabric::links;

/// The rig's own cabling.
const BY_LEAF: &str = "n01 n03 n02 n04";

#[test]
fn slurmctld_accepts_the_trees_and_blocks_of_every_source() {
    let folder = Scratch::new();
    let awkward = "n[01-02];Rack #1;7\nn03;é;7\nn[04-05];nn-000000000000000000001;7\nn06;;\nn07;7;\n";
    let sources = vendors::ALL.map(|(_, write)| write(&dealt(12, 6)));
    // Each kind of output comes from some source, and each source gives the plain one.
    let forms = [((23, 11), "conf", "--blocks"), ((25, 5), "yaml", ""), ((25, 5), "yaml", "--blocks")];
    let forms = forms
        .into_iter()
        .filter(|&(first, ..)| release() >= first)
        .map(|(_, format, blocks)| (format, blocks));
    for (index, source) in [awkward].into_iter().chain(sources.iter().map(String::as_str)).enumerate() {
        for (format, blocks) in [("conf", "")].into_iter().chain(forms.clone().filter(|_| index < 2)) {
            let from = "fabric --from source --nodes n[01-12]";
            let written =
                folder.write("source", source).run(&format!("{from} --format {format} {blocks}")).ok();
            let plugin = if blocks.is_empty() {
                "TopologyPlugin=topology/tree"
            } else {
                "TopologyPlugin=topology/block"
            };
            let setup = Cluster::setup().controller_only("n[01-12]").etc("extra.conf", plugin);
            let cluster = setup.etc(&format!("topology.{format}"), &written).start();
            assert_eq!(
                cluster.write("source", source).sh(&format!("topo-order {from} --check")).ok(),
                "",
                "{written}"
            );
            let shown = cluster.sh(&format!("topo-order fabric --from controller {blocks}")).ok();
            assert_eq!(links(&shown), links(&written));
        }
    }
}

#[test]
fn the_manuals_commands_write_the_topology_that_the_controller_has() {
    let (cluster, hosts) = (Cluster::setup().rig("NODES", 4).start(), dealt(4, 2));
    for tool in ["aws", "gcloud", "kubectl"] {
        cluster.write(&format!("bin/{tool}"), include_str!("../cli/stand-ins/saved"));
    }
    cluster.write("bin/pdsh", include_str!("../cli/stand-ins/pdsh"));
    for (file, text) in [
        ("saved/aws-describe-instance-topology", aws_topology(&hosts)),
        ("saved/aws-describe-instances", aws_instances(&hosts)),
        ("saved/gcloud-instances", vendors::google(&hosts)),
        ("saved/kubectl-nodes", vendors::kubernetes(&hosts)),
        ("saved/pdsh-lldpctl", vendors::lldp(&hosts)),
        ("saved/pdsh-cat", vendors::xnames(&hosts)),
        ("saved/pdsh-curl", vendors::oracle(&hosts)),
        ("racks.csv", vendors::table(&hosts)),
    ] {
        cluster.write(file, &text);
    }
    let clouds = ["AWS", "Google Cloud", "Kubernetes", "Oracle Cloud", "Ethernet with LLDP", "HPE Cray"];
    let others = ["Writing a topology", "Blocks", "Checking"].map(|heading| ("docs/fabric.md", heading));
    for (page, heading) in clouds.map(|heading| ("docs/clouds.md", heading)).into_iter().chain(others) {
        let script = manual::script(page, heading);
        cluster.sh(&format!("PATH=bin:$PATH\n{script}\ntopo-order fabric --from topology.conf --check")).ok();
    }
    let racks = cluster.sh(&format!(
        "export SLURM_JOB_NODELIST=n[01-04] SLURM_NODELIST=n[01-04]\n{}",
        manual::script("docs/racks.md", "Ordering hosts by rack")
    ));
    assert!(manual::blocks("docs/racks.md", "Ordering hosts by rack")[0].ends_with(&racks.ok()));
}

#[test]
fn the_manuals_own_topology_orders_a_site_that_has_none() {
    let cluster = Cluster::setup().rig("NODES", 4).rig("LEAVES", 1).start();
    let printed = cluster.sh(&manual::script("docs/topology.md", "Your own topology")).ok_in_silence();
    assert_eq!(nodes_by_rank(&printed.replace(':', "")), BY_LEAF);
}

#[test]
fn the_plugin_matches_aws_instances_to_slurms_nodes() {
    // The controller's own topology has one leaf, and the tags are no node's name.
    let setup = Cluster::setup().rig("NODES", 4).rig("LEAVES", 1);
    let described = aws_instances(&dealt(4, 2)).replace("\"n0", "\"tag").replace("10.0.0.", "10.77.0.");
    let nodes = "NodeName=n[01-04] NodeAddr=10.77.0.[1-4] CPUs=2\nPartitionName=all Nodes=ALL Default=YES";
    let cluster = setup
        .etc("plugstack.conf", &format!("required {PLUGIN} topology=/etc/slurm/aws.json"))
        .etc("aws.json", &(aws_topology(&dealt(4, 2)) + &described))
        .etc("nodes.conf", nodes)
        .start();
    let order = || nodes_by_rank(&cluster.sh("srun -N4 --topo-order whereami").ok_in_silence());
    assert_eq!(order(), BY_LEAF);
    if release() >= (23, 11) {
        let ids = [2, 3, 0, 1].map(instance_id).join(" ");
        cluster.write("ids.json", &aws_topology(&dealt(4, 2)));
        cluster
            .sh(&format!(
                "for id in {ids}; do scontrol update NodeName=n0$((++node)) InstanceId=$id; done
                cp ids.json /etc/slurm/aws.json"
            ))
            .ok();
        assert_eq!(order(), BY_LEAF);
    }
}

#[test]
fn from_real_lldp_daemons_to_ordered_ranks() {
    let folder = Scratch::new();
    let host = |host: usize| {
        let leaf = ["even", "odd"][host % 2];
        format!("n0{host} eth0 mgmt p{host}\nn0{host} eth1 {leaf}1 p{host}\nn0{host} eth2 {leaf}2 p{host}\n")
    };
    let uplinks = ["odd1", "odd2", "even1", "even2"].map(|leaf| format!("{leaf} up spine {leaf}\n"));
    folder.write("cables", (1..=4).map(host).chain(uplinks).collect::<String>());
    folder.write("gather", include_str!("../cli/stand-ins/gather-lldp"));
    Outcome::of(
        Command::new(repository("rig/lldp")).args(["cables", "./gather"]).current_dir(folder.path("")),
        b"",
    )
    .ok();

    let leaves = "SwitchName=even1 Nodes=n[02,04]\nSwitchName=odd1 Nodes=n[01,03]\n";
    for form in ["pdsh", "dshbak", "clush", "clush-b"] {
        let conf = folder.run(&format!("fabric -c --from {form}.txt")).ok_saying("several leaves: mgmt");
        assert_eq!(conf, format!("{leaves}SwitchName=top1 Switches=even1,odd1\n"), "{form}");
    }
    folder.run("fabric --from pdsh.txt --exclude-adapter eth0").ok_in_silence();
    folder.run("fabric --from json0.txt").fails_with("lldpctl -f json");
    let conf = folder.run("fabric -c --from with-switches.txt").ok();
    assert_eq!(conf, format!("{leaves}SwitchName=spine Switches=even1,odd1\n"));

    let cluster = Cluster::setup().rig("NODES", 4).etc("topology.conf", &conf).start();
    // From 26.11, a job's first node is on the topology's first leaf.
    let expected = if release() < (26, 11) { BY_LEAF } else { "n02 n04 n01 n03" };
    assert_eq!(nodes_by_rank(&cluster.sh("srun -N4 --topo-order whereami").ok()), expected);
    assert_eq!(
        cluster
            .write("pdsh.txt", &folder.read("pdsh.txt"))
            .sh("topo-order fabric --from pdsh.txt --check")
            .ok(),
        ""
    );
}
