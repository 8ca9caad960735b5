//! Dividing a machine among tasks, and what each is told.

use std::collections::BTreeMap;
use std::fs;

use itertools::Itertools;
use proptest::prelude::*;
use test_support::hwloc::Device::{self, *};
use test_support::hwloc::Emulated;
use test_support::{public_data, seeded};
use topo_order_core::binding::{Binding, Crossings, Mode, Tasks, bind};
use topo_order_core::machine::{Core, CpuSet, Machine};
use topo_order_core::placement::Pattern;
use topo_order_core::traffic::Traffic;
use topo_order_formats::hwloc::parse_machine;

fn machine(description: &str, bridges: &[(u32, &[Device])]) -> Machine {
    parse_machine(&Emulated::synthetic(description).with(bridges).xml, &[]).unwrap()
}

fn tasks(count: usize, cpus: Option<usize>) -> Tasks<'static> {
    Tasks { count, cpus, ..Tasks::default() }
}

/// Each task's CPUs, GPUs and NICs.
fn shown(machine: &Machine, tasks: Tasks) -> String {
    let one = |own: &Binding| {
        let parts = [own.cpus.to_string(), own.gpu_numbers().iter().join(","), own.nic_names().join(",")];
        parts.iter().filter(|part| !part.is_empty()).join(" ")
    };
    bind(machine, &tasks).unwrap().iter().map(one).join(" | ")
}

fn lookup<'a>(variables: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<String> + 'a {
    |name| variables.iter().find(|(own, _)| *own == name).map(|&(_, value)| value.into())
}

fn told(binding: &Binding, mode: Mode, variables: &[(&str, &str)]) -> BTreeMap<&'static str, String> {
    binding.variables(mode, &lookup(variables)).into_iter().collect()
}

#[test]
fn tasks_spread_over_equally_near_nics() {
    let machine = machine("package:2 numa:1 core:2 pu:1", &[(0, &[InfiniBand("a"), InfiniBand("b")])]);
    assert_eq!(shown(&machine, tasks(4, None)), "0 a | 1 b | 2 a | 3 b");
}

#[test]
fn a_gpu_without_a_nic_gets_only_one_of_its_neighbours() {
    let devices: [(_, &[_]); 3] =
        [(0, &[Nvidia]), (0, &[Nvidia, InfiniBand("a")]), (0, &[Nvidia, InfiniBand("b")])];
    assert_eq!(
        shown(&machine("package:1 numa:1 core:3 pu:1", &devices), tasks(3, None)),
        "0 0 a | 1 1 a | 2 2 b"
    );
}

#[test]
fn tasks_share_cores_only_where_those_are_too_few() {
    let machine = machine("package:1 numa:1 core:4 pu:2", &[]);
    assert_eq!(shown(&machine, tasks(2, Some(2))), "0-3 | 4-7");
    assert_eq!(shown(&machine, tasks(4, Some(2))), "0-1 | 2-3 | 4-5 | 6-7");
    assert_eq!(shown(&machine, tasks(8, None)), (0..8).join(" | "));
    assert_eq!(
        bind(&machine, &tasks(3, Some(3))).unwrap_err().to_string(),
        "3 tasks need 9 CPUs, but only 8 are available"
    );
}

#[test]
fn every_task_gets_some_of_its_gpus_cores_even_if_it_then_straddles() {
    let machine = machine("package:2 numa:1 core:4 pu:1", &[(0, &[Nvidia, Nvidia])]);
    assert_eq!(shown(&machine, tasks(2, None)), "0-1,4-5 0 | 2-3,6-7 1");
    assert_eq!(shown(&machine, tasks(2, Some(2))), "0-1 0 | 2-3 1");
}

#[test]
fn a_far_core_is_better_than_a_shared_one() {
    let machine = machine("package:2 numa:1 core:2 pu:2", &[(0, &[Nvidia])]);
    assert_eq!(shown(&machine, tasks(5, None)), "0 0 | 1 0 | 2 0 | 6 0 | 4 0");
}

#[test]
fn cores_with_unlike_counts_of_threads_are_not_shared() {
    let mut hybrid = machine("package:1 numa:1 core:14 pu:2", &[]);
    hybrid.confine(&(0..12).chain((12..28).step_by(2)).collect());
    assert_eq!(shown(&hybrid, tasks(6, Some(3))), "0-1,12 | 2-3,14 | 4-5,16 | 6-7,18 | 8-9,20 | 10-11,22");
    assert_eq!(shown(&hybrid, tasks(4, Some(4))), "0-3 | 4-7 | 8-11 | 12,14,16,18");
}

