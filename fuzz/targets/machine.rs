//! hwloc's XML, and the kernel's files. Whatever machine they give must be divided without overlap.

#![no_main]

use std::path::Path;
use std::{env, fs, process};

use topo_order_core::binding::{Tasks, bind};
use topo_order_core::machine::Machine;
use topo_order_formats::hwloc::parse_machine;

/// The lines of the input are the texts of these files.
const FILES: [&str; 16] = [
    "sys/devices/system/cpu/online",
    "sys/devices/system/cpu/cpu0/topology/thread_siblings_list",
    "sys/devices/system/cpu/cpu0/topology/core_siblings_list",
    "sys/devices/system/cpu/cpu0/cache/index3/shared_cpu_list",
    "sys/devices/system/cpu/cpu2/topology/thread_siblings_list",
    "sys/devices/system/node/online",
    "sys/devices/system/node/node0/cpulist",
    "sys/devices/system/node/node1/cpulist",
    "sys/bus/pci/devices/0000:01:00.0/class",
    "sys/bus/pci/devices/0000:01:00.0/vendor",
    "sys/bus/pci/devices/0000:01:00.0/local_cpulist",
    "sys/class/infiniband/mlx5_0/ports/1/state",
    "sys/class/infiniband/mlx5_0/ports/1/rate",
    "sys/class/kfd/kfd/topology/nodes/1/properties",
    "proc/driver/nvidia/gpus/0000:01:00.0/information",
    "variables",
];

fn from_files(root: &Path, text: &str) -> Option<Machine> {
    let mut lines = text.lines();
    for file in FILES.map(|file| root.join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, lines.next().unwrap_or_default().replace(';', "\n")).unwrap();
    }
    let mut machine = Machine::from_sysfs(root, &[]).ok()?;
    machine.gpus = machine.visible_gpus(root, &|_| fs::read_to_string(root.join("variables")).ok()).ok()?;
    Some(machine)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let root = env::temp_dir().join(format!("topo-order-fuzz-{}", process::id()));
    let machine = if text.contains('<') { parse_machine(text, &[]).ok() } else { from_files(&root, text) };
    let Some(machine) = machine else { return };
    for (count, cpus) in [(1, None), (3, None), (2, Some(2))] {
        let Ok(bindings) = bind(&machine, &Tasks { count, cpus, ..Tasks::default() }) else { continue };
        for (task, own) in bindings.iter().enumerate() {
            assert!(!own.cpus.is_empty());
            assert!(bindings[..task].iter().all(|other| !other.cpus.overlaps(&own.cpus)));
        }
    }
});
