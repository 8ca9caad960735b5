//! The patterns, and the promises of every plan.

mod bottleneck;
mod recognition;
mod ring;
mod training;

use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::prelude::*;
use test_support::seeded;

use crate::hostlist::Hosts;
use crate::placement::{
    LauncherConstraint, Loads, Pattern, Plan, Pmi, Request, format_process_map, place_ranks,
};
use crate::topology::{Start, Topology, Tree};

pub type Flows = Vec<(usize, usize, u64)>;

/// Nodes n0, n1 and so on, each with its switches from the top down. A node with none is unknown.
#[derive(Debug, Clone)]
pub struct Site {
    switches: Vec<Vec<String>>,
    pub job: Request,
}

impl Site {
    fn new(paths: &[Vec<usize>], tasks: &[u32]) -> Self {
        let names = |path: &Vec<usize>| {
            (1..=path.len()).map(|depth| format!("s{}", path[..depth].iter().join("_"))).collect()
        };
        let hosts: Hosts = (0..paths.len()).map(|node| format!("n{node}")).collect();
        Self { switches: paths.iter().map(names).collect(), job: Request::in_blocks(hosts, tasks).unwrap() }
    }

    /// The nodes are dealt to the leaves in turn, so name order is the worst.
    pub fn dealt(nodes: usize, leaves: usize, tasks: u32) -> Self {
        Self::new(&(0..nodes).map(|node| vec![0, node % leaves]).collect_vec(), &vec![tasks; nodes])
    }

    fn tree(&self) -> Tree {
        let mut below: BTreeMap<&str, [Vec<String>; 2]> = BTreeMap::new();
        for (node, path) in self.switches.iter().enumerate() {
            path.last().inspect(|leaf| below.entry(leaf).or_default()[0].push(format!("n{node}")));
            path.iter()
                .tuple_windows()
                .for_each(|(upper, lower)| below.entry(upper).or_default()[1].push(lower.clone()));
        }
        let mut builder = crate::topology::Builder::default();
        for (name, [nodes, switches]) in below {
            builder.add(name, nodes.iter().collect(), switches.iter().unique().collect()).unwrap();
        }
        let topology: Topology = builder.finish().unwrap();
        Tree::new(&topology, self.job.hosts(), Start::FirstNode)
    }

    pub fn plan(&self, pattern: &Pattern) -> Plan {
        place_ranks(&self.job, &self.tree(), pattern).unwrap()
    }

    fn plan_for(&self, spec: &str) -> Plan {
        self.plan(&Pattern::load(spec).unwrap())
    }

    fn refusal(&self, spec: &str) -> String {
        format!("{:#}", place_ranks(&self.job, &self.tree(), &Pattern::load(spec).unwrap()).unwrap_err())
    }

    /// The score, with no code in common with the library.
    fn hop_bytes(&self, flows: &Flows, placed: &[u32]) -> u64 {
        let hops = |from: usize, to: usize| {
            let (one, other) = (&self.switches[from], &self.switches[to]);
            let shared = one.iter().zip(other).take_while(|(a, b)| a == b).count();
            if from == to { 0 } else { 2 + one.len() + other.len() - 2 * shared }
        };
        flows
            .iter()
            .map(|&(from, to, amount)| amount * hops(placed[from] as usize, placed[to] as usize) as u64)
            .sum()
    }

    /// Checks every promise, and returns each rank's index into the job's hosts.
    #[track_caller]
    fn check(&self, spec: &Pattern, flows: &Flows) -> Vec<u32> {
        let (job, tree, plan) = (&self.job, self.tree(), self.plan(spec));
        let placed = plan
            .node_of_rank()
            .iter()
            .map(|&node| plan.nodes()[node as usize].original_index as u32)
            .collect_vec();
        assert_eq!(placed.iter().counts(), job.original_layout().iter().counts());
        assert_eq!(placed[0], 0);
        assert_eq!(plan.score().before, self.hop_bytes(flows, job.original_layout()));
        assert_eq!(plan.score().after, self.hop_bytes(flows, &placed));
        assert!(plan.score().after < plan.score().before || placed == job.original_layout());
        assert!(job.constraint().accepts(&placed));
        let loads = Loads::new(job, &tree, spec, &placed).unwrap();
        assert_eq!(loads.uplinks.iter().sum::<u64>(), plan.score().after);
        assert_eq!(loads.total, flows.iter().filter(|flow| flow.0 != flow.1).map(|flow| flow.2).sum::<u64>());
        assert_eq!(plan, self.plan(spec));
        placed
    }
}

