//! From cabling to levels and groups.

use itertools::{Itertools, iproduct};
use proptest::collection::vec;
use proptest::prelude::*;
use test_support::seeded;

use super::{Cabling, layout, only, physical, tree, tree_with};
use crate::topology::cabling::{Keep, Options};

const TWO_LEVELS: &str = "spine1(leaf1(n[01-04]) leaf2(n[05-08]) leaf3(n[09-12]))";
const THREE_LEVELS: &str =
    "core-a(pod1a(leaf1(n[01-04]) leaf2(n[05-08])) pod2a(leaf3(n[09-12]) leaf4(n[13-16])))";
const RAILS: &str = "spine1(a0(n[01-04]) b0(n[05-08]))";

/// Two groups of four hosts on four rails, but for the adapters that are down.
fn rails(is_down: impl Fn(usize, usize) -> bool) -> Cabling {
    let mut cabling = Cabling::default();
    for ((group, hosts), rail) in [("a", 1..5), ("b", 5..9)].into_iter().cartesian_product(0..4) {
        let leaf = format!("{group}{rail}");
        cabling.hosts(&leaf, hosts.filter(|&host| !is_down(host, rail)), &format!("mlx5_{rail}"));
        cabling.link(&leaf, "spine1", 2).link(&leaf, "spine2", 2);
    }
    cabling
}

#[test]
fn fat_trees_become_strict_trees() {
    assert_eq!(tree(&Cabling::two_levels(3, 4, 2)), TWO_LEVELS);
    assert_eq!(tree(&Cabling::three_levels(2)), THREE_LEVELS);
}

#[test]
fn links_within_a_level_and_loops_change_nothing() {
    let mut cabling = Cabling::three_levels(2);
    cabling.link("leaf1", "leaf3", 1).link("pod1a", "pod1b", 2).link("pod1a", "pod2b", 1);
    cabling.link("core-a", "core-b", 4).link("leaf2", "leaf2", 2).link("core-a", "core-a", 1);
    assert_eq!(tree(&cabling), THREE_LEVELS);
}

#[test]
fn a_leaf_with_all_hosts_down_is_no_level() {
    let mut cabling = Cabling::three_levels(2);
    cabling.link("a-dark", "pod1a", 8).link("a-dark", "pod1b", 8).link("a-chained", "leaf4", 9);
    assert_eq!(tree(&cabling), THREE_LEVELS);
    assert_eq!(tree_with(&cabling, &physical()), tree_with(&Cabling::three_levels(2), &physical()));
}

#[test]
fn a_leaf_with_one_host_left_is_still_a_leaf() {
    let mut cabling = Cabling::two_levels(2, 4, 2);
    cabling.hosts("leaf3", [9], "mlx5_0").link("leaf3", "spine1", 2).link("leaf3", "spine2", 2);
    cabling
        .adapter("spine1", "oss1 mlx5_0")
        .adapter("spine2", "oss2 mlx5_0")
        .adapter("spine2", "oss3 mlx5_0");
    assert_eq!(tree(&cabling), "spine1(leaf1(n[01-04]) leaf2(n[05-08]) leaf3(n09))");
}

#[test]
fn spines_that_each_miss_a_leaf_still_merge() {
    let mut cabling = Cabling::two_levels(3, 4, 0);
    cabling
        .link("leaf1", "spine1", 2)
        .link("leaf2", "spine1", 2)
        .link("leaf2", "spine2", 2)
        .link("leaf3", "spine2", 2);
    cabling.link("leaf1", "spine3", 2).link("leaf2", "spine3", 2).link("leaf3", "spine3", 2);
    assert_eq!(tree(&cabling), TWO_LEVELS);
}

#[test]
fn a_host_on_a_spine_or_a_core_makes_no_leaf() {
    for switch in ["pod1a", "pod2b", "core-a"] {
        let (tree, notes) =
            tree_with(Cabling::three_levels(2).adapter(switch, "ufm HCA-1"), &Options::default());
        assert_eq!(tree, THREE_LEVELS, "{switch}");
        assert!(notes.ends_with("to keep them): ufm"), "{notes}");
    }
    assert_eq!(tree(Cabling::two_levels(3, 4, 1).adapter("spine1", "oss HCA-1")), TWO_LEVELS);
}

