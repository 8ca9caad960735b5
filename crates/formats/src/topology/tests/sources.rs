//! Each kind of source, and hostfiles.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use test_support::{Scratch, public_data, seeded};
use topo_order_core::topology::{Start, Tree};

use super::{assert_reads, assert_refused, outline, vendors, walk};
use crate::hostfile::Hostfile;
use crate::topology::cabling::NameMap;
use crate::topology::parse_topology;
use crate::topology::read_catalog;
use test_support::cabling::Cabling;

const TREE: &str = "top(a(n[1,3]) b(n[2,4]))";

const YAML: &str = "---
- topology: racks
  block:
    block_sizes: [2, 4]
    blocks:
      - {block: b1, nodes: 'n[1-2]'}
      - {block: b2, nodes: 'n[3-4]'}
      - {block: b3, nodes: 'n[5-6]'}
- topology: fabric # in use
  cluster_default: true
  block: {block_sizes: [], blocks: null}
  ring:
  flat: false
  tree:
    switches:
      - switch: top
        children: a,b
        nodes:
      - switch: a
        nodes: n[1,3]
      - switch: b
        nodes: n[2,4]
- topology: none
  flat: true
";

#[test]
fn topology_conf_in_its_whole_grammar() {
    assert_reads(
        "switchname = a  NODES = \"n1, n3\" # x\r\n\r\n\tSwitchName=b Nodes=x LinkSpeed=9 Nodes=n[2,4]\r\nSwitchName=top Switches+=a,b",
        TREE,
    );
    assert_reads(
        "SwitchName=a \\\n Nodes=n1,\\ # more\n   n3\nSwitchName=b Nodes=n[2,4]\nSwitchName=top Switches=a,b \\",
        TREE,
    );
    assert_reads("SwitchName=a\\#1 Nodes=n1 # \\\nSwitchName=empty", "a#1(n1) empty()");
    assert_reads("SwitchName=a Nodes=n1\nSwitchName=top Nodes=n2 Switches=a", "top(n2 a(n1))");
}

#[test]
fn the_controllers_text_below_a_prompt() {
    let text = "$ scontrol show topology\nBeware: The Switches= lines need a look.\n\
                SwitchName=a Level=0 LinkSpeed=1 Nodes=n[1,3] Future=1\nSwitchName=b Level=0 LinkSpeed=1 Nodes=n[2,4]\n\
                SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-4] Switches=a,b\n";
    assert_reads(text, TREE);
    assert_reads("SwitchName=a Level=0 Nodes=\nSwitchName=top Level=1 Nodes= Switches=a", "top(a())");
    assert_eq!(
        walk("TorusName=t Dims=2x2x1 Nodes=n[1-4]\n  TorusName=t PlacementDims=2x2x1(4) Anchors=1", "n[1-4]"),
        "n[1-2,4,3]"
    );
}

#[test]
fn slips_in_topology_conf_are_named() {
    assert_refused(
        "SwitchName=a Nodes=n1\nSwitchName=b Node=n2",
        "line 2: expected Nodes, Switches or LinkSpeed, but found \"Node\"",
    );
    assert_refused("SwichName=a Nodes=n1\nSwitchName=b Nodes=n2", "line 1: expected SwitchName");
    assert_refused("SwitchName=a Level=0 Node=n[1-2]", "but found \"Node\"");
    assert_refused("BlockName=a BlockIndex=0 Hosts=n[1-2] BlockSize=2", "but found \"Hosts\"");
    assert_refused("SwitchName=a Level=1 Nodes=n[1-2] Swiches=b", "but found \"Swiches\"");
    assert_refused("SwitchName=a Nodes=n1 n2", "line 1: expected Key=Value");
    assert_refused("SwitchName=a Nodes=n[1-2]SwitchName=b Nodes=n3", "line 1: Nodes runs into the next");
    assert_refused("SwitchName= Nodes=n1", "SwitchName needs one value");
    assert_refused("SwitchName=a Nodes=n[3-1]", "is descending");
    assert_refused("SwitchName=a Switches=b", "b, which is not defined");
    assert_refused("SwitchName=a\nSwitchName=a", "line 2: a is defined twice");
    assert_refused("BlockName=a Nodes=n1\nBlockSizes=2,6", "6 is not the first size times a power of two");
    assert_refused("n1 slots=8\nn2 slots=8", "no topology found");
}

