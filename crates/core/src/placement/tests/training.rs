//! The groups of training jobs, and the workers that each task stands for.

use itertools::Itertools;
use proptest::prelude::*;
use test_support::seeded;

use super::Site;
use crate::placement::{Distribution, Pattern, Plan, Request};

const GROUPS: [&str; 11] =
    ["gtp_remat", "egtp_remat", "tp", "cp", "dp", "dp_shard", "dp_replicate", "pp", "etp", "ep", "edp"];

/// The ranks that talk to `rank` when only the group `name` has a weight.
fn peers(spec: &str, ranks: u32, name: &str, rank: u32) -> Vec<u32> {
    let weigh = |group: &str| match group.split_once('=') {
        Some((own, _)) if GROUPS.contains(&own) => format!("{group}@{}", u8::from(own == name)),
        _ => group.into(),
    };
    let (kind, groups) = spec.split_once(':').unwrap();
    let pattern = Pattern::load(&format!("{kind}:{}", groups.split(',').map(weigh).join(","))).unwrap();
    let pairs = pattern.among(ranks as usize, &(0..ranks).collect_vec()).unwrap().pairs();
    let own = pairs.iter().filter(|pair| pair.0 == rank || pair.1 == rank);
    own.map(|pair| pair.0 + pair.1 - rank).sorted().collect()
}

#[track_caller]
fn assert_peers(spec: &str, ranks: u32, rank: u32, expected: &[(&str, &[u32])]) {
    for &(name, expected) in expected {
        assert_eq!(peers(spec, ranks, name, rank), expected, "{name} in {spec}");
    }
}

fn with_gpus(nodes: usize, tasks: u32, gpus: Option<u32>) -> Site {
    let site = Site::dealt(nodes, 4, tasks);
    Site { job: site.job.with_resources(None, gpus), ..site }
}

fn workers(plan: &Plan) -> u32 {
    plan.nodes().iter().map(|node| node.workers.unwrap()).all_equal_value().unwrap()
}

#[test]
fn megatron_lays_the_expert_grid_over_the_same_ranks() {
    assert_peers(
        "megatron:pp=3,edp=2,ep=4,etp=2,dp=4,cp=2,tp=2",
        48,
        16,
        &[
            ("tp", &[17]),
            ("cp", &[18]),
            ("dp", &[18, 30]),
            ("pp", &[0, 32]),
            ("etp", &[17]),
            ("ep", &[18, 20, 22]),
            ("edp", &[24]),
        ],
    );
    let plain_experts = [("etp", &[][..]), ("ep", &[1, 2, 3]), ("edp", &[4, 12])];
    assert_peers("megatron:tp=4,dp=4,etp=1,ep=4,edp=4", 16, 0, &plain_experts);
    let data_last = [("tp", &[1][..]), ("pp", &[2]), ("dp", &[6, 18])];
    assert_peers("megatron:tp=2,pp=3,dp=4,order=tp-pp-dp", 24, 0, &data_last);
}

#[test]
fn megatron_shards_weights_after_the_context_and_expert_axes() {
    let spec = "megatron:tp=2,cp=2,gtp_remat=2,dp=2,pp=2,etp=1,ep=2,egtp_remat=2,edp=4";
    let dense = [("tp", &[1][..]), ("cp", &[2]), ("gtp_remat", &[4]), ("dp", &[8]), ("pp", &[16])];
    assert_peers(spec, 32, 0, &dense);
    assert_peers(spec, 32, 0, &[("ep", &[1]), ("egtp_remat", &[2]), ("edp", &[4, 12])]);
    assert_peers("megatron:tp=2,dp=4,etp=2,egtp_remat=2,edp=2", 8, 0, &[("edp", &[4]), ("egtp_remat", &[2])]);
}

#[test]
fn torchtitan_shards_inside_its_replicas_and_its_experts_take_over_the_tensor_ranks() {
    let spec = "torchtitan:pp=2,dp_replicate=3,dp_shard=2,cp=2,tp=2";
    let dense =
        [("tp", &[1][..]), ("cp", &[2]), ("dp_shard", &[2, 6]), ("dp_replicate", &[8, 16]), ("pp", &[24])];
    assert_peers(spec, 48, 0, &dense);
    assert_peers("torchtitan:dp_shard=2,tp=2,ep=4", 4, 0, &[("ep", &[1, 2, 3])]);
    assert_peers("torchtitan:dp_shard=2,tp=2,etp=2,ep=2", 4, 0, &[("etp", &[1]), ("ep", &[2])]);
}