#[test]
fn numa_nodes_and_caches_are_scored_however_they_nest() {
    let chain = Traffic::new(8, (0..7).map(|rank| (rank, rank + 1, 1)).collect()).unwrap();
    for (description, numa, cache) in [
        ("package:2 l3:1 numa:2 core:2 pu:1", 3, 1),
        ("numa:1 package:2 l3:2 core:2 pu:1", 0, 3),
        ("package:2 numa:1 l3:2 core:2 pu:1", 1, 3),
    ] {
        let machine = machine(description, &[]);
        let bindings = bind(&machine, &tasks(8, None)).unwrap();
        assert_eq!(Crossings::of(&machine, &bindings, &chain), Crossings { numa, cache }, "{description}");
    }
}

#[test]
#[ignore = "needs the public data"]
fn real_machines_get_their_known_answers() {
    let read =
        |name| parse_machine(&fs::read_to_string(public_data(&format!("machines/{name}.xml"))).unwrap(), &[]);
    // For each task, its lowest CPU and its first NIC.
    for (name, expected) in [
        ("tioga-mi250x", "48 hsi0,56 hsi0,16 hsi1,24 hsi1,0 hsi2,8 hsi2,32 hsi3,40 hsi3"),
        ("tuolumne-mi300a-spx", "0 hsi0,24 hsi1,48 hsi2,72 hsi3"),
        ("corona-mi50-8gpu", "18 mlx5_0,12 mlx5_0,0 mlx5_0,6 mlx5_0,42 mlx5_0,36 mlx5_0,24 mlx5_0,30 mlx5_0"),
        // Its first two InfiniBand ports are down.
        ("lenovo-turin-h200", "16 mlx5_4,32 mlx5_5,96 mlx5_4,112 mlx5_5"),
    ] {
        let machine = read(name).unwrap();
        let bindings = bind(&machine, &tasks(machine.gpus.len(), Some(6))).unwrap();
        let seen =
            bindings.iter().map(|own| format!("{} {}", own.cpus.lowest(), own.nic_names()[0])).join(",");
        assert_eq!(seen, expected, "{name}");
    }
    let p5 = bind(&read("aws-p5-h100").unwrap(), &tasks(8, None)).unwrap();
    assert!(p5.iter().all(|own| own.nics.len() == 4) && p5.iter().flat_map(Binding::nic_names).all_unique());
}

#[test]
fn a_grid_is_cut_into_blocks_for_the_numa_nodes() {
    let machine = machine("package:2 numa:4 l3:1 core:8 pu:1", &[]);
    let traffic = Pattern::load("grid:4x4x4").unwrap().among(64, &(0..64).collect_vec()).unwrap();
    let crossing = |tasks| Crossings::of(&machine, &bind(&machine, &tasks).unwrap(), &traffic).numa;
    // Cubes of 2x2x2 are parted by three planes of 16 links.
    assert_eq!(crossing(tasks(64, None)), 64);
    assert_eq!(crossing(Tasks { traffic: Some(&traffic), ..tasks(64, None) }), 48);
}

