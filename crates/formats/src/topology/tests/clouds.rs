//! The clouds' JSON.

use crate::topology::parse_topology;
use serde_json::{Value, json};
use topo_order_core::topology::SlurmNode;

use super::vendors::{self, aws_instances, aws_topology, dealt, instance_id, node_list, pretty};
use super::{assert_reads, assert_refused, notes, outline, walk};

const AWS: &str = "nn-core(nn-spine0(nn-leaf0(n[01,03]) nn-leaf1(n[02,04])))";

fn aws() -> String {
    aws_topology(&dealt(4, 2)) + &aws_instances(&dealt(4, 2))
}

#[test]
fn every_source_gives_the_same_order_however_it_was_saved() {
    for (kind, write) in vendors::ALL {
        let clean = write(&dealt(8, 4));
        // The nodes' neighbours do not show the spines.
        let expected =
            if kind == "lldp" { "n[01,05,02,06,03,07,04,08]" } else { "n[01,05,03,07,02,06,04,08]" };
        let prompt = format!("[root@head ~]# list\nWARNING: an old version\n\n{clean}\n[root@head ~]#\n");
        for text in [clean.replace('\n', "\r\n"), prompt, clean.repeat(2), clean] {
            assert_eq!(walk(&text, "n[01-08]"), expected, "{kind}:\n{text}");
        }
    }
}

#[test]
fn json_that_is_cut_short_is_refused() {
    for (_, write) in &vendors::ALL[..5] {
        let text = write(&dealt(4, 2));
        assert_refused(&text[..text.rfind('}').unwrap()], "truncated");
    }
    assert_refused(&aws().replacen("{\n", "", 1), "line 1: \"\\\"Instances\\\": [\" is outside");
    assert_refused("a title\n{\"Instances\": [\n{\"InstanceId\": 7}]}", "line 3: bad JSON: invalid type");
    assert_refused("{\"Volumes\": []}", "expected JSON from aws ec2");
}

#[test]
fn aws_needs_every_page() {
    assert_reads(&aws(), AWS);
    let pages = aws_topology(&dealt(4, 2));
    let (first, last) = pages.split_at(pages.find("\n}\n").unwrap() + 3);
    assert_reads(&format!("{}{last}{first}", aws_instances(&dealt(4, 2))), AWS);
    assert_refused(first, "the last page of describe-instance-topology is missing");
    assert_refused(&aws_instances(&dealt(4, 2)), "add the output of aws ec2 describe-instance-topology");
    assert_refused("{\"Instances\": []}", "the source lists no hosts");
}

#[test]
fn an_aws_instance_answers_to_its_tag_its_dns_name_its_address_and_its_id() {
    let job = format!("n01,ip-10-0-0-2.ec2.internal,10.0.0.3,{}", instance_id(3));
    assert!(walk(&aws(), &job).starts_with("n01,10.0.0.3,ip-10-0-0-2."));
    let same_tags = aws().replace("\"n02\"", "\"n01\"");
    assert_reads(&same_tags, "nn-core(nn-spine0(nn-leaf0(ip-10-0-0-[1,3]) nn-leaf1(ip-10-0-0-[2,4])))");
}

#[test]
fn slurm_names_the_instances_by_their_ids_or_addresses() {
    let node = |name: &str, instance: Option<usize>, address: &str| SlurmNode {
        name: name.into(),
        instance_id: instance.map(instance_id),
        addresses: vec![address.into()],
    };
    let mut topology = parse_topology(&aws()).unwrap();
    topology.name_instances(&[node("other", Some(9), "10.0.0.1")]);
    assert_eq!(outline(&topology), AWS);
    topology.name_instances(&[
        node("a", Some(2), "10.0.0.2"),
        node("b", None, "10.0.0.2"),
        node("c", None, "ip-10-0-0-1"),
    ]);
    assert_eq!(outline(&topology), "nn-core(nn-spine0(nn-leaf0(a,c) nn-leaf1(b)))");
    assert_eq!(topology.notes(), ["left out as instances that are no Slurm nodes: n04"]);
}

#[test]
fn aws_has_three_or_four_layers_or_none_and_ultraservers_below_them() {
    let instance = |id, nodes: Value, block: Option<&str>| json!({"InstanceId": id, "NetworkNodes": nodes, "CapacityBlockId": block});
    let text = pretty(&json!([
        instance("i1", json!(["t", "s", "l"]), Some("cb1")),
        instance("i2", json!(["t", "s", "l"]), Some("cb2")),
        instance("i3", json!(["t", "s", "m", "x"]), None),
        instance("i4", json!([]), Some("cb1")),
        instance("i5", Value::Null, None),
    ]));
    assert_reads(&text, "t(s(l(cb1(i1) cb2(i2)) m(x(i3))))");
    assert_eq!(notes(&text), "left out for lack of NetworkNodes: i[4-5]");
    assert_reads(&text.replace("cb2", "cb1"), "t(s(l(i[1-2]) m(x(i3))))");
    assert_refused(&text.replace("i3", "i1"), "i1 is listed below two different switches");
    assert_refused(&text.replace("i3", "i3 Nodes=x"), "is not a host's name");
}