/// Takes the size and weight of each axis, and whether it wraps; the first varies fastest.
fn neighbours(axes: &[(usize, u64, bool)]) -> Flows {
    let (mut flows, mut stride) = (Vec::new(), 1);
    for &(size, weight, wraps) in axes {
        for rank in 0..axes.iter().map(|axis| axis.0).product() {
            let at = rank / stride % size;
            if at + 1 < size || wraps {
                flows.push((rank, rank - at * stride + (at + 1) % size * stride, weight));
            }
        }
        stride *= size;
    }
    flows
}

fn traffic(ranks: usize, flows: &Flows) -> Pattern {
    let entries =
        flows.iter().map(|(from, to, amount)| format!("{} {} {amount}\n", from + 1, to + 1)).join("");
    let text = format!(
        "%%MatrixMarket matrix coordinate integer general\n{ranks} {ranks} {}\n{entries}",
        flows.len()
    );
    Pattern::Traffic("made.mtx".into(), crate::traffic::market::parse(&text).unwrap().into())
}

/// Chains through the ranks in a random order, which only scattering serves.
fn shuffled_chain(ranks: usize) -> Flows {
    let mut order = (0..ranks).collect_vec();
    fastrand::Rng::with_seed(7).shuffle(&mut order);
    order.into_iter().tuple_windows().map(|(from, to)| (from, to, 1)).collect()
}

/// Any tree, with nodes at any depth and even or uneven task counts.
fn any_site(ranks: usize) -> impl Strategy<Value = Site> {
    let nodes = prop::collection::vec((prop::collection::vec(0..3usize, 0..4), 1..12u32), ranks);
    (nodes, any::<bool>(), any::<bool>()).prop_map(move |(nodes, even, limited)| {
        let (paths, wishes): (Vec<_>, Vec<_>) = nodes.into_iter().unzip();
        let mut left = ranks as u32;
        let take = |&wish: &u32| {
            let tasks = left.min(if even { wishes[0] } else { wish });
            left -= tasks;
            (tasks > 0).then_some(tasks)
        };
        let tasks = wishes.iter().map_while(take).collect_vec();
        let mut site = Site::new(&paths[..tasks.len()], &tasks);
        site.job = site.job.with_constraint(if limited {
            LauncherConstraint::Step(Pmi::Pmi2)
        } else {
            LauncherConstraint::Rankfile
        });
        site
    })
}

fn any_shape() -> impl Strategy<Value = (Vec<usize>, Site)> {
    prop::collection::vec(1..6usize, 1..5)
        .prop_flat_map(|sizes| (Just(sizes.clone()), any_site(sizes.iter().product())))
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn grids_and_tori_keep_the_promises((sizes, site) in any_shape(), weights in [0..4u64, 1..2, 1..50, 1..3], wraps: bool) {
        let axes = sizes.iter().zip(weights).map(|(&size, weight)| (size, weight, wraps)).collect_vec();
        let shape = axes.iter().rev().map(|(size, weight, _)| format!("{size}@{weight}")).join("x");
        let spec = format!("{}:{shape}", if wraps { "torus" } else { "grid" });
        site.check(&Pattern::load(&spec).unwrap(), &neighbours(&axes));
    }

    #[test]
    fn groups_keep_the_promises_and_move_whole_nodes((sizes, site) in any_shape()) {
        let groups = [("tp", 100), ("ep", 20), ("dp", 10), ("pp", 1)].into_iter().zip(sizes);
        let spec = format!("groups:{}", groups.clone().map(|((name, _), size)| format!("{name}={size}")).join(","));
        let axes = groups.map(|((name, weight), size)| (size, weight, name != "pp")).collect_vec();
        let placed = site.check(&Pattern::load(&spec).unwrap(), &neighbours(&axes));
        prop_assert!(placed.iter().dedup().all_unique());
    }

    #[test]
    fn traffic_keeps_the_promises(
        (flows, site) in (1..200usize).prop_flat_map(|ranks| {
            (prop::collection::vec((0..ranks, 0..ranks, 0..1000u64), 0..3 * ranks), any_site(ranks))
        })
    ) {
        site.check(&traffic(site.job.original_layout().len(), &flows), &flows);
    }

    #[test]
    fn any_text_is_a_pattern_that_loads_again_or_an_error(spec in "(ring|grid|torus|groups|megatron|torchtitan):?[0-9*x,=@tpd -]{0,12}") {
        if let Ok(pattern) = Pattern::load(&spec) {
            prop_assert_eq!(Pattern::load(&pattern.to_string()).unwrap().to_string(), pattern.to_string());
        }
    }
}

