use test_support::{Outcome, Scratch};

use test_support::cabling::Cabling;

const PLAN: &str = "plan --nodelist n01,n03,n02,n04 --format hosts";
const YAML: &str = "- topology: pairs
  tree: {switches: [{switch: a, nodes: 'n[01-02]'}, {switch: b, nodes: 'n[03-04]'}]}
- topology: ring
  ring: {rings: [{ring: r, nodes: 'n[01,02,04,03]'}]}
";
const PAIRS: &str = "n01\nn02\nn03\nn04\n";

/// `plan` in a job of partition p, beside an scontrol that does `topoconf`, `topology` or `partition`.
fn plan_with_scontrol(options: &str, [topoconf, topology, partition]: [&str; 3]) -> Outcome {
    let folder = Scratch::new();
    let script =
        format!("#!/bin/sh\ncase $2 in topoconf) {topoconf};; topology) {topology};; *) {partition};; esac");
    folder.write("bin/scontrol", script).write("yaml", YAML);
    folder.write(
        "blocks",
        "BlockName=a BlockIndex=0 Nodes=n[01-02]\nBlockName=b BlockIndex=1 Nodes=n[03-04]\n",
    );
    let mut command = folder.command(&format!("{PLAN} {options}"));
    Outcome::of(command.env("SLURM_JOB_NODELIST", "n[01-04]").env("SLURM_JOB_PARTITION", "p"), b"")
}

#[test]
fn every_kind_of_file_is_recognised_by_its_content() {
    let cabling = Cabling::two_levels(2, 2, 2);
    let conf = "SwitchName=a Nodes=n[01-02]\nSwitchName=b Nodes=n[03-04]";
    for content in [conf, YAML, &cabling.default_form(), &cabling.ports_form(), "n01,a\nn02,a\nn03,b\nn04,b"]
    {
        let folder = Scratch::new();
        let utf16: Vec<u8> = format!("\u{feff}{content}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(folder.write("file", utf16).run(&format!("{PLAN} --topology file")).ok(), PAIRS);
        assert_eq!(
            Outcome::of(&mut folder.command(&format!("{PLAN} --topology -")), content.as_bytes()).ok(),
            PAIRS
        );
    }
}

#[test]
fn a_file_of_several_topologies_follows_the_name_or_the_partition() {
    let ring = "n01\nn02\nn04\nn03\n";
    assert_eq!(plan_with_scontrol("--topology yaml --topology-name ring", ["exit 1"; 3]).ok(), ring);
    assert_eq!(
        plan_with_scontrol("--topology yaml", ["exit 1", "exit 1", "echo PartitionName=p Topology=ring"])
            .ok(),
        ring
    );
    assert_eq!(
        plan_with_scontrol("--topology yaml", ["exit 1", "exit 1", "echo PartitionName=p"]).ok(),
        PAIRS
    );
    plan_with_scontrol("--topology blocks --topology-name ring", ["exit 1"; 3])
        .fails_with("no topology is named");
}

#[test]
fn a_failed_request_is_never_taken_for_an_answer() {
    let (own, failed) = ("echo PartitionName=p Topology=ring", "echo slurm_load_topo error: Timed out >&2");
    plan_with_scontrol("", ["true", failed, own]).fails_with("Timed out");
    plan_with_scontrol("", ["true", "head -1 blocks; kill $$", own]).fails_with("SIGTERM");
    plan_with_scontrol("", ["cat yaml", "cat blocks", "true"]).fails_with("does not list partition p");
}

#[test]
fn the_controller_is_asked_for_the_partitions_topology() {
    let partition = "echo PartitionName=p Topology=racks";
    assert_eq!(plan_with_scontrol("", ["exit 1", "[ $3 = racks ] && cat blocks", partition]).ok(), PAIRS);
}

#[test]
fn a_flat_topology_keeps_the_order() {
    let outcome = plan_with_scontrol("", ["exit 1", "echo AlphaStepRank=false", "echo PartitionName=p"]);
    assert_eq!(outcome.ok(), "n01\nn03\nn02\nn04\n");
}

#[test]
fn audit_counts_each_run_of_a_requeued_job_once() {
    let scratch = Scratch::new();
    scratch.write("racks", "n[01-04],a").write(
        "jobs",
        "JobID|State|Elapsed|NodeList\n77|REQUEUED|01:00:00|n[01-04]\n77|REQUEUED|02:00:00|n[01-04]\n\
         77|COMPLETED|03:00:00|n[01-04]\n",
    );
    let report = scratch.run("audit --topology racks jobs jobs").ok();
    assert!(report.starts_with("3 jobs replayed, with 24"), "{report}");
}
