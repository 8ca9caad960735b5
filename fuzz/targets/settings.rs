//! Slurm's variables, counts, CPU lists, time limits and plugstack arguments.

#![no_main]

use topo_order_core::job::Settings;
use topo_order_core::machine::CpuSet;
use topo_order_core::slurm::Allocation;
use topo_order_formats::time_limit::TimeLimit;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let variable = |name: &str| {
        Some(text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix("="))?.to_owned())
    };
    let _ = Allocation::from_environment(&variable);
    let _ = Settings::parse(text.split_whitespace());
    let _ = text.parse::<TimeLimit>().map(|limit| limit.to_string());
    let _ = text.parse::<CpuSet>().map(|cpus| cpus.mask());
});
