mod clouds;
mod curves;
mod gathered;
mod sources;
mod tables;

use crate::topology::parse_topology;
use itertools::Itertools;
use test_support::vendors;
use topo_order_core::hostlist::{Hosts, fold};
use topo_order_core::topology::{Start, Topology, Tree};

/// A topology on one line, such as `top(a(n[1-2]) b(n3))`.
pub(crate) fn outline(topology: &Topology) -> String {
    fn branch(topology: &Topology, index: usize) -> String {
        let switch = &topology.switches()[index];
        let nodes = Some(switch.nodes.to_string()).filter(|nodes| !nodes.is_empty());
        let children = switch.children.iter().map(|&child| branch(topology, child));
        format!("{}({})", switch.name, nodes.into_iter().chain(children).join(" "))
    }
    let switches = topology.switches();
    let is_root = |index: &usize| !switches.iter().any(|switch| switch.children.contains(index));
    (0..switches.len()).filter(is_root).map(|root| branch(topology, root)).join(" ")
}

fn tree(source: &str, nodes: &str) -> (Tree, Hosts) {
    let hosts: Hosts = nodes.parse().unwrap();
    (Tree::new(&parse_topology(source).unwrap(), &hosts, Start::FirstNode), hosts)
}

/// The order in which a job's nodes are walked.
fn walk(source: &str, nodes: &str) -> String {
    let (tree, hosts) = tree(source, nodes);
    fold(tree.walk().iter().map(|&node| &hosts[node]))
}

#[track_caller]
fn assert_reads(source: &str, expected: &str) {
    assert_eq!(outline(&parse_topology(source).unwrap()), expected, "{source}");
}

fn notes(source: &str) -> String {
    parse_topology(source).unwrap().notes().join("\n")
}

#[track_caller]
fn assert_refused(source: &str, cause: &str) {
    let error = format!("{:#}", parse_topology(source).unwrap_err());
    assert!(error.contains(cause), "expected {cause:?} in {error:?}");
}
