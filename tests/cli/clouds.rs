//! `fabric --from`, and the clouds as sources.

use test_support::vendors;

use std::process::Command;

use self::vendors::{aws_instances, aws_topology, dealt, instance_id};
use test_support::{Outcome, Scratch};

#[test]
fn every_source_gives_every_format_and_check_finds_a_moved_node() {
    let mut moved = dealt(12, 4);
    moved[0].1 = moved[1].1;
    for (kind, write) in vendors::ALL {
        let folder = Scratch::new();
        folder.write("source", write(&dealt(12, 4))).write("moved", write(&moved));
        for format in ["", "--format yaml", "--blocks", "--block-sizes 3,6 --format yaml"] {
            let text = Outcome::of(
                &mut folder.command(&format!("fabric --from - {format}")),
                folder.read("source").as_bytes(),
            );
            folder.write("written", text.ok());
            assert_eq!(folder.run("fabric --from source --check --topology written").ok_in_silence(), "");
            let changed = folder.run("fabric moved --check --topology written");
            assert!(changed.status == 1 && changed.stdout.starts_with("moved: n01 "), "{kind}: {changed:?}");
            assert_eq!(changed.stdout.lines().count(), 1, "{kind}: {changed:?}");
        }
        let picture = folder.run("fabric --from source --format dot").ok();
        assert!(
            Outcome::of(Command::new("dot").arg("-Tsvg"), picture.as_bytes()).ok().contains(">n[01,05,09]<")
        );
    }
}

#[test]
fn aws_instances_are_never_written_without_names() {
    let folder = Scratch::new();
    folder.write("topology", aws_topology(&dealt(4, 2))).write("names", aws_instances(&dealt(4, 2)));
    folder.write("bin/scontrol", "#!/bin/sh\ncat nodes").write("nodes", "NodeName=x NodeAddr=x\n");
    folder.run("fabric --from topology").fails_with("the instances have no names");
    assert!(folder.run("fabric --from topology names").ok_in_silence().contains("nn-leaf0 Nodes=n[01,03]\n"));
    let by_id = folder.run(&format!("fabric --from topology --nodes {}", instance_id(1))).ok();
    assert!(by_id.contains(&format!("nn-leaf1 Nodes={}\n", instance_id(1))), "{by_id}");

    let node =
        |index| format!("NodeName=gpu{index} NodeAddr=gpu{index} InstanceId={} \n", instance_id(index));
    folder.write("nodes", (0..4).map(node).collect::<String>());
    folder.write(
        "table",
        (0..4).map(|index| format!("{}\tleaf{}\ttop\n", instance_id(index), index % 2)).collect::<String>(),
    );
    for source in ["topology", "table"] {
        let hosts = folder.run(&format!("plan --nodelist gpu[0-3] --format hosts --topology {source}"));
        assert_eq!(hosts.ok_in_silence(), "gpu0\ngpu2\ngpu1\ngpu3\n");
    }
}

#[test]
fn options_that_do_not_fit_the_source_are_refused() {
    let folder = Scratch::new();
    folder.write("table", "n1,a\nn2,a");
    folder.run("fabric --from table --exclude-adapter eth0").fails_with("ibnetdiscover or lldpctl");
    folder.run("fabric --from table --blocks --format dot").fails_with("does not support blocks");
    folder.run("fabric --from table controller").fails_with("--from takes files");
    folder.run("fabric --topology table").fails_with("name the source with --from");
}
