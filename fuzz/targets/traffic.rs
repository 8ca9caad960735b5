//! Every format of traffic. What is read must read back the same, and any pattern seen in it must fit.

#![no_main]

use topo_order_cli::report::traffic::Summary;
use topo_order_core::placement::pattern::recognise;
use topo_order_formats::traffic::parse_traffic;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(traffic) = parse_traffic(text) else { return };
    let mut written = Vec::new();
    traffic.write_market(&mut written).unwrap();
    let again = parse_traffic(str::from_utf8(&written).unwrap()).unwrap();
    assert_eq!(again.ranks(), traffic.ranks());
    // Larger totals are rounded as they are read.
    assert!(again.flows() == traffic.flows() || traffic.total() > 1 << 53);
    if traffic.ranks() <= 1000 {
        Summary::new("fuzz", &traffic, None).text();
        if let Some(likeness) = recognise(&traffic) {
            likeness.pattern.among(traffic.ranks(), &[0]).unwrap();
            assert!((0.0..1.000_001).contains(&likeness.share));
        }
    }
});