#[test]
fn own_narrows_amds_and_intels_gpus_and_their_fabrics() {
    let second = |devices: &[Device], variables: &[_]| {
        let machine = machine("package:1 numa:2 core:2 pu:1", &[(0, &devices[..2]), (1, &devices[2..])]);
        told(&bind(&machine, &tasks(2, None)).unwrap()[1], Mode::Own, variables)
    };
    let slurms =
        [("ROCR_VISIBLE_DEVICES", "0,1"), ("CUDA_VISIBLE_DEVICES", "0,1"), ("SLURM_STEP_GPUS", "0,1")];
    let amd = second(&[Amd(0), Slingshot("hsn0"), Amd(1), Slingshot("hsn1")], &slurms);
    assert_eq!(
        ["ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "MPICH_OFI_NIC_MAPPING"].map(|name| &amd[name]),
        ["1", "0", "0:0;1:1"]
    );
    let intel = second(&[Intel, Efa("a"), Intel, Efa("b")], &[]);
    assert_eq!(["ZE_AFFINITY_MASK", "MPIR_CVAR_CH4_OFI_PREF_NIC"].map(|name| &intel[name]), ["1", "1"]);
    // NCCL reads libfabric's variables too.
    assert!(amd.keys().chain(intel.keys()).all(|name| !name.starts_with("FI_")));
    let devices = [Amd(0), Slingshot("hsn0"), Amd(1), Slingshot("hsn1")];
    for name in ["MPICH_OFI_NIC_POLICY", "FI_CXI_DEVICE_NAME"] {
        assert!(!second(&devices, &[(name, "own")]).contains_key("MPICH_OFI_NIC_MAPPING"), "{name}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn tasks_get_equal_and_separate_shares_beside_their_gpus(
        sizes in [1..3u32, 1..4u32, 1..3u32, 1..5u32, 1..3u32],
        homes in prop::collection::vec(0..6u32, 0..6),
        taken in prop::collection::vec(0..48usize, 0..8),
        count in 1..12usize,
        asked in prop::option::of(1..5usize),
    ) {
        let [packages, numa, caches, cores, threads] = sizes;
        let bridges = homes.iter().map(|home| (home % (packages * numa), &[Nvidia][..])).collect_vec();
        let mut machine = machine(&format!("package:{packages} numa:{numa} l3:{caches} core:{cores} pu:{threads}"), &bridges);
        // Another job has some of the cores.
        let ours = machine.cores.iter().enumerate().filter(|(index, _)| !taken.contains(index));
        let ours: CpuSet = ours.flat_map(|(_, core)| core.cpus.iter()).collect();
        machine.confine(&ours);
        let outcome = bind(&machine, &tasks(count, asked));
        prop_assert_eq!(outcome.is_ok(), count * asked.unwrap_or(1) <= ours.len());
        let Ok(bindings) = outcome else { return Ok(()) };

        let cpus = bindings.iter().flat_map(|own| own.cpus.iter()).collect_vec();
        prop_assert!(cpus.iter().all_unique() && cpus.iter().all(|&cpu| ours.contains(cpu)));
        prop_assert!(bindings.iter().map(|own| own.cpus.len()).all_equal());
        prop_assert!(bindings[0].cpus.len() >= asked.unwrap_or(1));
        if count * asked.unwrap_or(1) <= machine.cores.len() {
            prop_assert!(bindings.iter().all(|own| own.cpus.len() == own.cores * threads as usize));
        }
        // A task has far CPUs only if no near core is left over, or with a task that is far from it too.
        for own in bindings.iter().filter(|own| own.gpus.len() == 1) {
            let near = &own.gpus[0].location.cpus;
            let has_claim = |other: &&Binding| other.gpus.iter().any(|gpu| gpu.location.cpus == *near);
            let is_used_well = |core: &Core| bindings.iter().filter(has_claim).any(|other| other.cpus.overlaps(&core.cpus));
            let is_all_near = own.cpus.iter().all(|cpu| near.contains(cpu));
            prop_assert!(is_all_near || machine.cores_of(near).all(is_used_well));
        }
    }

    #[test]
    fn no_core_is_shared_while_another_is_idle(
        threads in 2..5u32,
        homes in prop::collection::vec(0..4u32, 0..4),
        taken in prop::collection::vec(0..48u32, 0..12),
    ) {
        let bridges = homes.iter().map(|&home| (home, &[Nvidia][..])).collect_vec();
        let mut machine = machine(&format!("package:2 numa:2 core:3 pu:{threads}"), &bridges);
        machine.confine(&(0..48).filter(|cpu| !taken.contains(cpu)).collect());
        for (count, asked) in (2..20).cartesian_product([None, Some(2), Some(3), Some(5)]) {
            let Ok(bindings) = bind(&machine, &tasks(count, asked)) else { continue };
            let users = |core: &Core| bindings.iter().filter(|own| own.cpus.overlaps(&core.cpus)).count();
            let users = machine.cores.iter().map(users).collect_vec();
            prop_assert!(!users.contains(&0) || users.iter().all(|&users| users <= 1), "{count} x {asked:?}");
            prop_assert!(bindings.iter().all(|own| own.cpus.len() >= asked.unwrap_or(1)));
        }
    }

    #[test]
    fn following_traffic_only_exchanges_shares_and_never_scores_worse(
        flows in prop::collection::vec((0..12u32, 0..12u32, 1..100u64), 1..40),
    ) {
        let machine = machine("package:2 numa:2 l3:2 core:3 pu:1", &[]);
        let traffic = Traffic::new(12, flows).unwrap();
        let [in_order, moved] = [None, Some(&traffic)].map(|traffic| bind(&machine, &Tasks { traffic, ..tasks(12, None) }).unwrap());
        prop_assert_eq!(moved.iter().counts(), in_order.iter().counts());
        prop_assert!(Crossings::of(&machine, &moved, &traffic) <= Crossings::of(&machine, &in_order, &traffic));
    }
}
