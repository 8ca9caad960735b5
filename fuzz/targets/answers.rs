//! What nodes answer to the probe step and to ssh.

#![no_main]

use topo_order_cli::run::probe::Survey;
use topo_order_formats::topology::oci::Instance;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (Survey::parse(&"n[1-2]".parse().unwrap(), text), Instance::parse(text));
});
