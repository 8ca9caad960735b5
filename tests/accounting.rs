//! `topo-order audit` against a real slurmdbd. That is the host's, so other releases of Slurm leave this out.

use serde_json::{Value, json};
use test_support::cluster::Cluster;
use test_support::{manual, repository};

#[test]
fn past_jobs_are_audited_from_the_database_and_from_every_saved_form() {
    let cluster =
        Cluster::setup().rig("ETC", repository("rig/accounting").display()).etc("plugstack.conf", "").start();
    cluster.sh("/run/stage/past-jobs").ok();
    let audit =
        |script: &str| -> Value { serde_json::from_str(&cluster.sh(script).ok_in_silence()).unwrap() };

    // A user's own settings for sacct change nothing.
    let findings = audit("SACCT_FORMAT=jobid SLURM_TIME_FORMAT=relative topo-order audit --format json");
    let row = |section: &str, name: &str| {
        let rows = findings[section].as_array().unwrap();
        rows.iter()
            .find(|row| row["name"] == name)
            .unwrap_or_else(|| panic!("no {name} in {findings:#}"))
            .clone()
    };
    assert_eq!((&findings["total"]["jobs"], &findings["total"]["changed_jobs"]), (&json!(4), &json!(3)));
    let on_one_leaf = row("users", "user1");
    assert_eq!((&on_one_leaf["leaves"], &on_one_leaf["changed_jobs"]), (&json!(1.0), &json!(0)));
    for (note, jobs, ids) in [("array_tasks", 2, "3"), ("heterogeneous", 2, "5"), ("never_ran", 1, "7")] {
        assert_eq!((&row("notes", note)["jobs"], &row("notes", note)["ids"]), (&json!(jobs), &json!(ids)));
    }
    let first = row("top_jobs", "1");
    let plan = audit("topo-order plan --nodelist n[01-08] --format json");
    assert_eq!(plan["score"], json!({"before": first["hop_bytes"], "after": first["ordered_hop_bytes"]}));

    let fields = "jobname,jobid,user,partition,alloctres,nodelist";
    for options in [
        "--parsable2 --format=ALL".to_owned(),
        format!("--parsable --format={fields},elapsed"),
        format!("--format={fields},start,end"),
        "--parsable2 --delimiter=, --format=jobid,user,partition,nodelist,elapsed,alloctres".to_owned(),
        "--json".to_owned(),
    ] {
        let saved = audit(&format!(
            "sacct --allusers -S now-1days {options} 2>&1 | topo-order audit --format json -"
        ));
        for section in ["total", "users", "sizes", "notes"] {
            assert_eq!(saved[section], findings[section], "{options}");
        }
    }
    cluster
        .sh("sacct --allusers -S now-1days --format=jobid,elapsed,nodelist%6 | topo-order audit -")
        .fails_with("save with sacct -P");

    for heading in ["Running an audit", "Auditing saved jobs"] {
        let printed = cluster.sh(&manual::script("docs/audit.md", heading)).ok();
        assert!(printed.starts_with("4 jobs replayed"), "{printed}");
    }
    assert!(cluster.read("audit.html").contains("<svg"));
    cluster.write("smaller.conf", "SwitchName=a Nodes=n[01,03,05]\nSwitchName=b Nodes=n[02,04,06]");
    assert!(cluster.sh("topo-order audit --topology smaller.conf").ok().contains("lacks 2 nodes: n[07-08]"));

    cluster.sh("topo-order audit --since soon").fails_with("Invalid time").fails_with("sacct failed");
    cluster.sh(r#"kill "$(cat /run/accounting/slurmdbd.pid)"; while sacct; do sleep 0.2; done"#).ok();
    assert_eq!(cluster.sh("topo-order audit").fails_with("sacct failed").stdout, "");
}