#[test]
fn a_first_line_that_looks_like_data_is_no_title() {
    for first in [
        "SwichName=a Switches=l1,l3",
        "Switch Name=a Switches=l1,l3",
        "SwichName = a Swiches = l1,l3",
        "SwitchName a",
        "SwichName a Switches l1,l3",
        "n[5-6]",
        "n5,n6",
        "l2 n[5-6]",
        "left: n5,n6",
        "l2 n5 n6",
        "swichname a nodes b",
        "SwichName l2 Nodes n5 LinkSpeed 1",
        "SwichName: l2 Nodes: n[5-6]",
        "Switch Name: l2, Nodes: n5",
        "SwitchName: a",
        "BlockSize=18",
        "Inclde spines.conf",
        "Include one.conf two.conf",
        "witchName=a \\\n Switches=l1,l3",
    ] {
        assert_refused(
            &format!("Hall 2\n{first}\nSwitchName=l1 Nodes=n1\nSwitchName=l3 Nodes=n3"),
            "line 2: expected",
        );
    }
    for title in ["Topology of the nodes n[1-64]", "Hall 2: 4 Switches, 64 Nodes", "Hostname: head1", "DGX1"]
    {
        assert_reads(&format!("{title}\nSwitchName=a Nodes=n1"), "a(n1)");
    }
    assert_refused("SwichName=a Nodes=n1,n2", "line 1: expected SwitchName");
    assert_refused(&format!("topology: lost\n{}", &YAML[4..]), "line ");
    assert_reads(&format!("[root@head:~]# cat topology.yaml\n{}", &YAML[4..]), TREE);
}

#[test]
fn include_is_relative_to_the_first_file() {
    let scratch = Scratch::new();
    scratch.write("etc/topology.conf", "Include d/a.conf # leaves\nSwitchName=top Switches=a,b");
    scratch
        .write("etc/d/a.conf", "SwitchName=a Nodes=n[1,3]\ninclude d/b.conf")
        .write("etc/d/b.conf", "SwitchName=b Nodes=n[2,4]");
    let read = || {
        read_catalog(&scratch.path("etc/topology.conf"))
            .and_then(|catalog| catalog.pick(None))
            .map_err(|error| format!("{error:#}"))
    };
    assert_eq!(outline(&read().unwrap()), TREE);
    scratch.write("etc/d/b.conf", "\nInclude d/a.conf");
    assert!(
        read().unwrap_err().contains("d/b.conf: line 2: ")
            && read().unwrap_err().ends_with("a.conf is included twice")
    );
    assert_refused("Include other.conf", "only in a file");
}

#[test]
fn blocks_nest_as_slurm_nests_them() {
    let blocks = (1..=5).map(|block| format!("BlockName=b{block} Nodes=n{block}\n")).join("");
    assert_reads(&blocks, "b5(n5) b1..b4(b1..b2(b1(n1) b2(n2)) b3..b4(b3(n3) b4(n4)))");
    assert_reads(&format!("{blocks}BlockSizes=18,72"), "b5(n5) b1..b4(b1(n1) b2(n2) b3(n3) b4(n4))");
    let shown = blocks.replace(" Nodes", " BlockIndex=0 Nodes")
        + "AggregatedBlock=b[3-4] BlockIndex=5 Nodes=n[3-4] BlockSize=2";
    assert_reads(&shown, "b1(n1) b2(n2) b5(n5) b3..b4(b3(n3) b4(n4))");
}

