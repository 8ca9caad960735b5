//! Hostlists and hostfiles. What expands must survive folding.

#![no_main]

use topo_order_core::hostlist::Hosts;
use topo_order_formats::hostfile::Hostfile;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Hostfile::parse(text);
    if let Ok(hosts) = text.parse::<Hosts>() {
        assert_eq!(hosts.to_string().parse::<Hosts>().unwrap(), hosts);
    }
});
