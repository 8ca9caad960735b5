//! Nodes that are modelled on public bug reports, and more real ones, through both readers.

use std::fs;
use std::os::unix::fs::symlink;

use itertools::Itertools;
use test_support::hwloc::Emulated;
use test_support::repository;
use topo_order_core::binding::{Binding, Mode, Tasks, bind};
use topo_order_core::machine::Machine;

use crate::machine::read_both_ways;

fn read_fixture(name: &str) -> String {
    fs::read_to_string(repository(&format!("tests/machines/field/{name}.xml"))).unwrap()
}

fn bind_one_core_each(machine: &Machine, count: usize) -> Vec<Binding> {
    bind(machine, &Tasks { count, cpus: Some(1), ..Tasks::default() }).unwrap()
}

/// The value of the variable `name` for each task under `--topo-bind=own`.
fn list_values(machine: &Machine, task_count: usize, name: &str) -> String {
    let find_value = |binding: &Binding| {
        let mut variables = binding.variables(Mode::Own, &|_| None).into_iter();
        variables.find(|&(key, _)| key == name).map_or("-".into(), |(_, value)| value)
    };
    bind_one_core_each(machine, task_count).iter().map(find_value).join(" ")
}

#[test]
fn reported_nodes_get_the_expected_devices() {
    for (fixture, task_count, variable, expected) in [
        ("nvswitch-management-ports", 2, "TOPO_ORDER_NICS", "mlx5_4 mlx5_5"),
        ("smi-subdevices", 4, "UCX_NET_DEVICES", "mlx5_0:1 mlx5_1:1 mlx5_0:1 mlx5_1:1"),
        ("virtual-functions", 2, "TOPO_ORDER_NICS", "mlx5_0 mlx5_1"),
        ("gpu-without-switch-nic", 3, "TOPO_ORDER_NICS", "mlx5_0 mlx5_1 mlx5_2"),
        ("omni-path", 2, "HFI_UNIT", "0 1"),
        ("omni-path", 2, "FI_OPX_HFI_SELECT", "0 1"),
        ("level-zero-flat", 2, "ZE_AFFINITY_MASK", "0,1 2,3"),
        ("level-zero-flat", 2, "ZE_FLAT_DEVICE_HIERARCHY", "FLAT FLAT"),
        ("efficiency-cores", 2, "MUSCLE_BIND_LIST", "2 3"),
    ] {
        let machine = read_both_ways(&Emulated::new(read_fixture(fixture)));
        assert_eq!(list_values(&machine, task_count, variable), expected, "{fixture}");
    }
}

#[test]
fn composite_hierarchy_gives_cards_or_their_sub_devices() {
    let mut machine = read_both_ways(&Emulated::new(read_fixture("level-zero-flat")));
    machine.apply_gpu_hierarchy(&|_| Some("COMPOSITE".into()));
    for (task_count, expected) in [(1, "0,1"), (2, "0 1"), (3, "0.0 1 0.1"), (4, "0.0 1.0 0.1 1.1")] {
        assert_eq!(list_values(&machine, task_count, "ZE_AFFINITY_MASK"), expected);
    }
}

#[test]
fn intels_efficiency_cores_are_found_by_their_type() {
    let xml = read_fixture("efficiency-cores")
        .replace(r#""LinuxCapacity" value="700""#, r#""CoreType" value="IntelCore""#)
        .replace(r#""LinuxCapacity" value="1000""#, r#""CoreType" value="IntelAtom""#);
    let machine = read_both_ways(&Emulated::new(xml));
    assert_eq!(list_values(&machine, 3, "MUSCLE_BIND_LIST"), "0 1 2");
}

#[test]
fn virtual_function_counts_only_without_its_physical_function() {
    let emulated = Emulated::new(read_fixture("virtual-functions"));
    let list_nics = || emulated.machine().nics.iter().map(|nic| &nic.name).join(" ");
    symlink("../0000:51:00.0", emulated.root.path("sys/bus/pci/devices/0000:52:00.0/physfn")).unwrap();
    assert_eq!(list_nics(), "mlx5_0");
    // As in a container that has only the virtual functions.
    fs::remove_dir_all(emulated.root.path("sys/class/infiniband/mlx5_0")).unwrap();
    assert_eq!(list_nics(), "mlx5_2 mlx5_3 mlx5_4 mlx5_5 mlx5_1");
}

#[test]
#[ignore = "needs the public data"]
fn more_real_nodes_get_their_known_answers() {
    let read = |name| read_both_ways(&Emulated::of_public(&format!("more-machines/{name}")));
    let list_numa_nodes = |machine: &Machine| {
        bind_one_core_each(machine, machine.gpus.len()).iter().map(|binding| &binding.numa).join("")
    };
    let juwels = read("juwels-booster-a100");
    assert_eq!(list_numa_nodes(&juwels), "3175");
    assert_eq!(list_values(&juwels, 4, "TOPO_ORDER_NICS"), "mlx5_1 mlx5_0 mlx5_3 mlx5_2");
    assert_eq!(list_numa_nodes(&read("dell-xe8640-h100")), "3175");
    assert_eq!(list_numa_nodes(&read("intel-flat-4gpu")), "00001111");
    let tuolumne = read("tuolumne-mi300a-cpx");
    assert_eq!(list_numa_nodes(&tuolumne), (0..24).map(|gpu| gpu / 6).join(""));
    assert_eq!(
        list_values(&tuolumne, 24, "TOPO_ORDER_NICS"),
        (0..24).map(|gpu| format!("hsi{}", gpu / 6)).join(" ")
    );
    assert_eq!(list_values(&read("dgx-gb10"), 10, "MUSCLE_BIND_LIST"), "5 6 7 8 9 15 16 17 18 19");
    assert_eq!(list_values(&read("strix-point"), 4, "MUSCLE_BIND_LIST"), "0,12 1,13 2,14 3,15");
}
