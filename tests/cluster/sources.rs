use itertools::Itertools;
use test_support::cluster::{Cluster, PLUGIN, Setup, release};
use test_support::nodes_by_rank;

const BY_LEAF: &str = "n01 n03 n05 n07 n02 n04 n06 n08";

const YAML: &str = "---
- topology: loop
  ring:
    rings:
      - ring: r0
        nodes: n[05,01,07,03,08,02,06,04]
- topology: leaves
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: odd,even
      - switch: odd
        nodes: n[01,03,05,07]
      - switch: even
        nodes: n[02,04,06,08]
- topology: cube
  torus3d:
    toruses:
      - name: pod
        dims: {x: 2, y: 2, z: 2}
        nodes: n[01,08,06,03,05,02,04,07]
        placements:
          - dims: {x: 2, y: 2, z: 2}
- topology: none
  flat: true";

/// Where a whole-cluster step's ranks ran. `topo-order plan`, given `source`, must say the same.
#[track_caller]
fn order(cluster: &Cluster, options: &str, source: &str) -> String {
    let run = |command: String| {
        cluster.sh(&format!("setpriv --reuid user1 --regid user1 --clear-groups {command}")).ok()
    };
    let ranks = nodes_by_rank(&run(format!("srun -N8 {options} --topo-order whereami")));
    let planned = run(format!("salloc -N8 {options} topo-order plan --format hosts {source}"));
    assert_eq!(planned.lines().join(" "), ranks);
    ranks
}

/// What `--topo-order` adds to the requests of a step, as the controller counts them.
fn added_requests(cluster: &Cluster, options: &str) -> usize {
    let requests = |order: &str| -> usize {
        let counts = cluster.sh(&format!("sdiag --reset >&2; srun -N8 {options} {order} true; sdiag")).ok();
        let lines =
            counts.lines().filter(|line| line.contains("REQUEST_TOPO") || line.contains("REQUEST_PARTITION"));
        lines
            .map(|line| {
                line.split("count:").nth(1).unwrap().split(' ').next().unwrap().parse::<usize>().unwrap()
            })
            .sum()
    };
    requests("--topo-order") - requests("")
}

/// The plugin reads this file, and not the controller. Returns the option that makes `plan` do so too.
fn with_file(setup: Setup, content: &str) -> (Setup, &'static str) {
    let plugstack = format!("required {PLUGIN} topology=/etc/slurm/network");
    (setup.etc("network", content).etc("plugstack.conf", &plugstack), "--topology /etc/slurm/network")
}

#[test]
fn a_tree_takes_one_request_and_a_second_only_where_partitions_can_differ() {
    let cluster = Cluster::start();
    assert_eq!(order(&cluster, "", ""), BY_LEAF);
    assert_eq!(added_requests(&cluster, ""), if release() < (25, 5) { 1 } else { 2 });
    let saved =
        "scontrol show topology >saved; topo-order plan --topology saved --nodelist n0[1-8] --format hosts";
    assert_eq!(cluster.sh(saved).ok().lines().join(" "), BY_LEAF);
    assert_eq!(nodes_by_rank(&cluster.sh("SLURM_TOPO_LEN=50 srun -N8 --topo-order whereami").ok()), BY_LEAF);
}

#[test]
fn a_file_in_plugstack_conf_takes_no_request() {
    let (setup, source) = with_file(
        Cluster::setup().keep_name_order(),
        "host,rack\nn[01-02],a\nn[03-04],b\nn[07-08],b\nn[05-06],a",
    );
    let cluster = setup.start();
    assert_eq!(order(&cluster, "", source), "n01 n02 n05 n06 n03 n04 n07 n08");
    assert_eq!(added_requests(&cluster, ""), 0);
}

