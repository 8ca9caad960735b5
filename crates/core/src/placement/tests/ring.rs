//! The default pattern, and the promises of a plan.

use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::prelude::*;
use test_support::{repository, seeded};

use crate::hostlist::Hosts;
use crate::launch::files::{File, Hardware};
use crate::launch::plan_json;
use crate::placement::{self, Distribution, Pattern, Plan, Request};
use crate::topology::{Start, Topology, Tree};

/// Each node is given by its path of branches from the root; a switch is named after its path.
fn topology(paths: &[Vec<u8>]) -> Topology {
    let name = |path: &[u8]| format!("s{}", path.iter().join("_"));
    let mut below = BTreeMap::<String, Vec<String>>::new();
    for (node, path) in paths.iter().enumerate() {
        let leaf = format!("{}leaf", name(path));
        below.entry(format!("{leaf} Nodes")).or_default().push(format!("n{node}"));
        below.entry(format!("{} Switches", name(path))).or_default().push(leaf);
        for depth in 0..path.len() {
            below
                .entry(format!("{} Switches", name(&path[..depth])))
                .or_default()
                .push(name(&path[..=depth]));
        }
    }
    let mut lines =
        below.iter().map(|(head, list)| format!("SwitchName={head}={}", list.iter().unique().join(",")));
    crate::topology::conf::parse(&lines.join("\n"), None).unwrap()
}

fn plan(paths: &[Vec<u8>], job: &Request) -> Plan {
    placement::place_ranks(
        job,
        &Tree::new(&topology(paths), job.hosts(), Start::FirstNode),
        &Pattern::default(),
    )
    .unwrap()
}

fn hosts(count: usize) -> Hosts {
    (0..count).map(|node| format!("n{node}")).collect()
}

fn given_index_by_rank(plan: &Plan) -> Vec<usize> {
    plan.node_of_rank().iter().map(|&node| plan.nodes()[node as usize].original_index).collect()
}

/// Counts the links on a ring from the paths alone.
fn ring_hops(paths: &[Vec<u8>], nodes: &[usize]) -> u64 {
    let hops = |a: usize, b: usize| {
        let shared = paths[a].iter().zip(&paths[b]).take_while(|(a, b)| a == b).count();
        match (a == b, paths[a] == paths[b]) {
            (true, _) => 0,
            (_, true) => 2,
            _ => (paths[a].len() + paths[b].len() - 2 * shared + 4) as u64,
        }
    };
    (0..nodes.len()).map(|rank| hops(nodes[rank], nodes[(rank + 1) % nodes.len()])).sum()
}

fn nodes() -> impl Strategy<Value = (Vec<Vec<u8>>, Vec<u32>)> {
    prop::collection::vec((prop::collection::vec(0..3u8, 0..5), 1..5u32), 1..40)
        .prop_map(|nodes| nodes.into_iter().unzip())
}

#[test]
fn branches_keep_slurms_order() {
    let paths = [vec![0, 0], vec![1, 0], vec![2, 0], vec![0, 1], vec![2, 1], vec![2, 1], vec![0, 1]];
    let job = Request::in_blocks(hosts(7), &[1; 7]).unwrap();
    assert_eq!(plan(&paths, &job).nodelist(), "n[0,3,6,1-2,4-5]");
}

#[test]
fn on_a_tie_nothing_moves() {
    // In the second, the first leaf's nodes are at both ends of the ring.
    for leaves in [&[0, 0, 0, 0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3][..], &[0, 1, 1, 2, 0]] {
        let paths = leaves.iter().map(|&leaf| vec![leaf]).collect_vec();
        let job = Request::in_blocks(hosts(paths.len()), &vec![4; paths.len()]).unwrap();
        assert_eq!(plan(&paths, &job).original_index_of_rank(), job.original_layout());
    }
}

#[test]
fn a_stored_plan_of_format_1_opens_whole() {
    let stored = std::fs::read(repository("tests/data/plan-format-1.json")).unwrap();
    let (plan, cpus_per_core) = plan_json::read(&stored).unwrap();
    assert_eq!(cpus_per_core, 1);
    assert_eq!((plan.nodelist().as_str(), plan.node_of_rank()), ("n[1,3,2]", &[0, 0, 1, 2, 2, 2][..]));
    let mut written = Vec::new();
    File::Json.write(&plan, &Hardware::default(), &mut written).unwrap();
    assert_eq!(written, stored);
}

#[test]
fn a_plan_that_loses_or_repeats_a_rank_is_refused() {
    let stored = std::fs::read_to_string(repository("tests/data/plan-format-1.json")).unwrap();
    for (from, to, cause) in [
        ("\"3-5\"", "\"4-5\"", "rank 3 is not placed exactly once"),
        ("\"3-5\"", "\"2-5\"", "rank 2 is not placed exactly once"),
        ("\"3-5\"", "\"3-4000000000\"", "more than 20000000 ranks"),
        ("\"format_version\":1", "\"format_version\":2", "format version 2"),
    ] {
        let error = plan_json::read(stored.replace(from, to).as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn where_ranks_move_every_switch_holds_one_run_of_them((paths, tasks) in nodes()) {
        let placed = given_index_by_rank(&plan(&paths, &Request::in_blocks(hosts(paths.len()), &tasks).unwrap()));
        prop_assume!(!placed.is_sorted());
        prop_assert!(placed.iter().dedup().all_unique());
        prop_assert!(placed.iter().map(|&node| &paths[node]).dedup().all_unique());
        for depth in 1..5 {
            prop_assert!(placed.iter().map(|&node| paths[node].get(..depth)).dedup().flatten().all_unique());
        }
    }

    #[test]
    fn a_plan_keeps_its_four_promises((paths, tasks) in nodes(), plane in 0..3u32) {
        let deal = if plane == 0 { Distribution::Block } else { Distribution::Plane(plane) };
        let given = deal.over(0..paths.len(), &tasks);
        let job = Request::new(hosts(paths.len()), &tasks, deal).unwrap();
        let (plan, again) = (plan(&paths, &job), plan(&paths, &job));
        let (given, placed) = (given.iter().map(|&node| node as usize).collect_vec(), given_index_by_rank(&plan));
        prop_assert_eq!(placed.iter().counts(), given.iter().counts());
        prop_assert_eq!(placed[0], 0);
        prop_assert!(placed == given || ring_hops(&paths, &placed) < ring_hops(&paths, &given));
        prop_assert_eq!((plan.score().before, plan.score().after), (ring_hops(&paths, &given), ring_hops(&paths, &placed)));
        prop_assert_eq!(plan, again);
    }
}
