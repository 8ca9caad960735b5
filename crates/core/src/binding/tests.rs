//! Dividing a machine that is built without a reader.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Binding, Mode, Tasks, bind};
use crate::machine::{Core, Machine, PciId, Port, RdmaPort, list_gpus, select_nics};

/// Two packages of 8 cores of 2 threads. GPUs 0 and 1 are on the second. NICs a to d are beside the GPUs.
pub(crate) fn create_gpu_machine() -> Machine {
    let cores = (0..32).step_by(2).map(|cpu| Core {
        cpus: [cpu, cpu + 1].into_iter().collect(),
        package: cpu / 16 * 16,
        numa: cpu / 16,
        cache: cpu / 8 * 8,
        is_efficiency_core: false,
    });
    let mut machine = Machine::from_cores(cores.collect());
    let locate = |index: usize, bus| {
        let cpus = if index < 2 { 16..32 } else { 0..16 };
        machine.locate(vec![format!("pci{index}"), format!("0000:{index}{bus}:00.0")], &cpus.collect())
    };
    let gpu_id = PciId { class: 0x0302, vendor: 0x10de, device: 0 };
    let gpus = list_gpus(&(0..4).filter_map(|index| gpu_id.to_card(|| locate(index, 0))).collect_vec());
    let ports = ["a", "b", "c", "d"].into_iter().enumerate().map(|(index, device_name)| {
        let port = RdmaPort { device_name, number: "1", is_ethernet: false, is_up: true };
        Port::from_rdma(port, PciId::default(), 400, locate(index, 1))
    });
    (machine.nics, machine.gpus) = (select_nics(&ports.collect_vec(), &gpus, &[]), gpus);
    machine
}

fn create_tasks(count: usize, cpus: Option<usize>) -> Tasks<'static> {
    Tasks { count, cpus, ..Tasks::default() }
}

/// Each task's CPUs, GPUs and NICs.
fn format_bindings(machine: &Machine, tasks: Tasks) -> String {
    let format = |own: &Binding| {
        format!("{} {} {}", own.cpus, own.gpu_numbers().iter().join(","), own.nic_names().join(","))
    };
    bind(machine, &tasks).unwrap().iter().map(format).join(" | ")
}

pub(super) fn lookup(variables: &[(&str, &str)]) -> impl Fn(&str) -> Option<String> {
    let variables: BTreeMap<String, String> =
        variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    move |name| variables.get(name).cloned()
}

fn collect_variables(
    binding: &Binding,
    mode: Mode,
    variables: &[(&str, &str)],
) -> BTreeMap<&'static str, String> {
    binding.variables(mode, &lookup(variables)).into_iter().collect()
}

#[test]
fn task_i_gets_gpu_i_and_uneven_counts_divide_evenly() {
    let machine = create_gpu_machine();
    assert_eq!(
        format_bindings(&machine, create_tasks(4, None)),
        "16-23 0 a | 24-31 1 b | 0-7 2 c | 8-15 3 d"
    );
    assert_eq!(
        format_bindings(&machine, create_tasks(4, Some(2))),
        "16-19 0 a | 24-27 1 b | 0-3 2 c | 8-11 3 d"
    );
    assert_eq!(format_bindings(&machine, create_tasks(2, None)), "16-31 0,1 a,b | 0-15 2,3 c,d");
    assert_eq!(
        format_bindings(&machine, create_tasks(8, None)),
        "16-19 0 a | 24-27 1 b | 0-3 2 c | 8-11 3 d | 20-23 0 a | 28-31 1 b | 4-7 2 c | 12-15 3 d"
    );
}

#[test]
fn cores_follow_the_gpu_that_a_task_sees_and_given_cpus_stay() {
    let machine = create_gpu_machine();
    let seen = [3, 0].map(|gpu| vec![machine.gpus[gpu].clone()]);
    assert_eq!(
        format_bindings(&machine, Tasks { seen_gpus: Some(&seen), ..create_tasks(2, None) }),
        "0-15 3 d | 16-31 0 a"
    );
    let given = ["1", "2"].map(|cpus| cpus.parse().unwrap());
    assert_eq!(
        format_bindings(&machine, Tasks { given_cpus: Some(&given), ..create_tasks(2, None) }),
        "1 0,1 a,b | 2 2,3 c,d"
    );
}

#[test]
fn variables_tell_of_the_binding_and_the_users_own_win() {
    let binding = bind(&create_gpu_machine(), &create_tasks(4, None)).unwrap().remove(2);
    assert_eq!(
        collect_variables(&binding, Mode::Own, &[])
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .join(" "),
        "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=2 MUSCLE_BIND_LIST=0,1,2,3,4,5,6,7 MUSCLE_BIND_MASK=FF \
         MUSCLE_THREADS=4 NVSHMEM_HCA_LIST=c:1 OMP_NUM_THREADS=4 \
         TOPO_ORDER_GPUS=2 TOPO_ORDER_NICS=c UCX_NET_DEVICES=c:1"
    );
    let has = |mode, variables: &[_], name| collect_variables(&binding, mode, variables).contains_key(name);
    assert!(!has(Mode::Near, &[], "CUDA_VISIBLE_DEVICES") && !has(Mode::Near, &[], "UCX_NET_DEVICES"));
    for name in ["CUDA_VISIBLE_DEVICES", "UCX_NET_DEVICES", "OMP_NUM_THREADS"] {
        assert!(!has(Mode::Own, &[(name, "1")], name), "{name}");
    }
    assert!(has(
        Mode::Own,
        &[("CUDA_VISIBLE_DEVICES", "0,1,2,3"), ("SLURM_STEP_GPUS", "0")],
        "CUDA_VISIBLE_DEVICES"
    ));
}

#[test]
fn performance_cores_are_divided_evenly_before_efficiency_cores() {
    let mut machine = create_gpu_machine();
    machine.confine(&(0..16).collect());
    machine.gpus.clear();
    machine.mark_efficiency_cores(|cpu| Some(if cpu < 8 { 700 } else { 1000 + cpu }));
    let format_cpus = |tasks| bind(&machine, &tasks).unwrap().iter().map(|own| &own.cpus).join(" ");
    assert_eq!(format_cpus(create_tasks(2, Some(2))), "8-11 12-15");
    assert_eq!(format_cpus(create_tasks(2, None)), "0-3,8-11 4-7,12-15");
}