#[test]
fn the_frameworks_own_names_are_read() {
    for (typed, read) in [
        ("Megatron: pipeline-model-parallel-size=4, TP=8", "megatron:pp=4@1,tp=8@100,dp=*@10"),
        (
            "megatron:--tensor-model-parallel-size=2,expert_model_parallel_size=8",
            "megatron:tp=2@100,dp=*@10,ep=8@20",
        ),
        ("megatron:order=tp-cp-ep-pp-dp,pp=2", "megatron:pp=2@1,dp=*@10,order=tp-pp-dp"),
        ("torchtitan:data_parallel_shard_degree=-1@7,tp=2", "torchtitan:dp_shard=*@7,tp=2@100"),
        ("torchtitan", "torchtitan:dp_shard=*@10"),
    ] {
        assert_eq!(Pattern::load(typed).unwrap().to_string(), read);
        assert_eq!(Pattern::load(read).unwrap().to_string(), read);
    }
    for (spec, cause) in [
        ("megatron:sp=2", "megatron has no size \"sp\"; expected one of tp, cp, dp"),
        ("torchtitan:dp=2", "expected one of tp, cp, dp_shard, dp_replicate"),
        ("torchtitan:dp_shard=-16", "the size \"-16\" is neither"),
        ("megatron:tp=2,tensor_model_parallel=2", "tp is given twice"),
        ("megatron:ep=*", "ep needs a size"),
        ("megatron:order=dp-tp", "neither tp-dp-pp nor tp-pp-dp"),
    ] {
        let error = format!("{:#}", Pattern::load(spec).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_task_may_stand_for_several_workers() {
    let by_rank = with_gpus(16, 8, None).plan_for("groups:tp=8,dp=*,pp=4");
    for (tasks, gpus, spec) in [
        (1, None, "groups:tp=8,dp=4,pp=4"),
        (1, Some(8), "groups:tp=8,dp=*,pp=4"),
        (2, Some(8), "groups:tp=8,dp=*,pp=4"),
        (1, Some(8), "megatron:pp=4,tp=8"),
        (8, Some(8), "torchtitan:pp=4,tp=8"),
    ] {
        let plan = with_gpus(16, tasks, gpus).plan_for(spec);
        assert_eq!((plan.score(), workers(&plan), plan.warnings()), (by_rank.score(), 8, &[][..]), "{spec}");
    }
}

#[test]
fn without_a_gpu_count_a_node_holds_a_whole_tensor_group() {
    for spec in ["groups:tp=8,dp=*", "megatron:tp=8", "torchtitan:tp=8"] {
        let plan = with_gpus(16, 1, None).plan_for(spec);
        assert_eq!(workers(&plan), 8);
        assert!(plan.warnings()[0].starts_with("* counts 128 workers, 8 on a node"), "{:?}", plan.warnings());
    }
}

#[test]
fn a_guess_at_the_workers_fits_the_sizes_and_is_said() {
    for (tasks, gpus, spec, count, note) in [
        (1, None, "megatron:tp=2,pp=3", 6, Some("6 on a node")),
        (2, Some(8), "megatron:tp=2,pp=2", 2, Some("2 of a node's 8 GPUs are used")),
        (2, Some(8), "megatron:tp=2,ep=8", 8, None),
    ] {
        let plan = with_gpus(4, tasks, gpus).plan_for(spec);
        assert_eq!((workers(&plan), plan.warnings().len()), (count, note.iter().len()), "{spec}");
        assert!(
            plan.warnings().iter().zip(note).all(|(said, note)| said.contains(note)),
            "{:?}",
            plan.warnings()
        );
    }
    assert!(with_gpus(4, 1, None).refusal("megatron:pp=11").contains("the job has no GPU count"));
}

#[test]
fn experts_add_no_workers() {
    for (tasks, gpus) in [(1, Some(8)), (8, Some(8)), (1, None), (8, None)] {
        let site = with_gpus(32, tasks, gpus);
        assert_eq!(workers(&site.plan_for("megatron:tp=2,ep=8,dp=32,pp=4")), 8);
        let refusal = site.refusal("groups:tp=2,ep=8,dp=32,pp=4");
        assert!(
            refusal.contains("the pattern has 2048 workers") && refusal.contains("use megatron:"),
            "{refusal}"
        );
    }
}

#[test]
fn sizes_that_contradict_the_gpus_are_refused() {
    for (tasks, spec, cause) in [
        (1, "megatron:tp=8,dp=2", "the pattern has 16 workers, or 4 on a node, and the job has 32 GPUs"),
        (1, "megatron:tp=2,dp=2", "the pattern has 4 workers, or 1 on a node, and the job has 32 GPUs"),
        (
            8,
            "torchtitan:tp=8,dp_shard=8",
            "the pattern has 64 workers, or 16 on a node, and the job has 32 GPUs",
        ),
        (16, "megatron:tp=8", "the pattern has 64 workers, or 16 on a node, and the job has 32 GPUs"),
        (1, "megatron:tp=8,pp=3", "the pattern needs a multiple of 24 ranks, and the job has 32"),
        (1, "megatron:tp=4,pp=2,ep=8", "etp x ep is 32, which does not divide tp x cp x dp, which is 16"),
        (1, "megatron:tp=2,ep=4,edp=2", "the other sizes leave 4 for edp"),
    ] {
        let refusal = with_gpus(4, tasks, Some(8)).refusal(spec);
        assert!(refusal.contains(cause), "{refusal}");
    }
}

fn split_groups(plan: &Plan, size: usize) -> usize {
    plan.node_of_rank().chunks(size).filter(|group| !group.iter().all_equal()).count()
}

#[test]
fn half_full_nodes_share_tensor_groups_only_with_each_other() {
    let site = Site::new(&vec![vec![0]; 8], &[4, 8, 8, 4, 8, 4, 8, 4]);
    for spec in ["groups:tp=8,dp=*", "megatron:tp=8,pp=2", "torchtitan:tp=8"] {
        assert_eq!(split_groups(&site.plan_for(spec), 8), 2, "{spec}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn no_tensor_group_is_split_that_fits_in_a_node(
        nodes in prop::collection::vec((0..3usize, 1..4u32), 1..6),
        spec in prop::sample::select(vec!["groups:tp=4,dp=*", "megatron:tp=4,cp=2,pp=2", "torchtitan:tp=4,ep=8"]),
        distribution in prop::sample::select(vec![Distribution::Block, Distribution::Plane(1), Distribution::Plane(2)]),
    ) {
        let repeated = nodes.iter().cycle().take(4 * nodes.len());
        let (paths, tasks): (Vec<_>, Vec<_>) = repeated.map(|&(leaf, groups)| (vec![0, leaf], 4 * groups)).unzip();
        let mut site = Site::new(&paths, &tasks);
        site.job = Request::new(site.job.hosts().clone(), &tasks, distribution).unwrap();
        prop_assert_eq!(split_groups(&site.plan_for(spec), 4), 0);
    }
}
