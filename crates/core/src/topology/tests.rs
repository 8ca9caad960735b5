//! From any legal topology to a job's strict tree.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use test_support::seeded;

use super::{Builder, Catalog, Start, Topology, Tree, conf};
use crate::hostlist::{Hosts, fold};

const LEAVES: &str = "SwitchName=a Nodes=n[1,5]\nSwitchName=b Nodes=n[2,6]\nSwitchName=c Nodes=n[3,7]\nSwitchName=d Nodes=n[4,8]\n";

fn build_tree(source: &str, nodes: &str) -> (Tree, Hosts) {
    let hosts: Hosts = nodes.parse().unwrap();
    (Tree::new(&conf::parse(source, None).unwrap(), &hosts, Start::FirstNode), hosts)
}

/// The order in which a job's nodes are walked.
fn walk(source: &str, nodes: &str) -> String {
    let (tree, hosts) = build_tree(source, nodes);
    fold(tree.walk().iter().map(|&node| &hosts[node]))
}

#[track_caller]
fn assert_refused(source: &str, cause: &str) {
    let error = format!("{:#}", conf::parse(source, None).unwrap_err());
    assert!(error.contains(cause), "expected {cause:?} in {error:?}");
}

fn chain(levels: usize) -> String {
    let above = (1..levels).map(|level| format!("SwitchName=s{level} Switches=s{}\n", level - 1));
    format!("SwitchName=s0 Nodes=n[1,3]\n{}", above.collect::<String>())
}

#[test]
fn depth_is_free_up_to_the_limit() {
    assert_eq!(
        walk(&format!("{}SwitchName=top Switches=s39,x\nSwitchName=x Nodes=n2", chain(40)), "n[1-3]"),
        "n[1,3,2]"
    );
    assert_refused(&chain(10_000), "more than 64 levels");
}

#[test]
fn a_cycle_is_named() {
    assert_refused(
        "SwitchName=a Switches=b\nSwitchName=b Switches=c\nSwitchName=c Switches=a",
        "cycle: a > b > c > a",
    );
    assert_refused("SwitchName=a Switches=a", "cycle: a > a");
}

#[test]
fn parallel_spines_count_as_one_in_whatever_order_they_are_listed() {
    let spines = "SwitchName=p1 Switches=a,c\nSwitchName=p2 Switches=a,c\nSwitchName=q2 Switches=b,d\n\
                  SwitchName=q1 Switches=b,d\nSwitchName=core1 Switches=p1,q1\nSwitchName=core2 Switches=p2,q2";
    let source = format!("{LEAVES}{spines}");
    assert_eq!(walk(&source, "n[1-8]"), "n[1,5,3,7,2,6,4,8]");
    assert_eq!(build_tree(&source, "n[1-8]").0.path(0, 1).count(), 6);
}

#[test]
fn several_roots_and_nodes_on_no_switch_are_kept() {
    let source = format!("{LEAVES}SwitchName=p Switches=a,c\nSwitchName=q Switches=b,d");
    assert_eq!(walk(&source, "n1,x,n[2-8]"), "n[1,5,3,7,2,6,4,8],x");
    assert_eq!(walk(&source, "x,n[1-3]"), "x,n[1,3,2]");
    assert_eq!(build_tree(&source, "x,n1").0.switch_of(0), None);
}

#[test]
fn rails_keep_their_hosts_together_when_each_lacks_one() {
    let source = "SwitchName=a0 Nodes=n[1,3,5]\nSwitchName=a1 Nodes=n[3,5,7]\nSwitchName=b Nodes=n[2,4,6,8]";
    assert_eq!(walk(source, "n[1-8]"), "n[1,3,5,7,2,4,6,8]");
}

#[test]
fn a_leaf_of_all_nodes_does_not_hide_the_real_ones() {
    assert_eq!(walk(&format!("SwitchName=ethernet Nodes=n[1-8]\n{LEAVES}"), "n[1-8]"), "n[1,5,2,6,3,7,4,8]");
    let uneven = "SwitchName=all Nodes=n[1-8]\nSwitchName=a Nodes=n[1,3,5,7,8]\nSwitchName=b Nodes=n[2,4,6]";
    assert_eq!(walk(uneven, "n[1-8]"), "n[1,3,5,7-8,2,4,6]");
}

#[test]
fn a_domain_on_one_side_only_does_not_matter() {
    assert_eq!(walk(LEAVES, "n1.hpc,n2.hpc,n5.hpc"), "n1.hpc,n5.hpc,n2.hpc");
    assert_eq!(walk("SwitchName=a Nodes=n1.hpc,n3.hpc\nSwitchName=b Nodes=n2.hpc", "n[1-3]"), "n[1,3,2]");
    assert_eq!(build_tree("SwitchName=a Nodes=rack1.n1", "rack1.n2").0.switch_of(0), None);
}

#[test]
fn a_catalog_survives_serialization() {
    let ring = conf::parse("RingName=r Nodes=n[1,3,2]", None).unwrap();
    let catalog = Catalog::new(vec![("ring".into(), ring), ("flat".into(), Topology::flat())]);
    let bytes = postcard::to_vec(&catalog).unwrap();
    assert_eq!(postcard::from_bytes::<Catalog>(&bytes).unwrap(), catalog);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_graph_walks_every_node_once_from_the_first(
        switches in vec((vec(0..14usize, 0..6), vec(any::<prop::sample::Index>(), 0..3)), 1..12),
        job in Just((0..12usize).collect_vec()).prop_shuffle(),
    ) {
        let mut builder = Builder::default();
        for (index, (nodes, children)) in switches.iter().enumerate() {
            let children = children.iter().filter(|_| index > 0).map(|child| format!("s{}", child.index(index)));
            builder.add(&format!("s{index}"), nodes.iter().map(|node| format!("n{node}")).collect(), children.collect()).unwrap();
        }
        let hosts: Hosts = job.iter().map(|node| format!("n{node}")).collect();
        let tree = Tree::new(&builder.finish().unwrap(), &hosts, Start::FirstNode);
        prop_assert_eq!(tree.walk()[0], 0);
        prop_assert_eq!(tree.walk().iter().copied().sorted().collect_vec(), (0..12).collect_vec());
        for (index, node) in job.iter().enumerate() {
            prop_assert_eq!(tree.switch_of(index).is_some(), switches.iter().any(|(nodes, _)| nodes.contains(node)));
        }
    }
}