#[test]
fn a_host_on_a_spine_is_kept_when_it_is_asked_for() {
    let mut cabling = Cabling::two_levels(2, 4, 2);
    cabling.adapter("spine2", "oss HCA-1");
    let expected = "spine1(leaf1(n[01-04]) leaf2(n[05-08]) spine2-hosts(oss))";
    assert_eq!(tree_with(&cabling, &only("n[01-08],oss")).0, expected);
    assert_eq!(tree_with(&cabling, &Options { keep: Keep::All, ..Options::default() }).0, expected);
}

#[test]
fn a_compute_node_on_a_spine_is_kept() {
    let mut cabling = Cabling::two_levels(2, 4, 1);
    assert_eq!(
        tree(cabling.hosts("spine1", [9], "HCA-1")),
        "spine1(leaf1(n[01-04]) leaf2(n[05-08]) spine1-hosts(n09))"
    );
}

#[test]
fn the_chips_of_a_director_make_only_their_own_levels() {
    let mut cabling = Cabling::default();
    cabling.hosts("L1", 1..=4, "HCA-1").hosts("L2", 5..=8, "HCA-1");
    for (line, spine) in ["L1", "L2", "L3", "L4"].into_iter().cartesian_product(["S1", "S2"]) {
        cabling.link(line, spine, 2);
    }
    for chip in ["L1", "L2", "L3", "L4", "S1", "S2"] {
        cabling.describe(chip, &format!("MF0;big:MCS8500/{chip}/U1"));
    }
    assert_eq!(tree(&cabling), "big-S1-U1(big-L1-U1(n[01-04]) big-L2-U1(n[05-08]))");
}

#[test]
fn a_thin_leaf_across_a_directors_line_chips_keeps_its_hosts() {
    let mut cabling = Cabling::default();
    for line in 1..=4 {
        cabling.hosts(&format!("edge{line}"), 4 * line - 3..=4 * line, "HCA-1");
        cabling.link(&format!("edge{line}"), &format!("line{line}"), 4).link(
            &format!("line{line}"),
            "chip",
            4,
        );
    }
    cabling.hosts("edge5", [17], "HCA-1").link("edge5", "line1", 2).link("edge5", "line2", 2);
    assert!(tree(&cabling).starts_with("chip(line1(edge1(n[01-04]) edge5(n17)) line2(edge2(n[05-08])) "));
}

#[test]
fn a_mesh_gets_one_top_and_loses_no_host() {
    let mut cabling = Cabling::two_levels(3, 4, 0);
    cabling.hosts("leaf4", [13], "mlx5_0");
    for [one, other] in ["leaf1", "leaf2", "leaf3", "leaf4"].into_iter().array_combinations() {
        cabling.link(one, other, 2);
    }
    assert_eq!(tree(&cabling), "ibtop1(leaf1(n[01-04]) leaf2(n[05-08]) leaf3(n[09-12]) leaf4(n13))");
}

#[test]
fn islands_stay_apart() {
    let mut cabling = Cabling::two_levels(3, 4, 2);
    cabling.hosts("x", [21, 22], "HCA-1").hosts("y", [23], "HCA-1").link("x", "y", 1).hosts(
        "z",
        [31],
        "HCA-1",
    );
    assert_eq!(tree(&cabling), format!("z(n31) ibtop1(x(n[21-22]) y(n23)) {TWO_LEVELS}"));
}

#[test]
fn rails_fold_also_when_some_are_down() {
    assert_eq!(tree(&rails(|_, _| false)), RAILS);
    assert_eq!(tree(&rails(|host, rail| host % 4 == rail)), RAILS);
    assert_eq!(tree(&rails(|host, rail| rail == 2 || rail == 0 && host % 4 != 1)), RAILS);
}