#[test]
fn google_in_its_new_and_its_old_form() {
    let place = |block| json!({"physicalHostTopology": {"cluster": "c", "block": block, "subblock": "1"}});
    let text = pretty(&json!([
        {"name": "n1", "resourceStatus": place("a")},
        {"name": "n2", "resourceStatus": place("b")},
        {"name": "n3", "resourceStatus": {"physicalHost": "/c/r/host3", "physicalHostTopology": {}}},
        {"name": "n4", "resourceStatus": {"physicalHost": "c/r/host4"}},
        {"name": "n5", "resourceStatus": {"physicalHost": ""}},
        {"name": "n6"},
    ]));
    assert_reads(&text, "c(a(a/1(n1)) b(b/1(n2)) r(n[3-4]))");
    assert_eq!(notes(&text), "left out for lack of a physicalHostTopology: n[5-6]");
    assert_refused(
        r#"[{"kind": "compute#instance", "name": "n1"}]"#,
        "none of the 1 hosts has a physicalHostTopology",
    );
}

#[test]
fn kubernetes_labels_of_each_vendor() {
    for [upper, lower] in [
        ["topology.k8s.aws/network-node-layer-2", "topology.k8s.aws/network-node-layer-10"],
        ["cloud.google.com/gce-topology-block", "cloud.google.com/gce-topology-subblock"],
        ["fabric.topograph.run/tier-10", "fabric.topograph.run/tier-2"],
        ["network.topology.nvidia.com/spine", "network.topology.nvidia.com/block"],
        ["oci.oraclecloud.com/rdma.network_block_id", "oci.oraclecloud.com/rdma.local_block_id"],
    ] {
        let labels = |leaf| json!({upper: "s", lower: leaf, "cloud.google.com/gce-topology-host": "h"});
        let text =
            node_list([("n1", labels("a")), ("n2", labels("b")), ("n3", labels("a")), ("cpu", json!({}))]);
        assert_reads(&text, "s(a(n[1,3]) b(n2))");
        assert_eq!(notes(&text), "left out for lack of a topology label: cpu");
        assert_refused(&text.replace("\"Node\"", "\"Pod\""), "but found a Pod");
    }
}

#[test]
fn the_labels_that_most_nodes_have_hold() {
    let (aws, tier) = ("topology.k8s.aws/network-node-layer-1", "fabric.topograph.run/tier-0");
    assert_reads(&node_list([("n1", json!({aws: "a", tier: "x"})), ("n2", json!({aws: "a"}))]), "a(n[1-2])");
}

#[test]
fn an_nvlink_clique_is_the_lowest_level_even_across_leaves() {
    let node = |name, leaf: &str, clique: &str| {
        (
            name,
            json!({"fabric.topograph.run/tier-1": "s", "fabric.topograph.run/tier-0": leaf, "nvidia.com/gpu.clique": clique}),
        )
    };
    let nodes = [
        node("n1", "a", "u.1"),
        node("n2", "a", "u.2"),
        node("n3", "a", "v.1"),
        node("n4", "b", "v.1"),
        node("n5", "b", ""),
    ];
    assert_reads(&node_list(nodes), "s(a(u.1(n1) u.2(n2)) b(n5) v.1(n[3-4]))");
    let only_clique = ("n2", json!({"nvidia.com/gpu.clique": "u.1"}));
    assert_reads(&node_list([node("n1", "a", "u.1"), only_clique]), "s(a(u.1(n[1-2])))");
}

#[test]
fn google_rest_responses_and_both_spellings_of_subblock() {
    let create_instance = |name, key: &str, subblock| json!({"name": name, "resourceStatus": {"physicalHostTopology": {"block": "b", key: subblock}}});
    let (first, second) = (create_instance("n1", "subBlock", "s0"), create_instance("n2", "subblock", "s1"));
    let first_page = pretty(&json!({"items": [first], "nextPageToken": "x"}));
    for text in [
        pretty(&json!([first, second])),
        first_page.clone() + &pretty(&json!({"items": [second]})),
        pretty(&json!({"items": [first, second], "nextPageToken": "x"}))
            + r#"{"kind": "compute#instanceList"}"#,
        pretty(&json!({"items": {"zones/a": {"instances": [first, second]}, "zones/b": {"warning": {}}}})),
    ] {
        assert_reads(&text, "b(s0(n1) s1(n2))");
    }
    assert_refused(&first_page, "the last page of the instances is missing");
}

#[test]
fn cliques_hang_below_nebius_tiers_and_unknown_tiers_are_reported() {
    let create_labels = |leaf: &str, clique: &str| json!({"topology.nebius.com/tier-2": "s", "topology.nebius.com/tier-1": leaf, "nvidia.com/gpu.clique": clique});
    let text = node_list([("n1", create_labels("a", "u.1")), ("n2", create_labels("b", "v.1"))]);
    assert_reads(&text, "s(a(u.1(n1)) b(v.1(n2)))");
    assert_reads(
        &text.replace("nvidia.com/gpu.clique", "topology.nebius.com/tier-0"),
        "s(a(u.1(n1)) b(v.1(n2)))",
    );
    assert!(
        notes(&text.replace("nebius", "example")).starts_with("no node has a known label for its switches")
    );
}
