//! Reading a machine's cores, and dividing them among ranks.

use itertools::Itertools;
use proptest::prelude::*;
use test_support::hwloc::{Emulated, INTERLEAVED};
use test_support::seeded;
use topo_order_core::binding::{Tasks, bind};
use topo_order_core::machine::{CpuSet, Machine, deal_evenly};

fn set(list: &str) -> CpuSet {
    list.parse().unwrap()
}

fn share(machine: &Machine, count: usize, width: usize) -> Vec<CpuSet> {
    let mut machine = machine.clone();
    machine.forget_devices();
    let bindings = bind(&machine, &Tasks { count, cpus: Some(width), ..Tasks::default() }).unwrap();
    bindings.into_iter().map(|binding| binding.cpus).collect()
}

fn shown(shares: &[CpuSet]) -> String {
    shares.iter().join(" ")
}

/// For every width, and for full and half-full nodes.
fn check_shares(emulated: &Emulated) {
    let machine = emulated.machine();
    assert_eq!(machine.logical_order, emulated.cores);
    assert_eq!(
        machine.cores.iter().map(|core| &core.cpus).collect_vec(),
        emulated.cores.iter().collect_vec()
    );
    let is_within = |part: &CpuSet, whole: &CpuSet| part.iter().all(|cpu| whole.contains(cpu));
    let cores_in = |cpus: &CpuSet| emulated.cores.iter().filter(|core| is_within(core, cpus)).collect_vec();
    let cores = emulated.cores.len();
    for (width, fraction) in (1..=cores).cartesian_product([1, 2]) {
        let ranks = (cores / width).div_ceil(fraction);
        let shares = share(&machine, ranks, width);
        assert_eq!(shares.len(), ranks);
        assert!(shares.iter().flat_map(CpuSet::iter).all_unique());
        for share in &shares {
            let whole = cores_in(share);
            assert_eq!((whole.len(), whole.iter().map(|core| core.len()).sum()), (width, share.len()));
        }
        let room: usize = emulated.numa_nodes.iter().map(|node| cores_in(node).len() / width).sum();
        let inside =
            shares.iter().filter(|share| emulated.numa_nodes.iter().any(|node| is_within(share, node)));
        assert_eq!(inside.count(), ranks.min(room), "{ranks} ranks of {width} cores");
    }
}

#[test]
fn ranks_get_whole_cores_inside_numa_nodes() {
    let clustered = "package:2 numa:1 l3:2 l2:2 core:2 pu:4(indexes=package:l3:l2:core)";
    for description in [INTERLEAVED, clustered, "package:1 numa:3 core:5 pu:1"] {
        check_shares(&Emulated::synthetic(description));
    }
}

#[test]
#[ignore = "needs the public data"]
fn ranks_get_whole_cores_inside_numa_nodes_on_real_machines() {
    let [corona, epyc, lassen] = Emulated::public();
    [&corona, &epyc, &lassen].into_iter().for_each(check_shares);
    assert_eq!(shown(&share(&corona.machine(), 3, 4)), "0-3,48-51 6-9,54-57 24-27,72-75");
    assert_eq!(share(&epyc.machine(), 192, 1)[191].mask(), format!("8{0}8{0}", "0".repeat(47)));
    let lassen = lassen.machine();
    assert_eq!(shown(&share(&lassen, 2, 2)), "8-15 96-103");
    assert_eq!(lassen.logical_ids(&set("96-103")), set("80-87"));
}

#[test]
fn logical_ids_count_within_the_cgroup_but_not_within_the_affinity() {
    let emulated = Emulated::synthetic(INTERLEAVED);
    let job = set("1,3,17,19");
    assert_eq!(emulated.read(&emulated.all(), &job).logical_ids(&set("3,19")), set("18-19"));
    let confined = emulated.read(&job, &job);
    assert_eq!(confined.logical_ids(&set("3,19")), set("2-3"));
    assert_eq!(shown(&share(&confined, 2, 1)), "1,17 3,19");
}

#[test]
fn sets_print_as_lists_ranges_and_masks() {
    let cpus = set("8-9,0,1");
    assert_eq!([cpus.list(), cpus.to_string(), cpus.mask()], ["0,1,8,9", "0-1,8-9", "303"]);
    assert_eq!(set("1,3,131").mask(), format!("8{}A", "0".repeat(31)));
    assert!("0-4000000000".parse::<CpuSet>().is_err());
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn dealing_is_even_wherever_there_is_room(count in 0..60usize, room in prop::collection::vec(0..12usize, 0..8)) {
        let dealt = deal_evenly(count, &room);
        prop_assert_eq!(dealt.iter().sum::<usize>(), count.min(room.iter().sum()));
        for (&got, &room) in dealt.iter().zip(&room) {
            prop_assert!(got == room || got < room && dealt.iter().all(|&other| other <= got + 1));
        }
    }
}