#[test]
fn a_stray_cable_joins_no_groups() {
    let mut cabling = rails(|host, rail| (host, rail) == (1, 3));
    let (tree, notes) = tree_with(cabling.hosts("b3", [1], "mlx5_3"), &Options::default());
    assert_eq!(tree, RAILS);
    assert!(notes.contains("stray cable") && notes.ends_with(": n01"), "{notes}");
}

#[test]
fn a_storage_fabric_is_outvoted_or_excluded() {
    let mut cabling = Cabling::two_levels(3, 4, 2);
    assert_eq!(tree(cabling.clone().hosts("store", 1..=12, "mlx5_9")), TWO_LEVELS);
    for adapter in ["mlx5_8", "mlx5_9"] {
        cabling.hosts(&format!("odd-{adapter}"), (1..=12).step_by(2), adapter);
        cabling.hosts(&format!("even-{adapter}"), (2..=12).step_by(2), adapter);
    }
    assert_eq!(tree(&cabling), TWO_LEVELS);
    for side in ["odd", "even"] {
        cabling.link(&format!("{side}-mlx5_8"), "store", 2).link(&format!("{side}-mlx5_9"), "store", 2);
    }
    assert_ne!(tree(&cabling), TWO_LEVELS);
    let options = Options { exclude: "mlx5_[8-9]".parse().unwrap(), ..Options::default() };
    assert_eq!(tree_with(&cabling, &options), (TWO_LEVELS.to_owned(), String::new()));
}

#[test]
fn a_storage_switch_with_every_host_hides_no_leaf() {
    let sizes = [[5, 3], [7, 1], [1, 1], [30, 2], [4, 4]];
    for ([first, second], cables, rails, storage) in iproduct!(sizes, 1..=4, 1..=2, 0..5) {
        let (mut cabling, all) = (Cabling::default(), first + second);
        for rail in 0..rails {
            for (leaf, hosts) in [("a", 1..=first), ("b", first + 1..=all)] {
                let leaf = format!("{leaf}{rail}");
                cabling.hosts(&leaf, hosts, &format!("mlx5_{rail}")).link(&leaf, "spine", 2);
            }
        }
        let expected = tree(&cabling);
        (0..cables).for_each(|cable| _ = cabling.hosts("store", 1..=all, &format!("mlx5_{}", 4 + cable)));
        match storage {
            1 => _ = cabling.link("store", "spine", 4),
            2 => _ = cabling.hosts("store2", 1..=all, "mlx5_9").link("store", "store2", 2),
            3 => _ = cabling.adapter("store", "oss1 mlx5_0").adapter("store", "oss2 mlx5_0"),
            4 => _ = cabling.link("store", "a0", 1),
            _ => {}
        }
        let (tree, notes) = tree_with(&cabling, &only(&format!("n[01-{all:02}]")));
        assert_eq!(tree, expected, "{cables} cables, {rails} rails, storage {storage}");
        assert!(notes.contains("second network") && notes.contains(": store"), "{notes}");
    }
}

#[test]
fn a_storage_switch_may_lack_hosts_or_hang_on_a_core() {
    for hosts in [1..=16, 2..=16, 1..=8, 1..=5, 3..=13] {
        let mut cabling = Cabling::three_levels(2);
        cabling.hosts("store", hosts.clone(), "mlx5_8").hosts("store", hosts.clone(), "mlx5_9");
        let leaves = tree(&cabling);
        assert!(
            ["n[01-04]", "n[05-08]", "n[09-12]", "n[13-16]"].iter().all(|leaf| leaves.contains(leaf)),
            "{leaves}"
        );
    }
    assert_eq!(
        tree(Cabling::three_levels(2).hosts("store", 1..=16, "mlx5_9").link("store", "core-a", 8)),
        THREE_LEVELS
    );
}

