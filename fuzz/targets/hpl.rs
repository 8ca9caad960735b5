//! HPL's logs, HPL.dat and a sweep's manifest.

#![no_main]

use topo_order_cli::hpl::dat::Template;
use topo_order_cli::hpl::log::Log;
use topo_order_cli::hpl::manifest::Manifest;
use topo_order_cli::hpl::problem::{BlockSizes, Share};
use topo_order_cli::hpl::{report, size};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (Log::parse(text), Template::parse(text), Manifest::parse(text));
    let _ = (size::parse_memory(text), report::parse_rate(text));
    let _ = (text.parse::<BlockSizes>(), text.parse::<Share>());
});
