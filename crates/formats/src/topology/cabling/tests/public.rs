//! Dumps of real fabrics, and of simulated ones.

use itertools::Itertools;
use test_support::public_data;
use topo_order_core::text;
use topo_order_core::topology::Topology;

use super::{layout, physical};
use crate::topology::cabling::{NameMap, Options, ibnetdiscover};

fn dump(path: &str) -> String {
    text::read(&public_data(path)).unwrap()
}

/// The hosts on each leaf, and then the children of each switch, level by level.
fn sizes(topology: &Topology) -> String {
    let levels = topology.switches().chunk_by(|one, other| one.level == other.level);
    levels
        .map(|level| level.iter().map(|switch| switch.nodes.len() + switch.children.len()).join(" "))
        .join(" / ")
}

#[test]
#[ignore = "needs the public data"]
fn real_fabrics() {
    for (file, expected) in [
        ("edr-excerpt.p.txt", "2 1"),
        ("loopback-stderr.txt", "2 3 / 2"),
        ("plafrim.p.txt", "26 6 17 18 16 15 27 / 4 / 4"),
        ("sun-qdr.txt", "1"),
    ] {
        assert_eq!(
            sizes(&layout(&dump(&format!("ibnetdiscover/{file}")), &Options::default()).topology),
            expected
        );
    }
    assert!(ibnetdiscover::parse(&dump("ibnetdiscover/dgx-ndr-bad.txt")).is_err());
}

#[test]
#[ignore = "needs the public data"]
fn dgx_rails_fold_into_eight_groups() {
    let topology = layout(&dump("ibnetdiscover/dgx-ndr-rails.txt"), &Options::default()).topology;
    let dgx = topology
        .switches()
        .iter()
        .map(|switch| switch.nodes.iter().filter(|host| host.contains("dgx")).count());
    assert_eq!(dgx.collect_vec(), [10, 11, 18, 17, 18, 15, 16, 14, 0]);
}

#[test]
#[ignore = "needs the public data"]
fn a_sites_own_map_gives_the_leaves_of_its_own_configuration() {
    let names = NameMap::read(&public_data("ibnetdiscover/x5.guid-map.txt")).unwrap();
    let topology = layout(&dump("ibnetdiscover/x5.txt"), &Options { names, ..Options::default() }).topology;
    assert_eq!(sizes(&topology), "4 6 24 24 9 19 / 6");
    let theirs = dump("topology-conf/x5.conf");
    assert!(topology.switches()[..6].iter().all(|leaf| theirs.contains(&format!("{}\n", leaf.nodes))));
}

#[test]
#[ignore = "needs the public data"]
fn simulated_fabrics_in_both_forms() {
    for (name, expected) in [
        ("down", "4 3 4 / 3"),
        ("ft2", "4 4 4 4 / 4"),
        ("ft3", "2 2 2 2 2 2 2 2 / 2 2 2 2 / 4"),
        ("names", "4 3 3 4 / 4"),
        ("rail", "4 4 / 2"),
        ("sharp", "4 4 4 4 / 4"),
        ("storage", "4 4 4 4 / 4"),
        ("unset", "2 4 3 4 / 4"),
    ] {
        let [default, ports, hosts] =
            ["default.txt", "p.txt", "hosts"].map(|form| dump(&format!("ibsim/{name}.{form}")));
        let topology = layout(&default, &Options::default()).topology;
        assert_eq!(sizes(&topology), expected, "{name}");
        let mut found = topology.switches().iter().flat_map(|switch| switch.nodes.iter());
        assert!(found.all(|host| hosts.split_whitespace().contains(&host)), "{name}");
        assert_eq!(topology, layout(&ports, &Options::default()).topology);
        assert_eq!(layout(&default, &physical()).topology, layout(&ports, &physical()).topology);
    }
}
