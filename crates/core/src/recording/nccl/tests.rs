//! Joining, modelling and placing communicators.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use itertools::{Itertools, iproduct};

use super::Communicators;
use super::communicators::{Counter, Worker};
use super::protocol::Operation::{self, *};
use crate::placement::{Loads, Pattern, Plan, Request, place_ranks};
use crate::topology::{Start, Tree, conf};
use crate::traffic::Flow;

/// A stride, a size, and an operation with its bytes. Sends go from each member to both neighbours.
type GroupSpec = (u32, u32, Operation, u64);

/// A run with one task on each node.
fn build_run(node_count: u32, workers_per_node: u32, groups: &[GroupSpec]) -> Communicators {
    let to_worker = |index: u32| Worker(index / workers_per_node, index % workers_per_node);
    let indexes = 0..node_count * workers_per_node;
    let hosts = indexes.clone().map(to_worker).map(|worker| (worker, worker.0.into())).collect();
    let communicators = groups.iter().flat_map(|&(stride, size, operation, bytes)| {
        let sends = (1..size).flat_map(|rank| [(rank - 1, rank), (rank, rank - 1)]);
        let ranks = if operation == Send { sends.collect() } else { vec![(0, 0)] };
        let counters = ranks.into_iter().map(|(from, to)| Counter(operation, from, to, bytes)).collect_vec();
        let first_members = indexes.clone().filter(move |index| (index / stride).is_multiple_of(size));
        first_members.map(move |first| {
            ((0..size).map(|rank| to_worker(first + rank * stride)).collect(), counters.clone())
        })
    });
    Communicators::new(node_count as usize, hosts, communicators, true)
}

fn get_flows(node_count: u32, operation: Operation, bytes: u64) -> Vec<Flow> {
    let run = build_run(node_count, 2, &[(1, 2 * node_count, operation, bytes)]);
    run.get_task_traffic().unwrap().flows().to_vec()
}

#[test]
fn rings_cross_between_nodes_once() {
    assert_eq!(get_flows(3, RingAllReduce, 600), [(0, 1, 1000), (1, 2, 1000), (2, 0, 1000)]);
    assert_eq!(get_flows(3, RingAllGather, 600), [(0, 1, 500), (1, 2, 500), (2, 0, 500)]);
    assert_eq!(get_flows(3, Broadcast, 600), [(0, 1, 600), (1, 2, 600)]);
    assert_eq!(get_flows(3, Reduce, 600), [(0, 1, 600), (1, 2, 600), (2, 0, 600)]);
}

#[test]
fn trees_are_mirrored_or_shifted() {
    let get_pairs = |node_count| {
        build_run(node_count, 1, &[(1, node_count, TreeAllReduce, 1000)]).get_task_traffic().unwrap().pairs()
    };
    assert_eq!(get_pairs(4), [(0, 1, 1000), (0, 2, 1000), (1, 2, 2000), (1, 3, 1000), (2, 3, 1000)]);
    let odd_pairs =
        [(0, 1, 1000), (0, 3, 1000), (0, 4, 1000), (1, 2, 1000), (2, 3, 2000), (2, 4, 1000), (3, 4, 1000)];
    assert_eq!(get_pairs(5), odd_pairs);
}

#[test]
fn pat_sends_most_to_the_nearest_node() {
    let get_first_row =
        |operation| get_flows(6, operation, 600).into_iter().filter(|flow| flow.0 == 0).collect_vec();
    assert_eq!(get_first_row(PatReduceScatter), [(0, 1, 300), (0, 2, 100), (0, 4, 100)]);
    assert_eq!(get_first_row(PatAllGather), [(0, 2, 100), (0, 4, 100), (0, 5, 300)]);
}

#[test]
fn a_prediction_uses_the_next_run_s_nodes() {
    let run = build_run(4, 1, &[(1, 4, TreeAllReduce, 1000)]);
    assert_eq!(run.predict_task_traffic(&[1; 4]).unwrap(), run.get_task_traffic().unwrap());
    assert_eq!(
        run.predict_task_traffic(&[2, 2]).unwrap().pairs(),
        [(0, 1, 2000), (0, 2, 2000), (2, 3, 2000)]
    );
    assert_eq!(
        run.predict_task_traffic(&[3]).unwrap_err().to_string(),
        "NCCL counts have 4 tasks, expected 3"
    );
}

fn derive_pattern(run: &Communicators) -> Option<String> {
    run.derive_pattern(&run.list_groups()).map(|pattern| pattern.text)
}

