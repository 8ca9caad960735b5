//! Made-up clusters, written as each vendor's tool prints them.

#![allow(dead_code, reason = "each suite uses a part")]

use itertools::Itertools;
use serde_json::{Value, json};

/// A host, and the numbers of its spine and its leaf.
pub type Host = (String, [usize; 2]);
type Writer = fn(&[Host]) -> String;

pub const ALL: [(&str, Writer); 7] = [
    ("aws", |hosts| aws_topology(hosts) + &aws_instances(hosts)),
    ("google", google),
    ("kubernetes", kubernetes),
    ("oracle", oracle),
    ("lldp", lldp),
    ("xnames", xnames),
    ("table", table),
];

/// n01, n02, ... dealt to the leaves in turn. The leaves are dealt to two spines if there are more than two.
pub fn dealt(hosts: usize, leaves: usize) -> Vec<Host> {
    let spine = |leaf| if leaves > 2 { leaf % 2 } else { 0 };
    (0..hosts).map(|host| (format!("n{:02}", host + 1), [spine(host % leaves), host % leaves])).collect()
}

pub fn pretty(value: &Value) -> String {
    format!("{value:#}\n")
}

/// What `pdsh` makes of each host's text, with the hosts' lines mixed.
pub fn prefixed<'a>(answers: impl Iterator<Item = (&'a str, String)>) -> String {
    let lines = |(host, text): (&str, String)| {
        text.lines().map(|line| format!("{host}: {line}\n")).enumerate().collect_vec()
    };
    answers.flat_map(lines).sorted_by_key(|&(number, _)| number / 3).map(|(_, line)| line).collect()
}

pub fn instance_id(index: usize) -> String {
    format!("i-{:017x}", 0xabc000 + index)
}

/// In pages of three.
pub fn aws_topology(hosts: &[Host]) -> String {
    let instance = |(index, (_, [spine, leaf])): (usize, &Host)| {
        let path = ["nn-core".to_owned(), format!("nn-spine{spine}"), format!("nn-leaf{leaf}")];
        json!({"InstanceId": instance_id(index), "InstanceType": "p5.48xlarge", "NetworkNodes": path})
    };
    let instances = hosts.iter().enumerate().map(instance).collect_vec();
    let page = |(page, number): (&[Value], usize)| {
        pretty(&json!({"Instances": page, "NextToken": (3 * number < hosts.len()).then_some("more")}))
    };
    instances.chunks(3).zip(1..).map(page).collect()
}

pub fn aws_instances(hosts: &[Host]) -> String {
    let reservation = |(index, (name, _)): (usize, &Host)| {
        json!({"Instances": [{
            "InstanceId": instance_id(index),
            "PrivateDnsName": format!("ip-10-0-0-{}.ec2.internal", index + 1),
            "PrivateIpAddress": format!("10.0.0.{}", index + 1),
            "Tags": [{"Key": "team", "Value": "\"a\""}, {"Key": "Name", "Value": name}],
        }]})
    };
    pretty(&json!({"Reservations": hosts.iter().enumerate().map(reservation).collect_vec()}))
}

pub fn google(hosts: &[Host]) -> String {
    let instance = |(name, [spine, leaf]): &Host| {
        let place = json!({"cluster": "c", "block": format!("b{spine}"), "subblock": format!("s{leaf}"), "host": name});
        json!({"kind": "compute#instance", "metadata": {}, "name": name, "resourceStatus": {"physicalHostTopology": place}})
    };
    pretty(&hosts.iter().map(instance).collect())
}

pub fn node_list(nodes: impl IntoIterator<Item = (impl AsRef<str>, Value)>) -> String {
    let node = |name: &str, labels| json!({"kind": "Node", "metadata": {"labels": labels, "name": name}, "spec": {}});
    let items = nodes.into_iter().map(|(name, labels)| node(name.as_ref(), labels)).collect_vec();
    pretty(&json!({"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}}))
}

pub fn kubernetes(hosts: &[Host]) -> String {
    node_list(hosts.iter().map(|(name, [spine, leaf])| {
        let tiers = json!({
            "fabric.topograph.run/tier-0": format!("leaf{leaf}"),
            "fabric.topograph.run/tier-1": format!("spine{spine}"),
        });
        (name, tiers)
    }))
}

pub fn oracle(hosts: &[Host]) -> String {
    prefixed(hosts.iter().map(|(name, [spine, leaf])| {
        let rdma = json!({"customerNetworkBlock": format!("net{spine}"), "customerLocalBlock": format!("local{leaf}")});
        (name.as_str(), pretty(&json!({"rackId": "r", "rdmaTopologyData": rdma})))
    }))
}

/// One entry of lldpctl's `interface`.
pub fn neighbour(interface: &str, name: &str, id: &str, capability: &str, port_type: &str) -> Value {
    let chassis = json!({"id": {"type": "mac", "value": id}, "descr": "a \"switch\" {", "capability": {"type": capability, "enabled": true}});
    let chassis = if name.is_empty() { chassis } else { json!({name: chassis}) };
    json!({interface: {"via": "LLDP", "chassis": chassis, "port": {"auto-negotiation": {"current": port_type}}}})
}

pub fn lldpctl(neighbours: &[Value]) -> String {
    pretty(&match neighbours {
        [] => json!({"lldp": {}}),
        [only] => json!({"lldp": {"interface": only}}),
        _ => json!({"lldp": {"interface": neighbours}}),
    })
}

pub fn lldp(hosts: &[Host]) -> String {
    prefixed(hosts.iter().map(|(name, [_, leaf])| {
        let id = format!("02:00:00:00:00:{leaf:02x}");
        (name.as_str(), lldpctl(&[neighbour("eth0", &format!("leaf{leaf}"), &id, "Bridge", "unknown")]))
    }))
}

pub fn xnames(hosts: &[Host]) -> String {
    let line =
        |(slot, (name, [spine, leaf])): (usize, &Host)| format!("{name}: x100{spine}c{leaf}s{slot}b0n0\n");
    hosts.iter().enumerate().map(line).collect()
}

pub fn table(hosts: &[Host]) -> String {
    hosts.iter().map(|(name, [spine, leaf])| format!("{name},leaf{leaf},spine{spine}\n")).collect()
}
