use topo_order_core::hostlist::Hosts;
use topo_order_core::topology::{Start, Topology, Tree};

/// Whatever was accepted must give a walk that has each node once.
pub fn check(topology: &Topology) {
    let listed = topology.nodes();
    let names: std::collections::BTreeSet<_> = listed.take(200).chain(["stray"]).collect();
    let hosts: Hosts = names.into_iter().collect();
    let mut walk = Tree::new(topology, &hosts, Start::FirstNode).walk().to_vec();
    assert_eq!(walk[0], 0);
    walk.sort_unstable();
    assert!(walk.into_iter().eq(0..hosts.len()));
}
