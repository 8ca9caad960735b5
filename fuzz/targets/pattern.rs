//! Patterns, placed on small jobs. Each must load again as it displays, and keep every node's task count.

#![no_main]

use topo_order_core::placement::{Pattern, Request, place_ranks};
use topo_order_core::topology::{Start, Tree};
use topo_order_formats::topology::parse_topology;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if text.to_lowercase().contains("traffic") {
        return;
    }
    let Ok(pattern) = Pattern::load(text) else { return };
    assert_eq!(Pattern::load(&pattern.to_string()).unwrap().to_string(), pattern.to_string());
    let topology = parse_topology("SwitchName=a Nodes=n1,n3\nSwitchName=b Nodes=n2,n4").unwrap();
    for (tasks, gpus) in [([3; 4], None), ([1; 4], None), ([1; 4], Some(6)), ([4, 2, 4, 2], Some(4))] {
        let job = Request::in_blocks("n[1-4]".parse().unwrap(), &tasks).unwrap().with_resources(None, gpus);
        if let Ok(plan) = place_ranks(&job, &Tree::new(&topology, job.hosts(), Start::FirstNode), &pattern) {
            let mut counts = [0; 4];
            plan.original_index_of_rank().iter().for_each(|&node| counts[node as usize] += 1);
            assert_eq!(counts, tasks);
        }
    }
});
