//! Dumps, descriptions and names.

use super::{Cabling, layout, only, tree, tree_with};
use crate::topology::cabling::{Layout, NameMap, Options, ibnetdiscover};

fn error(dump: &str) -> String {
    format!("{:#}", ibnetdiscover::parse(dump).unwrap_err())
}

#[test]
fn adapters_without_a_host_name_are_counted() {
    let mut cabling = Cabling::two_levels(2, 1, 1);
    for description in [
        "MT4123 ConnectX6 Mellanox Technologies",
        "MT25408 HCA-1",
        "ConnectX-5 Mellanox Technologies",
        "QLogic Infiniband HCA",
        "localhost mlx5_0",
        "localhost.localdomain HCA-1",
        " HCA-1",
        "mlx5_0",
        "",
        "n09;echo${IFS}x mlx5_0",
        "n[1-999999] mlx5_0",
        "x' - 'n10 mlx5_0",
        "x\" # \"n11 mlx5_0",
    ] {
        cabling.adapter("leaf1", description);
    }
    cabling.adapter("leaf2", "Intel-01 HCA-1").adapter("leaf2", "mt01");
    cabling.adapter("spine1", "Mellanox Technologies Aggregation Node");
    let (tree, notes) = tree_with(&cabling, &Options::default());
    assert_eq!(tree, "spine1(leaf1(n01) leaf2(Intel-01,mt01,n02))");
    assert!(
        notes.contains("aggregation nodes left out: 1\n") && notes.contains("host name left out: 13 ("),
        "{notes}"
    );
}

#[test]
fn switch_names_come_from_unique_descriptions_or_the_guid_order() {
    let mut cabling = Cabling::two_levels(5, 1, 1);
    cabling
        .describe("leaf1", "Quantum Mellanox Technologies")
        .describe("leaf3", "Quantum Mellanox Technologies");
    cabling.describe("leaf2", "ibsw1").describe("leaf4", "x Nodes=n[1-9] # \"\\").describe("leaf5", "12345");
    assert_eq!(tree(&cabling), "spine1(ibsw1(n02) ibsw4(n03) ibsw6(n05) ibsw1_(n01) x-Nodes-n-1-9(n04))");
}

#[test]
fn short_and_full_names_match() {
    let mut cabling = Cabling::default();
    for name in ["a.hpc.example", "a", "b.hpc.example", "c", "d.east", "d.west", "10.0.0.1"] {
        cabling.adapter("leaf", &format!("{name} HCA-1"));
    }
    assert_eq!(tree(&cabling), "leaf(10.0.0.1,a,b,c,d.east,d.west)");
    let (tree, notes) = tree_with(&cabling, &only("a.hpc.example,b,c.hpc.example,d.west,e[1-2]"));
    assert_eq!(tree, "leaf(a.hpc.example,b,c.hpc.example,d.west)");
    assert_eq!(notes, "not found in the fabric: e[1-2]");
}

#[test]
fn a_map_names_adapters_and_switches() {
    let mut cabling = Cabling::default();
    (0..3).for_each(|_| _ = cabling.adapter("leaf", "MT4123 ConnectX6 Mellanox Technologies"));
    let map = "Our fabric\r\n# switches\r\n0x1000 \"rack #1\"\r\n\r\n0X2000\t\"a HCA-1\" # first\r\nH-0000000000003000 b\r\n0000:0000:0000:4001,c\r\n";
    let options = Options { names: NameMap::parse(map).unwrap(), ..Options::default() };
    assert_eq!(tree_with(&cabling, &options), ("rack-1(a,b,c)".to_owned(), String::new()));

    let error = |map| NameMap::parse(map).unwrap_err().to_string();
    assert_eq!(error("0x1 a\n0xZ b"), "line 2: expected a GUID and a name, but found \"0xZ b\"");
    assert_eq!(error("0x1 a\n0x01 b"), "line 2: 0x01 is already named \"a\"");
    assert!(error("a 0x1").starts_with("no names found"));
}

#[test]
fn a_fabric_without_hosts_or_the_excluded_adapter_is_an_error() {
    let dump = Cabling::default().adapter("leaf", "localhost HCA-1").default_form();
    let error =
        |options| Layout::new(&ibnetdiscover::parse(&dump).unwrap(), &options).err().unwrap().to_string();
    assert!(error(Options::default()).contains("--node-name-map"));
    let exclude = "HCA-[1-2]".parse().unwrap();
    assert_eq!(
        error(Options { exclude, ..Options::default() }),
        "cannot exclude the adapter HCA-2: no host has one of that name"
    );
}

#[test]
fn stray_lines_and_repeats_change_nothing() {
    let cabling = Cabling::three_levels(2);
    for dump in [cabling.default_form(), cabling.ports_form()] {
        let noise = "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1 Attr 0x11:0) bad status 110\n";
        let untidy =
            format!("$ ibnetdiscover\n{noise}{dump}{noise}{dump}").replace('\n', " \r\n").replace('\t', " ");
        assert_eq!(
            layout(&untidy, &Options::default()).topology,
            layout(&dump, &Options::default()).topology
        );
    }
}

#[test]
fn a_broken_dump_is_refused() {
    let cabling = Cabling::two_levels(2, 2, 1);
    let (default, ports) = (cabling.default_form(), cabling.ports_form());
    assert!(
        error(&default[..default.rfind("\nSwitch").unwrap()])
            .contains("has no record; is the dump truncated?")
    );
    assert!(error(&default[..default.find("n03").unwrap()]).starts_with("line 7: cannot read"));
    assert!(error(&ports[..ports.find("HDR - CA").unwrap()]).starts_with("line 2: cannot read"));
    assert!(
        error(&(default.clone() + &Cabling::two_levels(2, 3, 1).default_form()))
            .contains("two different cables")
    );
    assert!(error("ibnetdiscover: iberror: failed: discover failed").contains("discover failed"));
    assert!(error(&default[..default.rfind("[3]\t\"S").unwrap()]).contains("no Ca records"));
    assert!(error("").starts_with("no switches found"));
}