#[test]
fn topology_yaml_holds_several() {
    let pick = |name| {
        crate::topology::parse_catalog(YAML, None)
            .unwrap()
            .pick(name)
            .map(|found| outline(&found))
            .map_err(|error| error.to_string())
    };
    assert_eq!(pick(None).unwrap(), TREE);
    assert_eq!(pick(Some("racks")).unwrap(), "b3(n[5-6]) b1..b2(b1(n[1-2]) b2(n[3-4]))");
    assert!(pick(Some("none")).is_ok());
    assert_eq!(pick(Some("x")).unwrap_err(), "no topology is named \"x\", only fabric, racks, none");
    assert_reads(&format!("$ scontrol show topoconf\n%YAML 1.1\n{YAML}...\n"), TREE);
    assert_reads(r#"[{"topology": "t", "tree": {"switches": [{"switch": "01", "nodes": "y"}]}}]"#, "01(y)");
    assert_reads("- topology: 1\n  tree:\n    switches:\n    - switch: 01\n      nodes: y\n", "01(y)");
}

#[test]
fn slips_in_topology_yaml_are_named() {
    assert_refused(
        &YAML.replace("children:", "childs:"),
        "topology fabric: top: expected nodes or children, but found childs",
    );
    assert_refused(&YAML.replace("switches:", "switch:"), "lists no switches");
    assert_refused(&YAML.replace("[2, 4]", "[2, x]"), "line 4");
    assert_refused(&YAML.replace("flat:", "fat:"), "topology none: expected tree");
}

#[test]
#[ignore = "needs the public data"]
fn real_configurations() {
    let read = |name| read_catalog(&public_data(&format!("topology-conf/{name}.conf")))?.pick(None);
    for (name, switches, nodes) in [("azure-tree", 6, 16), ("azure-block", 4, 72), ("tara", 5, 10)] {
        let topology = read(name).unwrap();
        let listed = topology.switches().iter().map(|switch| switch.nodes.len());
        assert_eq!((listed.len(), listed.sum()), (switches, nodes), "{name}");
    }
    assert!(
        format!("{:#}", read("x5").unwrap_err()).contains("cycle: S-0008f105001086a2 > S-0008f10500108530")
    );
}

fn samples() -> Vec<String> {
    let cabling = Cabling::two_levels(2, 2, 2);
    let others = [
        YAML,
        "- topology: t\n  torus3d: {toruses: [{name: p, dims: {x: 2, y: 2, z: 1}, nodes: 'n[1-4]'}]}",
        "SwitchName=a Nodes=n[1-2] \\\n#\nRingName=r Nodes=n[2-4]\nBlockName=b Nodes=n3\nBlockSizes=1,2",
        "TorusName=t Dims=2x2x1 Nodes=n[1-4]",
        "host,leaf,spine\nn1,a,s\nn2,a,t\nn3,b,s",
        "n1 slots=2\nn2:3\n",
        "0x1 \"n1\"\nH-2 n2",
    ];
    let clouds = vendors::ALL.map(|(_, write)| write(&vendors::dealt(4, 2)));
    [cabling.default_form(), cabling.ports_form()]
        .into_iter()
        .chain(clouds)
        .chain(others.map(str::to_owned))
        .collect()
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_damaged_file_is_refused_or_loses_no_node(
        mut text in select(samples()),
        edits in vec((any::<Index>(), 0..12usize, "[-\n \"',=#0-2é\\[\\]\\\\]{0,2}"), 1..4),
    ) {
        for (at, length, replacement) in edits {
            let start = at.index(text.chars().count() + 1);
            let kept = text.chars().take(start).chain(replacement.chars());
            text = kept.chain(text.chars().skip(start + length)).collect();
        }
        let _ = (Hostfile::parse(&text), NameMap::parse(&text));
        if let Ok(topology) = parse_topology(&text) {
            let tree = Tree::new(&topology, &"n[1-4],n[01-04]".parse().unwrap(), Start::FirstNode);
            prop_assert_eq!(tree.walk().iter().copied().sorted().collect_vec(), (0..8).collect_vec());
        }
    }
}

#[test]
fn flat_topologies_have_no_switches() {
    for text in [
        "AlphaStepRank=false\n",
        "AlphaStepRank=true LaterOption=1\n",
        "- topology: a\n  flat: true\n",
        "- topology: a\n  flat: {}\n",
        "- topology: a\n  enable_one_node_select: true\n  tree: {}\n  flat:\n    alpha_step_rank: false\n",
    ] {
        let topology = crate::topology::parse_topology(text).unwrap();
        assert_eq!(topology, topo_order_core::topology::Topology::flat(), "{text}");
    }
    for other_kind in ["flat: false", "flat: {}"] {
        assert_refused(&format!("- topology: a\n  tree: {{}}\n  {other_kind}\n"), "lists no switches");
    }
}
