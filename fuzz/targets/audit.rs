//! sacct's output, from its bytes to each report.

#![no_main]

use std::io;
use std::sync::LazyLock;

use topo_order_cli::audit::{Network, Replay};
use topo_order_cli::report::audit as report;
use topo_order_formats::accounting;
use topo_order_formats::topology::parse_topology;

/// In the second, two leaves share a node, so each job gets a tree of its own.
static NETWORKS: LazyLock<[Network; 2]> = LazyLock::new(|| {
    ["n[2,4,6,8]", "n[1-2,4,6,8]"].map(|nodes| {
        let conf =
            format!("SwitchName=a Nodes=n[1,3,5,7]\nSwitchName=b Nodes={nodes}\nSwitchName=c Switches=a,b");
        Network::new(parse_topology(&conf).unwrap())
    })
});

libfuzzer_sys::fuzz_target!(|listing: &[u8]| {
    let network_of = |partition: &str| &NETWORKS[partition.len() % 2];
    let mut replay = Replay::new(&network_of, 2);
    let _ = accounting::read(listing, |entry| replay.add(entry));
    let findings = replay.finish();
    assert!(findings.gainers.iter().all(|job| job.verdict.ordered < job.verdict.original));
    let _ = (report::text(&findings), report::html(&findings));
    report::write_csv(&findings, &mut io::sink())
        .and(report::write_json(&findings, &mut io::sink()))
        .unwrap();
});
