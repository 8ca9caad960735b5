//! From any topology to one that Slurm accepts.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use test_support::{Scratch, seeded};
use topo_order_core::topology::Topology;
use topo_order_formats::topology::cabling::Options;
use topo_order_formats::topology::parse_topology;

use crate::fabric::{Blocks, Configuration, Differences, Writer, advice};

fn only(nodes: &str) -> Options {
    Options {
        keep: topo_order_formats::topology::cabling::Keep::Only(nodes.parse().unwrap()),
        ..Options::default()
    }
}

/// `sizes` asks for blocks.
fn convert(source: &str, options: &Options, sizes: Option<&[usize]>) -> anyhow::Result<String> {
    let configuration = &Configuration::of_topology(&parse_topology(source)?, options, sizes.is_some())?;
    let blocks = sizes.map(|sizes| Blocks::new(configuration, sizes)).transpose()?;
    let writer = Writer { configuration, blocks: blocks.as_ref(), comments: false };
    let (mut conf, mut yaml) = (Vec::new(), Vec::new());
    writer.conf(&mut conf).and(writer.yaml("t", &mut yaml))?;
    let [conf, yaml] = [conf, yaml].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(parse_topology(&conf)?, parse_topology(&yaml)?);
    Ok(conf)
}

#[track_caller]
fn tree(source: &str) -> String {
    convert(source, &Options::default(), None).unwrap().replace("SwitchName=", "").lines().join("; ")
}

#[test]
fn a_table_gets_a_top_and_slurms_own_separate_trees_do_not() {
    assert_eq!(tree("n1,a\nn2,top\nn3,a"), "a Nodes=n[1,3]; top Nodes=n2; top_ Switches=a,top");
    assert_eq!(tree("SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2"), "a Nodes=n1; b Nodes=n2");
}

#[test]
fn a_storage_switch_in_a_table_is_left_out_with_a_note() {
    let table = "n[1-5],a\nn[6-8],b\nn[1-8],storage";
    assert_eq!(tree(table), "a Nodes=n[1-5]; b Nodes=n[6-8]; top Switches=a,b");
    let converted = Configuration::of_topology(&parse_topology(table).unwrap(), &Options::default(), false);
    assert!(converted.unwrap().notes[0].ends_with("several leaves: storage"));
}

#[test]
fn what_slurm_refuses_is_mended_or_named() {
    let mixed =
        "SwitchName=s Nodes=n2 Switches=a,b,c\nSwitchName=a Nodes=n1\nSwitchName=b Nodes=n1\nSwitchName=c";
    assert_eq!(tree(mixed), "a Nodes=n1; s-hosts Nodes=n2; s Switches=a,s-hosts");
    assert_eq!(
        tree("n[1-2];Rack #1 Nodes x;7\nn3;é;7\nn4;nn-00000000001;7"),
        "Rack-1-Nodes-x Nodes=n[1-2]; sw Nodes=n3; nn-00000000001_ Nodes=n4; sw7 Switches=Rack-1-Nodes-x,nn-00000000001_,sw"
    );
    let error = |source| convert(source, &Options::default(), None).unwrap_err().to_string();
    let injected = convert("n1;Rack Nodes=x", &Options::default(), None).unwrap_err();
    assert!(format!("{injected:#}").contains("not a switch's name"));
    assert!(error("RingName=r Nodes=n[1-4]").contains("a ring or a torus"));
    assert!(error("SwitchName=a Nodes=n\\#1").contains("not a host's name"));
}

#[test]
fn listed_nodes_keep_their_spelling_and_stay_usable_without_a_place() {
    let conf = convert("n1.hpc,a\nn2.hpc,a\nn3.hpc,b", &only("n[1-2,9]"), None).unwrap();
    assert_eq!(conf, "SwitchName=a Nodes=n[1-2]\nSwitchName=no-topology Nodes=n9\n");
    assert!(convert("n1,a", &only("x1"), None).unwrap_err().to_string().contains("has none of x1"));
}

#[test]
fn empty_blocks_keep_a_spines_leaves_in_one_larger_block() {
    let table = "n[1-2],a,s\nn[3-4],b,t\nn[5-7],c,t\nn[8-9],d,t";
    let blocks =
        |sizes| convert(table, &Options::default(), Some(sizes)).map(|conf| conf.replace("BlockName=", ""));
    let padded =
        "b Nodes=n[3-4]\nc Nodes=n[5-7]\nd Nodes=n[8-9]\nempty4\na Nodes=n[1-2]\nBlockSizes=2,8,16\n";
    assert_eq!(blocks(&[]).unwrap(), padded);
    assert_eq!(blocks(&[2]).unwrap(), padded.replace("empty4\n", "").replace(",8,16", ""));
    assert!(blocks(&[2, 6]).is_err() && blocks(&[0]).is_err() && blocks(&[1, 1 << 16]).is_err());
}

#[test]
fn blocks_stay_as_they_are() {
    let conf = "BlockName=z Nodes=n1\nBlockName=spare\nBlockName=a Nodes=n[2-3]\nBlockSizes=1,2\n";
    assert_eq!(convert(conf, &Options::default(), Some(&[])).unwrap(), conf);
}

#[test]
fn the_advice_follows_what_the_node_shows() {
    for (file, content, command) in [
        ("sys/class/dmi/id/sys_vendor", "Amazon EC2\n", "aws ec2"),
        ("sys/class/dmi/id/sys_vendor", "Google\n", "gcloud"),
        ("sys/class/dmi/id/chassis_asset_tag", "OracleCloud.com\n", "--from oci"),
        ("var/run/secrets/kubernetes.io/namespace", "slurm", "kubectl"),
        ("sys/class/infiniband/mlx5_0/ports/1/link_layer", "InfiniBand\n", "`topo-order fabric`"),
        ("sys/class/infiniband/mlx5_0/ports/1/link_layer", "Ethernet\n", "lldpctl"),
        ("etc/cray/xname", "x1000c0s0b0n0\n", "/etc/cray/xname"),
        ("proc/sys/kernel/hostname", "x3005c0s13b0n0\n", "sinfo"),
    ] {
        let root = Scratch::new();
        let advice = advice(&root.write(file, content).write("usr/sbin/lldpctl", "").path(""));
        assert!(advice.contains(command), "{advice}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_written_tree_and_its_blocks_match_their_source(places in vec((0..3usize, 0..3usize, 0..5usize), 1..40)) {
        let row = |(host, (zone, spine, leaf))| format!("n[{host}],z{zone}s{spine}l{leaf},z{zone}s{spine},z{zone}\n");
        let table: String = places.iter().copied().enumerate().map(row).collect();
        let source = parse_topology(&table).unwrap();
        for sizes in [None, Some(&[][..])] {
            let written = parse_topology(&convert(&table, &Options::default(), sizes).unwrap()).unwrap();
            prop_assert!(Differences::between(&written, &source, None).is_empty());
            let groups = groups(&written);
            prop_assert!(self::groups(&source).iter().all(|group| groups.contains(group) || sizes.is_some() && group.len() == places.len()));
        }
    }
}

/// The nodes below each switch.
fn groups(topology: &Topology) -> Vec<Vec<&str>> {
    let switches = topology.switches();
    let mut groups = vec![Vec::new(); switches.len()];
    for (index, switch) in switches.iter().enumerate().sorted_by_key(|(_, switch)| switch.level) {
        let below = switch.children.iter().flat_map(|&child| groups[child].clone());
        groups[index] = below.chain(switch.nodes.iter()).sorted().collect();
    }
    groups
}