#[test]
fn switches_without_uplinks_hide_no_leaf_that_has_them() {
    for (width, switches, are_linked) in iproduct!([2, 3, 6, 7, 12], 1..=4, [false, true]) {
        let mut cabling = Cabling::two_levels(3, 4, 2);
        for (hosts, twin) in iproduct!(&(1..=12).collect_vec().chunks(width).collect_vec(), 0..switches) {
            let name = |twin| format!("store{}-{twin}", hosts[0]);
            cabling.hosts(&name(twin), hosts.iter().copied(), &format!("mlx5_{}", 4 + twin));
            cabling.link(&name(twin), &name(0), are_linked.into());
        }
        let (tree, notes) = tree_with(&cabling, &Options::default());
        assert_eq!(tree, TWO_LEVELS, "{switches} over {width} hosts, {are_linked}");
        assert!(notes.contains("second network"), "{notes}");
    }
}

#[test]
fn rails_outvote_narrower_storage_leaves_with_a_note() {
    // Each case has the rails, whether they have a spine, and whether each has lost a cable.
    for (rails, has_spine, is_worn) in [(3, true, false), (4, true, true), (8, true, true), (8, false, false)]
    {
        let mut cabling = Cabling::default();
        for rail in 0..rails {
            let hosts = (1..=16).filter(|&host| !is_worn || host != rail + 1);
            cabling.hosts(&format!("a{rail}"), hosts, &format!("mlx5_{rail}"));
            cabling.link(&format!("a{rail}"), "spine", has_spine.into());
        }
        cabling.hosts("s1", 1..=8, "mlx5_9").hosts("s2", 9..=16, "mlx5_9");
        cabling.link("s1", "s-spine", 2).link("s2", "s-spine", 2);
        let (tree, notes) = tree_with(&cabling, &Options::default());
        assert_eq!(tree, "a0(n[01-16])", "{rails} rails");
        assert!(notes.contains("treated as rails: s[1-2];"), "{notes}");
    }
}

#[test]
fn a_rail_without_uplinks_is_still_a_rail() {
    let mut cabling = rails(|host, _| host == 1);
    cabling.hosts("a4", 1..=4, "mlx5_4");
    assert_eq!(tree_with(&cabling, &Options::default()), (RAILS.to_owned(), String::new()));
}

#[test]
fn without_merging_every_physical_switch_stays() {
    let topology = layout(&rails(|_, _| false).default_form(), &physical()).topology;
    let names = topology.switches().iter().map(|switch| &switch.name).join(" ");
    assert_eq!(names, "a0 a1 a2 a3 b0 b1 b2 b3 spine1 spine2");
    assert_eq!(topology.switches()[3].nodes.to_string(), "n[01-04]");
    assert_eq!(topology.switches()[9].children.len(), 8);
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_cabling_gives_a_tree_of_every_host_with_one_root_an_island(
        links in vec((0..9usize, 0..9usize, 1..4usize), 0..16),
        adapters in vec((0..9usize, 1..20usize), 1..30),
    ) {
        let mut cabling = Cabling::default();
        let mut island: Vec<usize> = (0..9).collect();
        for &(one, other, count) in &links {
            cabling.link(&format!("s{one}"), &format!("s{other}"), count);
            let (from, to) = (island[one], island[other]);
            island.iter_mut().filter(|own| **own == from).for_each(|own| *own = to);
        }
        adapters.iter().for_each(|&(switch, host)| _ = cabling.hosts(&format!("s{switch}"), [host], "HCA-1"));
        for physical in [false, true] {
            let options = Options { keep: Keep::All, physical, ..Options::default() };
            let topology = layout(&cabling.default_form(), &options).topology;
            prop_assert_eq!(&topology, &layout(&cabling.ports_form(), &options).topology);
            let switches = topology.switches();
            prop_assert!(switches.iter().all(|switch| switch.nodes.is_empty() != switch.children.is_empty()));
            let hosts = switches.iter().flat_map(|switch| switch.nodes.iter()).collect_vec();
            prop_assert_eq!(hosts.iter().unique().count(), adapters.iter().unique_by(|(_, host)| host).count());
            if !physical {
                let children = switches.iter().flat_map(|switch| &switch.children).collect_vec();
                prop_assert!(hosts.iter().all_unique() && children.iter().all_unique());
                let islands = adapters.iter().unique_by(|&&(switch, _)| island[switch]).count();
                prop_assert!(switches.len() - children.len() <= islands);
            }
        }
    }
}
