//! Every source of a topology.

#![no_main]

mod walk;

use topo_order_formats::topology::parse_topology;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(topology) = parse_topology(text) {
        walk::check(&topology);
    }
});
