//! `topo-order check`

use test_support::cluster::{Cluster, PLUGIN, release};

#[test]
fn each_fault_is_named_with_its_fix() {
    let cluster = Cluster::start();
    let check = |plugstack: &str| {
        let outcome = cluster.sh(&format!("echo '{plugstack}' >/etc/slurm/plugstack.conf; topo-order check"));
        assert_eq!(outcome.stdout.matches("FAIL").count(), outcome.stdout.matches("fix: ").count());
        assert_eq!(outcome.status, i32::from(outcome.stdout.contains("FAIL")), "{outcome:#?}");
        outcome.stdout
    };
    cluster
        .sh(&format!("mkdir /etc/slurm/more; echo 'optional {PLUGIN} default=on' >/etc/slurm/more/a.conf"))
        .ok();
    let healthy = check("include more/*.conf");
    assert!(!healthy.contains("FAIL") && healthy.contains("has all 8 nodes of partition all"), "{healthy}");

    cluster.write("old.c", "const unsigned plugin_version = 0x150802;");
    cluster
        .sh("cc -shared -o /run/spank_topo_order.so old.c; echo SwitchName=a Nodes=n0[1-5] >/run/partial")
        .ok();
    let (year, month) = release();
    for (plugstack, fault) in [
        (format!("# required {PLUGIN}"), "FAIL  /etc/slurm/plugstack.conf does not list the plugin"),
        (
            "required /run/spank_topo_order.so".into(),
            &format!("built for Slurm 21.08, expected {year}.{month:02}"),
        ),
        ("required /absent/spank_topo_order.so".into(), "FAIL  /absent/spank_topo_order.so: No such file"),
        (format!("required /absent/other.so\nrequired {PLUGIN}"), "FAIL  srun failed"),
        (format!("required {PLUGIN} default=yes"), "FAIL  plugstack.conf argument \"default=yes\""),
        (format!("required {PLUGIN} tmpdir=/etc"), "FAIL  tmpdir /etc has mode 755, expected 1777"),
        (
            format!("required {PLUGIN} topology=/run/partial"),
            "FAIL  partition all: the topology lacks n[06-08]",
        ),
    ] {
        let found = check(&plugstack);
        assert!(found.contains(fault), "{plugstack}: {found}");
    }
}

#[test]
fn it_agrees_with_plan_on_domains_and_points_to_a_source() {
    let cluster = Cluster::setup().rig("NODES", 4).start();
    let check = |topology: &str| {
        cluster.write("topology", topology).sh(&format!(
            "echo required {PLUGIN} topology=$PWD/topology >/etc/slurm/plugstack.conf; topo-order check"
        ))
    };
    let named = "n01.x.org,a\nn03.x.org,a\nn02.x.org,b\nn04.x.org,b";
    assert!(check(named).ok().contains("has all 4 nodes"));
    let plan = cluster.sh("topo-order plan --topology topology --nodelist n[01-04] --format hosts");
    assert_eq!(plan.ok_in_silence(), "n01\nn03\nn02\nn04\n");

    let advice = "` writes a topology";
    assert!(check("n01,a\nn02,a").stdout.contains(advice));
    let flat = format!("echo required {PLUGIN} topology=flat >/etc/slurm/plugstack.conf; topo-order check");
    assert!(cluster.sh(&flat).ok().contains(advice));
}
