//! Every source through `fabric`, and node name maps. What is written must read back, with the same nodes.

#![no_main]

mod walk;

use std::collections::BTreeSet;

use topo_order_cli::fabric::{Blocks, Configuration, Writer};
use topo_order_formats::topology::cabling::{NameMap, Options, ibnetdiscover, lldp};
use topo_order_formats::topology::parse_topology;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = NameMap::parse(text);
    for (physical, as_blocks) in [(false, false), (true, false), (false, true)] {
        let options = Options { physical, ..Options::default() };
        let configuration = match ibnetdiscover::parse(text).or_else(|_| lldp::parse(text)) {
            Ok(fabric) => Configuration::of_cabling(&fabric, &options),
            Err(_) => {
                parse_topology(text).and_then(|it| Configuration::of_topology(&it, &options, as_blocks))
            }
        };
        let Ok(configuration) = &configuration else { continue };
        let Ok(blocks) = as_blocks.then(|| Blocks::new(configuration, &[])).transpose() else { continue };
        let mut conf = Vec::new();
        Writer { configuration, blocks: blocks.as_ref(), comments: true }.conf(&mut conf).unwrap();
        let written = parse_topology(str::from_utf8(&conf).unwrap()).unwrap();
        assert_eq!(BTreeSet::from_iter(written.nodes()), BTreeSet::from_iter(configuration.topology.nodes()));
        walk::check(&written);
    }
});
