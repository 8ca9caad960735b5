//! Reading a machine from sysfs and from hwloc's XML.

use std::fs;

use itertools::Itertools;
use proptest::prelude::*;
use test_support::hwloc::Device::{self, *};
use test_support::hwloc::{Emulated, INTERLEAVED};
use test_support::{public_data, seeded};
use topo_order_core::machine::{Machine, Vendor};
use topo_order_formats::hwloc::parse_machine;

fn equipped(bridges: &[(u32, &[Device])]) -> Emulated {
    Emulated::synthetic(INTERLEAVED).with(bridges)
}

#[track_caller]
pub fn read_both_ways(emulated: &Emulated) -> Machine {
    let machine = emulated.machine();
    assert_eq!(machine, parse_machine(&emulated.xml, &[]).unwrap());
    machine
}

fn ports(bridges: &[(u32, &[Device])]) -> String {
    let machine = read_both_ways(&equipped(bridges));
    machine.nics.iter().filter(|nic| nic.is_up).map(|nic| &nic.port).join(" ")
}

/// The number and the NUMA node of each GPU that a process with these variables sees.
fn visible(emulated: &Emulated, variables: &[(&str, &str)]) -> anyhow::Result<String> {
    let root = emulated.root.path("");
    let variable =
        |name: &str| variables.iter().find(|(own, _)| *own == name).map(|&(_, value)| value.into());
    let gpus = Machine::from_sysfs(&root, &[])?.visible_gpus(&root, &variable)?;
    Ok(gpus.iter().map(|gpu| format!("{}@{}", gpu.number, gpu.location.numa.unwrap())).join(" "))
}

#[test]
fn cores_are_in_hwlocs_order_with_their_numa_nodes() {
    let clustered = "package:2 numa:1 l3:2 l2:2 core:2 pu:4(indexes=package:l3:l2:core)";
    for description in
        [INTERLEAVED, clustered, "package:1 numa:3 core:5 pu:1", "package:1 l3:1 numa:2 core:2 pu:2"]
    {
        let emulated = Emulated::synthetic(description);
        let machine = read_both_ways(&emulated);
        assert_eq!(machine.logical_order, emulated.cores);
        assert!(
            machine.cores.iter().all(|core| emulated.numa_nodes[core.numa as usize].overlaps(&core.cpus))
        );
    }
}

#[test]
#[ignore = "needs the public data"]
fn both_readers_agree_on_real_machines() {
    let files = ["machines", "more-machines", "cpu-layout"]
        .into_iter()
        .flat_map(|directory| fs::read_dir(public_data(directory)).unwrap());
    let files = files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "xml");
    let texts = files.map(|path| fs::read_to_string(path).unwrap()).collect_vec();
    assert!(texts.len() >= 15);
    texts.into_iter().for_each(|xml| _ = read_both_ways(&Emulated::new(xml)));
}

#[test]
fn each_vendors_gpus_are_found_and_management_displays_are_not() {
    for (gpus, vendor) in
        [([Nvidia; 2], Vendor::Nvidia), ([Amd(0), Amd(1)], Vendor::Amd), ([Intel; 2], Vendor::Intel)]
    {
        let machine =
            read_both_ways(&equipped(&[(0, &[ManagementDisplay]), (3, &gpus[..1]), (1, &gpus[1..])]));
        let found = machine.gpus.iter().map(|gpu| (gpu.vendor, gpu.number, gpu.location.numa)).collect_vec();
        assert_eq!(found, [(vendor, 0, Some(3)), (vendor, 1, Some(1))]);
    }
}

