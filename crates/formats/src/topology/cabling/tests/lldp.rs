//! From the hosts' LLDP neighbours to a topology.

use serde_json::Value;

use crate::topology::cabling::{Layout, Options, lldp};
use crate::topology::tests::outline;
use test_support::vendors::{lldpctl, neighbour, prefixed};

fn switch(interface: &str, name: &str) -> Value {
    neighbour(interface, name, name, "Bridge", "100GbaseCR4")
}

/// The outline and the notes, or the error. `extra` gives n1 to n4 neighbours besides their leaf.
fn read(extra: impl Fn(usize) -> Vec<Value>, others: &[(&str, Vec<Value>)]) -> (String, String) {
    let own = |(host, name)| (name, [vec![switch("ib0", ["a", "b"][host % 2])], extra(host)].concat());
    let all = ["n1", "n2", "n3", "n4"].into_iter().enumerate().map(own).chain(others.iter().cloned());
    let text = prefixed(all.map(|(name, neighbours)| (name, lldpctl(&neighbours))));
    let layout = Layout::new(&lldp::parse(&text).unwrap(), &Options::default()).unwrap();
    (outline(&layout.topology), layout.notes.join("\n"))
}

const TREE: &str = "top1(a(n[1,3]) b(n[2,4]))";

#[test]
fn leaves_get_a_top_and_hosts_without_a_neighbour_a_note() {
    assert_eq!(
        read(|_| vec![], &[("n5", vec![])]),
        (TREE.into(), "left out, since they see no switch: n5".into())
    );
}

#[test]
fn a_management_network_hides_no_leaf() {
    let (tree, notes) = read(|_| vec![switch("eno1", "mgmt")], &[]);
    assert!(tree == TREE && notes.ends_with("several leaves: mgmt"), "{tree} {notes}");
    let slow = |host| vec![neighbour("eno1", "m", ["1", "2"][host / 2], "Bridge", "1000BaseTFD - Four-pair")];
    assert_eq!(read(slow, &[]), (TREE.into(), "interfaces left out for their 1 Gb/s or less: eno1".into()));
}

#[test]
fn a_storage_pair_and_a_management_switch_hide_no_leaf_but_four_switches_are_rails() {
    let others =
        |count: usize| move |_| (0..count).map(|it| switch(&format!("eth{it}"), &format!("s{it}"))).collect();
    let (tree, notes) = read(others(3), &[]);
    assert!(tree == TREE && notes.ends_with("several leaves: s[0-2]"), "{tree} {notes}");
    let (tree, notes) = read(others(4), &[]);
    assert!(tree == "a(n[1-4])" && notes.contains("as rails: a,b;"), "{tree} {notes}");
}

#[test]
fn leaves_need_not_send_their_capabilities() {
    let untold = |interface, name| {
        let json = neighbour(interface, name, name, "Bridge", "unknown").to_string();
        serde_json::from_str(&json.replace("\"enabled\":true", "\"enabled\":false")).unwrap()
    };
    let hosts =
        [("n1", "a", "bmc1"), ("n2", "a", "bmc2"), ("n3", "b", "bmc3")].map(|(host, leaf, controller)| {
            let management = neighbour("eno1", "m", "m", "Bridge", "1000BaseTFD");
            (host, lldpctl(&[untold("eth0", leaf), management, untold("usb0", controller)]))
        });
    let layout =
        Layout::new(&lldp::parse(&prefixed(hosts.into_iter())).unwrap(), &Options::default()).unwrap();
    assert_eq!(outline(&layout.topology), "top1(a(n[1-2]) b(n3))");
    assert!(layout.notes[0].ends_with("or less: eno1") && layout.notes[1].ends_with("capabilities: usb0"));
}

#[test]
fn other_hosts_and_management_controllers_are_no_switches() {
    let controller = |host: usize| vec![neighbour("usb0", "bmc", &host.to_string(), "Station", "unknown")];
    assert_eq!(read(controller, &[]).0, TREE);
    let flooded =
        |host| vec![neighbour("eno1", ["n2", "n1"][host % 2], ["2", "1"][host % 2], "Station", "unknown")];
    assert_eq!(read(flooded, &[]).0, TREE);
}

#[test]
fn a_switch_is_known_by_its_id_and_not_by_its_name() {
    let on = |name, id| vec![neighbour("ib0", name, id, "Bridge", "unknown")];
    let others = [("n5", on("sonic", "x")), ("n6", on("sonic", "y")), ("n7", on("", "z"))];
    assert_eq!(read(|_| vec![], &others).0, "top1(a(n[1,3]) b(n[2,4]) sw3(n5) sw4(n6) sw5(n7))");
}

#[test]
fn switches_that_were_asked_too_give_the_upper_levels() {
    let host = |name| neighbour("p1", name, name, "Station", "unknown");
    let leaves =
        [("a", vec![host("n1"), switch("up", "spine")]), ("b", vec![host("n2"), switch("up", "spine")])];
    let (tree, notes) = read(|_| vec![], &leaves);
    assert!(tree == "spine(a(n[1,3]) b(n[2,4]))" && notes.ends_with(": a,b"), "{tree} {notes}");
    let only_switch = prefixed([("a", lldpctl(&[host("n1"), host("n2")]))].into_iter());
    assert!(lldp::parse(&only_switch).unwrap_err().to_string().contains("run lldpctl on the nodes"));
}