#[test]
fn groups_become_a_pattern_of_their_heaviest_nested_axes() {
    let (tensor, data) = ((1, 4, RingAllReduce, 200_000), (4, 2, RingAllReduce, 30_000));
    let (world, pipeline) = ((1, 32, RingAllReduce, 8), (8, 4, Send, 1500));
    let run = build_run(4, 8, &[world, pipeline, data, tensor]);
    assert_eq!(derive_pattern(&run).unwrap(), "groups:g1=4@1000,g2=2@100,pp=4@10");
    let groups = run.list_groups();
    let shapes =
        groups.iter().map(|group| (group.communicator_count, group.first_members.len(), group.stride));
    assert_eq!(shapes.collect_vec(), [(8, 4, Some(1)), (16, 2, Some(4)), (8, 4, Some(8)), (1, 32, Some(1))]);
    assert_eq!((groups[0].bytes, &groups[0].operations[..]), (32 * 300_000, &["all-reduce"][..]));

    assert_eq!(derive_pattern(&build_run(4, 8, &[data])).unwrap(), "groups:g1=4@0,g2=2@1000,g3=4@0");
    assert_eq!(derive_pattern(&build_run(4, 8, &[])), None);
}

#[test]
fn communicators_of_adjacent_stages_form_one_pipeline_axis() {
    let hosts = (0..6).map(|task| (Worker(task, 0), task.into())).collect();
    let links =
        (0..4).map(|task| (vec![Worker(task, 0), Worker(task + 2, 0)], vec![Counter(Send, 0, 1, 100)]));
    assert_eq!(
        derive_pattern(&Communicators::new(6, hosts, links, true)).unwrap(),
        "groups:g1=2@0,pp=3@1000"
    );
}