#[test]
fn the_best_placement_is_found_where_it_is_known() {
    // Squares of 4x4 below squares of 8x8; cubes of 4 below cubes of 8.
    assert_eq!(Site::dealt(16, 4, 16).plan_for("grid:16x16").score().after, 2 * 6 * 16 + 2 * 2 * 16);
    assert_eq!(Site::dealt(64, 8, 64).plan_for("torus:16x16x16").score().after, 2 * 12 * 256 + 2 * 6 * 256);
    // Each data group has a leaf, and only the pipeline leaves it.
    assert_eq!(Site::dealt(32, 4, 8).plan_for("groups:tp=8,dp=8,pp=4").score().after, 2 * 256 * 10 + 4 * 192);
}

#[test]
fn the_search_gives_the_same_plan_on_every_machine() {
    let plans = [
        Site::dealt(30, 7, 12).plan_for("grid:9x8x5"),
        Site::dealt(30, 7, 12).plan(&traffic(360, &shuffled_chain(360))),
    ];
    let digest = |plan: Plan| {
        plan.node_of_rank().iter().fold(0u32, |sum, &node| sum.wrapping_mul(31).wrapping_add(node))
    };
    assert_eq!(plans.map(digest), [2_932_234_368, 819_113_494]);
}

#[test]
fn patterns_are_read_as_people_type_them() {
    for (typed, read) in [
        (" Ring ", "ring"),
        ("GRID: 4 X 4", "grid:4x4"),
        ("torus:8×*,2", "torus:8x*x2"),
        ("grid:8 @ 1 x 4@2 x *", "grid:8@1x4@2x*@1"),
        (
            "groups:TP=8, cp=2, ep=4, dp=*, pp=3, fsdp=2",
            "groups:tp=8@100,cp=2@30,ep=4@20,dp=*@10,pp=3@1,fsdp=2@10",
        ),
        ("groups:tp = 8 @ 0", "groups:tp=8@0"),
    ] {
        assert_eq!(Pattern::load(typed).unwrap().to_string(), read);
    }
}