#[test]
fn only_live_ports_of_the_fabric_count() {
    assert_eq!(
        ports(&[(0, &[Ethernet("mlx5_0"), DeadInfiniBand("mlx5_1"), InfiniBand("mlx5_2")])]),
        "mlx5_2:1"
    );
    assert_eq!(ports(&[(0, &[Ethernet("mlx5_0"), DeadInfiniBand("mlx5_1")])]), "");
    assert_eq!(ports(&[(0, &[Ethernet("mlx5_1")]), (2, &[Ethernet("mlx5_0")])]), "mlx5_1:1 mlx5_0:1");
    assert_eq!(
        ports(&[(0, &[Ethernet("bnxt_re0"), Slingshot("hsn0")]), (2, &[Slingshot("hsn1")])]),
        "cxi0 cxi1"
    );
    assert_eq!(ports(&[(0, &[Efa("rdmap16s0")])]), "rdmap16s0");
}

#[test]
fn the_type_of_a_device_is_read_by_the_files_version() {
    let xml = equipped(&[(0, &[InfiniBand("device")])]).xml;
    let (_, objects) = xml.split_once("<topology").unwrap().1.split_once('>').unwrap();
    for (version, kind, is_nic) in [
        ("", r#""3""#, true),
        (r#"version="2.0""#, r#""3""#, true),
        (r#"version="2.0""#, r#""3" subtype="BXI""#, false),
        (r#"version="3.0""#, r#""3" subtype="CXLMem""#, false),
        (r#"version="3.0""#, r#""16""#, false),
        (r#"version="3.0""#, r#""48""#, true),
    ] {
        let objects = objects.replace(r#"osdev_type="3""#, &format!("osdev_type={kind}"));
        let machine = parse_machine(&format!("<topology {version}>{objects}"), &[]).unwrap();
        assert_eq!(!machine.nics.is_empty(), is_nic, "{version} {kind}");
    }
}

#[test]
fn cpus_that_a_file_does_not_allow_are_left_out_as_in_a_cgroup() {
    let emulated = Emulated::synthetic("package:2 numa:1 core:2 pu:2").with(&[(1, &[Nvidia])]);
    let read = |mask: &str| parse_machine(&emulated.xml.replace(r#"allowed_cpuset="0x000000ff""#, mask), &[]);
    let allowed = "0,2-3".parse().unwrap();
    for mask in [r#"allowed_cpuset="0x0000000d""#, r#"allowed_cpuset="0xf...f" online_cpuset="0x0000000d""#] {
        assert_eq!(read(mask).unwrap(), emulated.read(&allowed, &allowed));
    }
    assert!(read(r#"allowed_cpuset="0x0""#).unwrap_err().to_string().contains("allowed_cpuset leaves none"));
}

#[test]
fn slow_ethernet_beside_fast_ethernet_is_for_management() {
    let emulated = equipped(&[(0, &[Ethernet("mlx5_0"), Ethernet("mlx5_1")])]);
    emulated.root.write("sys/class/infiniband/mlx5_0/ports/1/rate", "25 Gb/sec (1X EDR)\n");
    emulated.root.write("sys/class/infiniband/mlx5_1/ports/1/rate", "400 Gb/sec (4X NDR)\n");
    assert_eq!(emulated.machine().nics.iter().map(|nic| &nic.name).collect_vec(), ["mlx5_1"]);
}

#[test]
fn cuda_counts_by_address_and_reads_its_list_up_to_a_bad_entry() {
    let emulated = equipped(&[(3, &[Nvidia]), (2, &[Nvidia]), (0, &[Nvidia])]);
    for (bus, minor) in [(10, 2), (20, 0), (30, 1)] {
        let information = format!("GPU UUID: \t GPU-{bus}ab\nDevice Minor: \t {minor}\n");
        emulated.root.write(&format!("proc/driver/nvidia/gpus/0000:{bus}:00.0/information"), information);
    }
    let under = |list| visible(&emulated, &[("CUDA_VISIBLE_DEVICES", list)]);
    for (list, expected) in
        [("2,0", "2@0 0@3"), ("1,7,0", "1@2"), ("GPU-30,0", "2@0 0@3"), ("", ""), ("-1", "")]
    {
        assert_eq!(under(list).unwrap(), expected);
    }
    assert!(under("MIG-77").unwrap_err().to_string().contains("no PCI address is known for \"MIG-77\""));
}

#[test]
fn rocm_counts_by_its_driver_and_hip_chooses_among_those() {
    let emulated = equipped(&[(0, &[Amd(2)]), (1, &[Amd(0)]), (2, &[Amd(1)])]);
    read_both_ways(&emulated);
    assert_eq!(visible(&emulated, &[]).unwrap(), "0@1 1@2 2@0");
    let rocr = ("ROCR_VISIBLE_DEVICES", "1,2");
    assert_eq!(visible(&emulated, &[rocr, ("CUDA_VISIBLE_DEVICES", "1,2")]).unwrap(), "1@2 2@0");
    assert_eq!(visible(&emulated, &[rocr, ("HIP_VISIBLE_DEVICES", "1")]).unwrap(), "2@0");
}

#[test]
fn partitions_and_tiles_are_gpus_of_their_own() {
    let amd = equipped(&[(1, &[Amd(0)])]);
    let partition = format!("simd_count 152\nlocation_id {}\ndrm_render_minor 129\n", 16 << 8 | 1);
    amd.root.write("sys/class/kfd/kfd/topology/nodes/5/properties", partition);
    assert_eq!(visible(&amd, &[]).unwrap(), "0@1 1@1");

    let intel = equipped(&[(1, &[Intel]), (2, &[Intel])]);
    for (bus, tile) in [10, 20].into_iter().cartesian_product(0..2) {
        intel.root.write(&format!("sys/bus/pci/devices/0000:{bus}:00.0/tile{tile}/id"), "");
    }
    assert_eq!(visible(&intel, &[]).unwrap(), "0@1 1@1 2@2 3@2");
    assert_eq!(visible(&intel, &[("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE")]).unwrap(), "0@1 1@2");
}

#[test]
fn a_gpu_that_is_said_to_be_beside_every_core_has_no_known_place() {
    let emulated = equipped(&[(1, &[Nvidia])]);
    emulated.machine().check_locality().unwrap();
    for cpus in ["0-31\n", "\n"] {
        emulated.root.write("sys/bus/pci/devices/0000:10:00.0/local_cpulist", cpus);
        assert!(
            emulated
                .machine()
                .check_locality()
                .unwrap_err()
                .to_string()
                .contains("GPU 0 (0000:10:00.0) has no NUMA")
        );
    }
}

#[test]
fn bad_xml_is_refused_with_its_place() {
    let refusal = |xml: &str| format!("{:#}", parse_machine(xml, &[]).unwrap_err());
    let cpu = |id| format!("<object type=\"PU\" os_index=\"{id}\"/>");
    let machine = |inside: String| format!("<topology>\n{inside}</topology>");
    assert!(refusal("CPU(s): 64").contains("lstopo"));
    assert!(refusal(&machine(cpu("x"))).contains("line 2: \"x\" is not an id"));
    assert!(refusal(&machine(cpu("9000"))).contains("below 8192"));
    assert!(refusal(&machine(cpu("1").repeat(2))).contains("CPU 1 is described twice"));
    assert!(
        refusal(&machine("<object>".repeat(99) + &"</object>".repeat(99))).contains("nested more than 64")
    );
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn both_readers_give_the_same_machine(
        sizes in [1..3u32, 1..4u32, 1..3u32, 1..4u32, 1..3u32],
        bridges in prop::collection::vec((0..6u32, any::<bool>()), 0..5),
    ) {
        let [packages, numa, caches, cores, threads] = sizes;
        let description = format!("package:{packages} numa:{numa} l3:{caches} core:{cores} pu:{threads}");
        let nics = ["mlx5_3", "mlx5_0", "mlx5_2", "mlx5_1"].map(|name| [Nvidia, InfiniBand(name)]);
        let bridges = bridges.iter().zip(&nics).map(|(&(node, has_gpu), both)| {
            (node % (packages * numa), &both[usize::from(!has_gpu)..])
        });
        read_both_ways(&Emulated::synthetic(&description).with(&bridges.collect_vec()));
    }
}
