//! plan.json, and a plan as srun packs it. Every file must come out of a plan that was accepted.

#![no_main]

use topo_order_core::launch::files::{File, Hardware};
use topo_order_core::launch::plan_json;
use topo_order_core::packing::unpack;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let plans = [plan_json::read(bytes).map(|(plan, _)| plan), unpack(bytes)];
    for plan in plans.iter().flatten().filter(|plan| plan.node_of_rank().len() < 100_000) {
        File::ALL
            .iter()
            .for_each(|file| file.write(plan, &Hardware::default(), &mut std::io::sink()).unwrap());
    }
});