#[test]
fn blocks_and_the_larger_blocks_that_they_form() {
    let blocks = "BlockName=b1 Nodes=n[01,05]\nBlockName=b2 Nodes=n[04,08]\nBlockName=b3 Nodes=n[02,06]\n\
                  BlockName=b4 Nodes=n[03,07]\nBlockSizes=2,4,8";
    // Before 23.11 Slurm has no blocks, and they can only come from a file.
    let (setup, source) = match release() < (23, 11) {
        true => with_file(Cluster::setup(), blocks),
        false => (
            Cluster::setup().etc("extra.conf", "TopologyPlugin=topology/block").etc("topology.conf", blocks),
            "",
        ),
    };
    let cluster = setup.start();
    assert_eq!(order(&cluster, "", source), "n01 n05 n04 n08 n02 n06 n03 n07");
}

#[test]
fn upper_levels_count_where_slurm_ranks_nodes_by_leaf() {
    let tree = "SwitchName=a Nodes=n[01,05]\nSwitchName=b Nodes=n[02,06]\nSwitchName=c Nodes=n[03,07]\n\
                SwitchName=d Nodes=n[04,08]\nSwitchName=p Switches=a,c\nSwitchName=q Switches=b,d\nSwitchName=top Switches=p,q";
    let ranking = if release() < (23, 2) { "" } else { "TopologyParam=SwitchAsNodeRank" };
    let cluster = Cluster::setup().etc("topology.conf", tree).etc("extra.conf", ranking).start();
    assert_eq!(order(&cluster, "", ""), "n01 n05 n03 n07 n02 n06 n04 n08");
}

#[test]
fn each_partition_has_its_own_topology() {
    if release() < (26, 5) {
        // These releases have no rings, and before 25.05 no topology.yaml. From a file, its default holds.
        let (setup, source) = with_file(Cluster::setup(), YAML);
        return assert_eq!(order(&setup.start(), "", source), BY_LEAF);
    }
    let nodes = "NodeName=n[01-08] CPUs=2\nPartitionName=all Nodes=ALL Default=YES\n\
                 PartitionName=ring Nodes=ALL Topology=loop Hidden=YES\nPartitionName=torus Nodes=ALL Topology=cube\n\
                 PartitionName=flat Nodes=ALL Topology=none";
    let cluster = Cluster::setup().etc("topology.yaml", YAML).etc("nodes.conf", nodes).start();
    assert_eq!(order(&cluster, "", ""), BY_LEAF);
    // From 26.11, a job's first node is the first of the ring.
    let ring = if release() < (26, 11) {
        "n01 n07 n03 n08 n02 n06 n04 n05"
    } else {
        "n05 n01 n07 n03 n08 n02 n06 n04"
    };
    assert_eq!(order(&cluster, "-p ring", ""), ring);
    assert_eq!(
        order(&cluster, "-p torus", "--topology /etc/slurm/topology.yaml"),
        "n01 n05 n02 n08 n03 n07 n04 n06"
    );
    // The partitions, the default topology, the partition's own, and the coordinates of its nodes.
    assert_eq!(added_requests(&cluster, "-p torus"), 4);
    let batch = cluster.batch("-N8 -p ring --topo-order", "xargs <$TOPO_ORDER_DIR/hosts").ok();
    assert_eq!(batch.trim_end(), ring);

    let flat = cluster.sh("srun -N8 -p flat --topo-order true");
    assert!(flat.status == 0 && flat.stderr.contains("no topology"), "{flat:?}");
    cluster.sh("scontrol update NodeName=n07 Topology=leaves:even").ok();
    assert_eq!(order(&cluster, "", ""), "n01 n03 n05 n02 n04 n06 n07 n08");
}

#[test]
fn a_controller_that_is_down_gives_an_error_and_no_plan() {
    let cluster = Cluster::setup().etc("extra.conf", "MessageTimeout=1").start();
    cluster.sh("scontrol shutdown slurmctld; while scontrol ping | grep -q UP; do sleep 0.1; done").ok();
    let outcome =
        cluster.sh("topo-order plan --nodelist n[01-08] --format hosts").fails_with("Unable to contact");
    assert_eq!(outcome.stdout, "");
}
