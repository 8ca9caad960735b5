//! Judging past jobs as the planner would.

use itertools::Itertools;
use proptest::prelude::*;
use test_support::seeded;
use topo_order_core::hostlist::{self, Hosts};
use topo_order_core::placement::{self, Request};
use topo_order_core::topology::{Start, Topology, Tree};
use topo_order_formats::accounting::{Entry, PastJob};
use topo_order_formats::load_pattern;
use topo_order_formats::topology::parse_topology;

use crate::audit::{Findings, Network, Replay};

fn audit(topology: &Topology, hosts: &Hosts) -> Findings {
    let network = Network::new(topology.clone());
    let network_of = |_: &str| &network;
    let mut replay = Replay::new(&network_of, 1);
    let nodelist = &hosts.to_string();
    replay.add(Entry::Job(PastJob { id: "1", nodelist, seconds: Some(3600), ..PastJob::default() })).unwrap();
    replay.finish()
}

/// Nodes n0 to n23 on some of six leaves, below some of four spines and two cores.
fn fabric(homes: &[usize], twin_spines: bool, has_dead_uplink: bool, has_top: bool) -> String {
    let mut lines = Vec::new();
    for leaf in 0..6 {
        let is_on = |node: &usize| homes[*node] == leaf;
        let nodes = (0..24)
            .filter(is_on)
            .map(|node| format!("n{node}"))
            .chain([format!("spare{leaf}")])
            .collect_vec();
        lines.push(format!(
            "SwitchName=leaf{leaf} Nodes={}",
            hostlist::fold(nodes.iter().map(String::as_str))
        ));
    }
    for spine in 0..if twin_spines { 4 } else { 2 } {
        // The last leaf is below no spine.
        let pod = if spine % 2 == 0 { 0..3 } else { 3..5 };
        let leaves =
            pod.filter(|&leaf| spine < 2 || leaf != 1 || !has_dead_uplink).map(|leaf| format!("leaf{leaf}"));
        lines.push(format!(
            "SwitchName=spine{spine} Switches={}",
            leaves.chain((spine == 3).then(|| "leaf4".into())).join(",")
        ));
    }
    lines.extend(has_top.then(|| "SwitchName=core Switches=spine[0-1],leaf5".to_owned()));
    lines.join("\n")
}

fn agrees_with_the_planner(topology: &str, nodes: &[usize], tasks: u32) -> Result<(), TestCaseError> {
    let topology = parse_topology(topology).unwrap();
    let hosts: Hosts = nodes.iter().map(|node| format!("n{node}")).collect();
    let tree = Tree::new(&topology, &hosts, Start::FirstNode);
    let request = Request::in_blocks(hosts.clone(), &vec![tasks; hosts.len()]).unwrap();
    let plan = placement::place_ranks(&request, &tree, &load_pattern("ring").unwrap()).unwrap();
    let findings = audit(&topology, &hosts);
    let moved = plan.nodelist() != hosts.to_string();
    let scores = findings.gainers.first().map(|job| (job.verdict.original, job.verdict.ordered));
    prop_assert_eq!(scores, moved.then_some((plan.score().before, plan.score().after)));
    let leaves = plan.nodes().iter().map(|node| &node.switch).unique().count();
    prop_assert_eq!(findings.total.leaves().round(), leaves as f64);
    prop_assert!(findings.total.fewest_leaves() <= findings.total.leaves());
    Ok(())
}

fn some_nodes() -> impl Strategy<Value = Vec<usize>> {
    let sorted = || prop::sample::subsequence((0..24).collect_vec(), 1..24);
    prop_oneof![sorted(), sorted().prop_shuffle()]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn the_verdict_on_a_tree_is_the_planners(
        homes in prop::collection::vec(0..6usize, 24), twin_spines: bool, has_top: bool, is_in_order: bool,
        has_dead_uplink: bool,
        nodes in some_nodes(), tasks in 1..4u32,
    ) {
        let homes = if is_in_order { homes.into_iter().sorted().collect() } else { homes };
        agrees_with_the_planner(&fabric(&homes, twin_spines, has_dead_uplink, has_top), &nodes, tasks)?;
    }

    #[test]
    fn the_verdict_on_blocks_rings_and_domains_is_the_planners(nodes in some_nodes(), kind in 0..3usize) {
        let topologies = [
            "BlockName=a Nodes=n[0-2,12-14]\nBlockName=b Nodes=n[3-5,15-17]\nBlockName=c Nodes=n[6-8,18-20]\n\
             BlockName=d Nodes=n[9-11,21-23]\nBlockSizes=6,12",
            "RingName=a Nodes=n[0,5,1,7,2,9,3,11,4,6,8,10]\nRingName=b Nodes=n[12-23]",
            "SwitchName=a Nodes=n[0-5,20-23].x.org\nSwitchName=b Nodes=n[6-19].x.org",
        ];
        agrees_with_the_planner(topologies[kind], &nodes, 2)?;
    }
}