#[test]
fn mistakes_in_a_pattern_are_named() {
    for (spec, cause) in [
        ("mesh:4x4", "unknown pattern \"mesh:4x4\"; use ring, auto, grid:"),
        ("ring:4", "unknown pattern"),
        ("grid", "a size is missing"),
        ("grid:4x0", "the size \"0\" is neither"),
        ("torus:*x*", "only one size can be *"),
        ("grid:4294967296x4294967296x2", "more than the limit of 20000000 ranks"),
        ("grid:4@x4", "the weight \"\" is not a whole number"),
        ("grid:4@1000001", "from 0 to 1000000"),
        ("groups:tp", "\"tp\" is not NAME=SIZE"),
        ("groups:dp=2,DP=2", "dp is given twice"),
        ("groups:dp=2@0.5", "the weight \"0.5\" is not a whole number"),
        ("traffic:-", "needs the path of a file"),
        ("traffic:/nowhere/run.mtx", "/nowhere/run.mtx: No such file"),
    ] {
        let error = format!("{:#}", Pattern::load(spec).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_pattern_that_does_not_fit_gives_both_numbers() {
    let site = Site::dealt(4, 2, 6);
    assert_eq!(
        site.refusal("grid:5x5"),
        "the pattern grid:5x5 does not fit: the pattern has 25 ranks, and the job has 24"
    );
    assert!(site.refusal("grid:8x6").ends_with("the pattern has 48 ranks, and the job has 24"));
    assert!(site.refusal("groups:tp=4,dp=3").ends_with("the pattern has 12 ranks, and the job has 24"));
    assert!(
        site.refusal("torus:5x*").ends_with("the pattern needs a multiple of 5 ranks, and the job has 24")
    );
    let error = place_ranks(&site.job, &site.tree(), &traffic(3, &Vec::new())).unwrap_err();
    assert!(format!("{error:#}").ends_with("the pattern has 3 ranks, and the job has 24"));
}

#[test]
fn the_heaviest_axis_stays_inside_the_nodes() {
    let site = Site::dealt(8, 1, 8);
    assert_eq!(site.plan_for("grid:8@9x8@1").ranks_by_node()[0], [0, 8, 16, 24, 32, 40, 48, 56]);
    assert_eq!(site.plan_for("torus:8@1x8@9").ranks_by_node()[0], [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn on_a_tie_no_pattern_moves_a_rank() {
    // Slurm's order is as good as any, though it goes back and forth between the leaves.
    let site = Site::dealt(4, 2, 4);
    let all_to_all = (0..16).array_combinations().map(|[from, to]| (from, to, 5)).collect();
    let specs = ["grid:4@0x4", "torus:4@0x4@3", "groups:tp=4,dp=4@0", "megatron:tp=4,dp=*@0"];
    let matrices = [traffic(16, &all_to_all), traffic(16, &Vec::new())];
    for pattern in specs.map(|spec| Pattern::load(spec).unwrap()).iter().chain(&matrices) {
        assert_eq!(site.plan(pattern).original_index_of_rank(), site.job.original_layout(), "{pattern}");
    }
}

#[test]
fn pmix_holds_back_no_grid_of_65536_ranks() {
    for (nodes, spec) in [(512, "torus:16x16x16x16"), (1024, "grid:256x256"), (2048, "grid:64@9x32@3x32@1")] {
        let mut site = Site::dealt(nodes, 37, 65_536 / nodes as u32);
        let free = site.plan_for(spec);
        site.job = site.job.with_constraint(LauncherConstraint::Step(Pmi::Pmix));
        assert_eq!(site.plan_for(spec), free, "{spec}");
    }
}

#[test]
fn amounts_of_any_size_are_placed_alike() {
    let scores = [1, 1 << 20, 1 << 45].map(|bytes| {
        let chain = (0..127).map(|link| (link * 37 % 128, (link + 1) * 37 % 128, bytes)).collect();
        Site::dealt(16, 4, 8).plan(&traffic(128, &chain)).score().after / bytes
    });
    // A chain must leave 15 nodes and 3 leaves, if rank 0 is in the right place for that.
    assert_eq!(scores, [2 * 15 + 2 * 3; 3]);
}

#[test]
fn a_map_is_slurms_text() {
    let placed = [0, 0, 1, 1, 2, 0, 1, 2, 2, 10, 10];
    assert_eq!(format_process_map(&placed), "(vector,(0,2,2),(2,1,1),(0,2,1),(2,1,2),(10,1,2))");
}

#[test]
fn a_plan_for_32000_ranks_coarsens_until_pmix_can_describe_it() {
    let (mut site, flows) = (Site::dealt(250, 16, 128), shuffled_chain(32_000));
    let pattern = traffic(32_000, &flows);
    assert!(format_process_map(site.plan(&pattern).node_of_rank()).len() > 128 << 10);
    site.job = site.job.with_constraint(LauncherConstraint::Hostfile(Pmi::Pmix));
    let plan = site.plan(&pattern);
    assert!(
        format_process_map(&plan.original_index_of_rank()).len() + "SLURM_PMIX_MAPPING_SERV=".len() + 1
            < 128 << 10
    );
    assert!(
        plan.warnings()[0].contains("PMIx's map of ranks, so ranks move in blocks of 4"),
        "{:?}",
        plan.warnings()
    );
    assert!(plan.score().after < plan.score().before * 9 / 10);
}

#[test]
fn a_grid_keeps_most_of_its_gain_under_pmi2() {
    let mut site = Site::dealt(64, 8, 64);
    site.job = site.job.with_constraint(LauncherConstraint::Step(Pmi::Pmi2));
    let plan = site.plan_for("grid:16x16x16");
    assert!(format_process_map(plan.node_of_rank()).len() < 1024);
    assert!(plan.warnings()[0].contains("too scattered for PMI-2"));
    // No worse than bars of 2x2x16 below bars of 4x8x16.
    assert!(plan.score().after <= 2 * 14 * 256 + 2 * 4 * 256, "{:?}", plan.score());
}

#[test]
fn a_ring_of_uneven_nodes_does_not_outgrow_pmi2() {
    let paths = (0..600).map(|node| vec![0, node % 100]).collect_vec();
    let mut site = Site::new(&paths, &[[4; 300], [2; 300]].concat());
    site.job = site.job.with_constraint(LauncherConstraint::Step(Pmi::Pmi2));
    let plan = site.plan_for("ring");
    assert_eq!(format_process_map(plan.node_of_rank()).len(), "(vector,(0,300,4),(300,300,2))".len());
    assert_eq!((plan.score().before, plan.score().after), (600 * 4, 600 * 2 + 200 * 2));
    assert!(plan.warnings()[0].contains("too scattered for PMI-2"));
}

#[test]
fn a_small_weighted_grid_is_placed_as_well_as_its_matrix() {
    let site = Site::new(&[vec![0, 0], vec![1, 0], vec![1, 0]], &[4; 3]);
    assert_eq!(site.plan_for("torus:2@1x2@2x3@3").score().after, 144);
}
