//! Sizing and pinning the ranks of `topo-order run`.

use itertools::Itertools;
use test_support::hwloc::{Emulated, INTERLEAVED};
use topo_order_core::binding::Mode;
use topo_order_core::machine::CpuSet;
use topo_order_core::slurm::{Allocation, GivenCpus, gpus};
use topo_order_core::topology::Topology;
use topo_order_formats::load_pattern;

use crate::run::probe::{Report, Survey};
use crate::run::{Launch, Launcher, Run, Script};

fn set(list: &str) -> CpuSet {
    list.parse().unwrap()
}

/// Plans on nodes a and b, each of 16 cores of 2 threads, for a job of `tasks` on each.
fn launch(tasks: u32, cpus_per_task: u32, change: impl FnOnce(&mut Run)) -> anyhow::Result<Launch> {
    let allocation = Allocation::from_environment(&|name| match name {
        "SLURM_JOB_NODELIST" => Some("a,b".into()),
        "SLURM_JOB_CPUS_PER_NODE" => Some("32".into()),
        "SLURM_TASKS_PER_NODE" => Some(tasks.to_string()),
        "SLURM_CPUS_PER_TASK" => Some(cpus_per_task.to_string()),
        _ => None,
    });
    let allocation = allocation?.unwrap();
    let machine = Emulated::synthetic("package:2 numa:1 core:8 pu:2").machine();
    let report = Report { machine, ..Report::default() };
    let reports = ["b", "a"].map(|node| report.lines(node, node).unwrap());
    let output = format!("from a TaskProlog\n{}", String::from_utf8(reports.concat())?);
    let mut run = Run { launcher: Launcher::OpenMpi, ..Run::default() };
    change(&mut run);
    run.on_nodes(&allocation, &Topology::default(), &Survey::parse(&allocation.hosts, &output)?)
}

/// The ranks on each node, and the CPUs of the first.
fn summary(launch: anyhow::Result<Launch>) -> String {
    let launch = launch.unwrap();
    let counts = launch.plan.ranks_by_node().iter().map(Vec::len).join("+");
    format!("{counts} from {}", launch.pinning.unwrap().share(0, 0).binding.cpus)
}

#[test]
fn slurms_cpus_become_cores_where_they_fit_and_threads_where_not() {
    assert_eq!(summary(launch(4, 4, |_| ())), "4+4 from 0-7");
    assert_eq!(summary(launch(8, 4, |_| ())), "8+8 from 0-3");
    assert_eq!(summary(launch(32, 1, |_| ())), "32+32 from 0");
    assert_eq!(summary(launch(32, 1, |run| run.size.tasks_per_node = Some(16))), "16+16 from 0-1");
}

#[test]
fn ntasks_fills_nodes_to_the_jobs_counts_and_then_spreads() {
    for (ntasks, expected) in [(3, "3"), (6, "4+2"), (13, "7+6")] {
        assert_eq!(
            summary(launch(4, 1, |run| run.size.ntasks = Some(ntasks))),
            format!("{expected} from 0-1")
        );
    }
    let on_two = |run: &mut Run| (run.size.ntasks, run.size.nodes) = (Some(4), Some(2));
    assert_eq!(summary(launch(4, 1, on_two)), "2+2 from 0-1");
}

#[test]
fn a_part_of_the_cpus_holds_fewer_ranks() {
    assert_eq!(summary(launch(16, 1, |run| run.size.cpus = Some(set("9-15")))), "4+4 from 9");
    assert_eq!(summary(launch(4, 4, |run| run.size.cpus = Some(set("16-31")))), "2+2 from 16-23");
}

#[test]
fn with_bind_the_ranks_that_talk_share_a_numa_node() {
    let homes = |bind| {
        let change = |run: &mut Run| {
            (run.bind, run.size.ntasks, run.pattern) = (bind, Some(4), load_pattern("grid:2@9x2@1").unwrap());
        };
        let pinning = launch(4, 4, change).unwrap().pinning.unwrap();
        (0..4).map(|rank| pinning.share(0, rank).binding.numa.clone()).collect_vec()
    };
    let (plain, bound) = (homes(None), homes(Some(Mode::Near)));
    assert_eq!(plain.iter().join(""), "0011");
    assert!(bound[0] == bound[2] && bound[1] == bound[3] && bound[0] != bound[1], "{bound:?}");
}

#[test]
fn no_launcher_gets_a_list_that_overflows_its_buffer() {
    let script = Script { command: vec!["app".into()], ..Script::default() };
    let has = |launcher, cpus: CpuSet, line| {
        let mut launch = launch(1, 1, |run| run.launcher = launcher).unwrap();
        let share = &mut launch.pinning.as_mut().unwrap().shares[0];
        (share.logical_ids, share.binding.cpus) = (cpus.clone(), cpus);
        String::from_utf8(script.text(&launch).unwrap()).unwrap().contains(line)
    };
    let every_other = |last| (0..=last).step_by(2).collect();
    assert_eq!(
        [40, 50].map(|last| has(Launcher::OpenMpi, every_other(last), "\nkeep _hostfile")),
        [false, true]
    );
    assert_eq!(["50000", "65000"].map(|cpu| has(Launcher::IntelMpi, set(cpu), "'[0x")), [true, false]);
}

#[test]
fn hardware_threads_do_not_make_room_for_an_oversized_request() {
    let refusal = |change: fn(&mut Run)| launch(32, 1, change).unwrap_err().to_string();
    assert_eq!(
        refusal(|run| run.size.ntasks = Some(33)),
        "--ntasks asks for 33 ranks, but the cores hold only 32"
    );
    assert!(refusal(|run| run.size.tasks_per_node = Some(17)).contains("has 16, and needs 17"));
    assert!(refusal(|run| run.size.threads = Some(2)).contains("has 16, and needs 64"));
}

#[test]
fn slurms_ids_are_threads_unless_it_knows_only_the_cores() {
    let emulated = Emulated::synthetic(INTERLEAVED);
    let (machine, cores) = (emulated.machine(), &emulated.cores);
    let given = |ids, on_node| GivenCpus { ids: set(ids), on_node }.on(&machine);
    assert_eq!(given("2-3", 2 * cores.len()), cores[1]);
    assert_eq!(given("1", cores.len()), cores[1]);
    assert_eq!(given("0-2", 3), machine.cpus());
}

#[test]
fn only_slurms_own_list_of_gpus_gives_way_to_the_nodes() {
    let with = |count: &'static str, list: &'static str| {
        move |name: &str| match name {
            "SLURM_GPUS_ON_NODE" => Some(count.to_owned()),
            "CUDA_VISIBLE_DEVICES" => Some(list.to_owned()),
            _ => None,
        }
    };
    let node = gpus::of_node(&with("2", "2,3"));
    let corrected = |list, keeps_users| gpus::corrections(&with("2", list), &node, keeps_users);
    for (list, keeps_users, right) in
        [("0,1", true, "2,3"), ("1", true, "1"), ("1,0", true, "1,0"), ("1", false, "2,3")]
    {
        assert_eq!(corrected(list, keeps_users), [("CUDA_VISIBLE_DEVICES".into(), Some(right.into()))]);
    }
}