/// Writes a file for each task, host and JSON of communicators, and reads them as a run of 3 tasks.
fn read_files(files: &[(u32, u32, String)]) -> Result<Option<Communicators>, String> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("nccl1.0.tmp"), "{").unwrap();
    for (index, (task, host, communicators)) in files.iter().enumerate() {
        let identity = format!(r#""task":{task},"local_rank":0,"host":{host},"is_finished":true"#);
        let json = format!(r#"{{{identity},"communicators":[{communicators}]}}"#);
        fs::write(directory.path().join(format!("nccl1.{index}")), json).unwrap();
    }
    Communicators::read(directory.path(), 3).map_err(|error| format!("{error:#}"))
}

fn format_membership(id: u32, rank: u32, operation: u8, bytes: u64) -> String {
    format!(r#"{{"id":{id},"size":2,"rank":{rank},"counters":[[{operation},0,{bytes}]]}}"#)
}

#[test]
fn processes_are_joined_by_id_and_restarts_add_up() {
    let all_reduce = |id, rank, bytes| format_membership(id, rank, RingAllReduce as u8, bytes);
    let run = read_files(&[
        (2, 2, all_reduce(7, 0, 900)),
        (0, 0, all_reduce(7, 1, 1000)),
        (2, 2, all_reduce(8, 0, 500)),
        (0, 0, all_reduce(8, 1, 500)),
        (1, 1, all_reduce(9, 0, 10)),
    ]);
    let run = run.unwrap().unwrap();
    assert_eq!(run.get_task_traffic().unwrap().flows(), [(0, 2, 1500), (2, 0, 1500)]);
    assert_eq!(run.clone().add(&run).get_task_traffic().unwrap().flows(), [(0, 2, 3000), (2, 0, 3000)]);
    assert_eq!(serde_json::from_str::<Communicators>(&serde_json::to_string(&run).unwrap()).unwrap(), run);
    assert_eq!(read_files(&[]), Ok(None));
}

#[test]
fn invalid_counts_are_rejected_with_the_cause() {
    let member = |rank| format_membership(1, rank, 0, 100);
    for (files, expected) in [
        (vec![(0, 0, member(0))], "only 1 of 2 ranks of an NCCL communicator wrote counts"),
        (vec![(0, 0, member(0)), (0, 1, member(1))], "on two hosts both have task rank 0 and LOCAL_RANK=0"),
        (vec![(0, 0, member(0)), (3, 1, member(1))], "NCCL ran in task 3, expected task_count=3"),
        (vec![(0, 0, member(2))], "rank 2 of a communicator of size 2"),
        (vec![(0, 0, format_membership(1, 0, 99, 1))], "nccl1.0: unknown NCCL operation 99"),
    ] {
        let error = read_files(&files).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

/// Node `n{i}`, with one task and 8 GPUs, is below `leaves[i]`. `format_line` takes a leaf and its nodes.
fn build_site(
    leaves: &[usize],
    format_line: fn(usize, String) -> String,
    last_line: &str,
) -> (Request, Tree) {
    let mut nodes_by_leaf: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    leaves
        .iter()
        .enumerate()
        .for_each(|(node, &leaf)| nodes_by_leaf.entry(leaf).or_default().push(format!("n{node}")));
    let lines =
        nodes_by_leaf.into_values().enumerate().map(|(leaf, nodes)| format_line(leaf, nodes.join(",")));
    let topology = conf::parse(&format!("{}\n{last_line}\n", lines.format("\n")), None).unwrap();
    let hosts = (0..leaves.len()).map(|node| format!("n{node}")).collect();
    let request = Request::in_blocks(hosts, &vec![1; leaves.len()]).unwrap().with_resources(None, Some(8));
    let tree = Tree::new(&topology, request.hosts(), Start::FirstNode);
    (request, tree)
}

fn place_run(run: &Communicators, request: &Request, tree: &Tree) -> (Pattern, Plan) {
    let traffic = Arc::new(run.predict_task_traffic(request.tasks()).unwrap());
    let pattern = Pattern::LearnedNodes("auto".into(), traffic);
    let plan = place_ranks(request, tree, &pattern).unwrap();
    (pattern, plan)
}

/// Both plans come from a heuristic search, so the preset's can win by chance, but only narrowly.
#[test]
fn learned_plans_beat_the_megatron_preset() {
    let (mut random, mut ratios) = (fastrand::Rng::with_seed(1), Vec::new());
    let shapes = [(4, 4), (8, 2), (2, 8), (8, 4), (8, 8), (16, 4)];
    let operations = [RingAllReduce, TreeAllReduce, PatAllGather];
    for ((data_size, stage_count), operation, stage_bytes) in
        iproduct!(shapes, operations, [5_000, 75_000, 1_000_000])
    {
        let node_count = data_size * stage_count;
        let leaves = (0..node_count).map(|_| random.u8(..5).into()).collect_vec();
        let spine = format!("SwitchName=spine Switches=s[0-{}]", leaves.iter().unique().count() - 1);
        let (request, tree) =
            build_site(&leaves, |leaf, nodes| format!("SwitchName=s{leaf} Nodes={nodes}"), &spine);
        let groups = [
            (1, 8, RingAllReduce, 10_000_000),
            (8, data_size, operation, 1_000_000),
            (8 * data_size, stage_count, Send, stage_bytes),
        ];
        let (learned, plan) = place_run(&build_run(node_count, 8, &groups), &request, &tree);
        let preset = Pattern::load(&format!("megatron:tp=8,dp={data_size},pp={stage_count}")).unwrap();
        let get_uplink_bytes = |plan: &Plan| {
            let loads = Loads::new(&request, &tree, &learned, &plan.original_index_of_rank()).unwrap();
            loads.uplinks.iter().sum::<u64>() as f64
        };
        ratios.push(
            get_uplink_bytes(&plan) / get_uplink_bytes(&place_ranks(&request, &tree, &preset).unwrap()),
        );
    }
    let (mean, max) =
        (ratios.iter().sum::<f64>() / ratios.len() as f64, ratios.iter().copied().fold(0.0, f64::max));
    let worse_count = ratios.iter().filter(|&&ratio| ratio > 1.0).count();
    println!("learned / preset: mean {mean:.3}, max {max:.4}, above 1 in {worse_count} of {}", ratios.len());
    assert!(mean < 0.99 && max < 1.01, "{ratios:?}");
}

#[test]
fn the_heaviest_groups_stay_inside_blocks() {
    let blocks = (0..16).map(|node| node / 4).collect_vec();
    let (request, tree) =
        build_site(&blocks, |block, nodes| format!("BlockName=b{block} Nodes={nodes}"), "BlockSizes=4");
    // The heavy groups have every fourth node, so they would be split in the order of the blocks.
    let run = build_run(16, 8, &[(1, 32, RingAllReduce, 1000), (32, 4, RingAllGather, 100_000)]);
    let (_, plan) = place_run(&run, &request, &tree);
    let block_of_task = plan.original_index_of_rank().iter().map(|&node| blocks[node as usize]).collect_vec();
    assert!((4..16).all(|task| block_of_task[task] == block_of_task[task - 4]), "{block_of_task:?}");
}

#[test]
fn broadcasts_from_several_roots_add_up() {
    let hosts = (0..3).map(|task| (Worker(task, 0), task.into())).collect();
    let members = (0..3).map(|task| Worker(task, 0)).collect();
    let counters = vec![Counter(Broadcast, 0, 0, 100), Counter(Broadcast, 0, 2, 7)];
    let traffic = Communicators::new(3, hosts, [(members, counters)], true).get_task_traffic().unwrap();
    assert_eq!(traffic.flows(), [(0, 1, 107), (1, 2, 100), (2, 0, 7)]);
}
