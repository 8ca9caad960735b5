//! No plan loads the busiest uplink of a level more than the original layout does.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Flows, Site, neighbours, traffic};
use crate::placement::{Distribution, LauncherConstraint, Pattern, Pmi, Request};

/// A random part of a three-level tree, listed along the tree, by leaf or at random.
fn make_site(seed: u64, node_count: usize, task_count: u32) -> Site {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut paths = (0..node_count).map(|_| vec![0, random.usize(..4), random.usize(..3)]).collect_vec();
    match seed % 3 {
        0 => paths.sort(),
        1 => paths.sort_by_key(|path| (path[2], path[1])),
        _ => {}
    }
    Site::new(&paths, &vec![task_count; node_count])
}

/// The highest load on a spine's, a leaf's and a node's uplink, with no code in common with the library.
fn compute_max_loads(site: &Site, flows: &Flows, layout: &[u32]) -> [u64; 3] {
    [1, 2, 3].map(|depth| {
        let get_name = |rank: usize| {
            let node = layout[rank] as usize;
            site.switches[node].get(depth).cloned().unwrap_or_else(|| node.to_string())
        };
        let mut loads = BTreeMap::<String, u64>::new();
        for &(from, to, amount) in flows.iter().filter(|flow| get_name(flow.0) != get_name(flow.1)) {
            for rank in [from, to] {
                *loads.entry(get_name(rank)).or_default() += amount;
            }
        }
        loads.into_values().max().unwrap_or(0)
    })
}

#[test]
fn no_level_gets_a_busier_uplink() {
    let constraints = [
        LauncherConstraint::Rankfile,
        LauncherConstraint::Step(Pmi::Pmi2),
        LauncherConstraint::Hostfile(Pmi::Pmi2),
        LauncherConstraint::NodeList(Distribution::Block),
    ];
    for seed in 0..24 {
        let mut site = make_site(seed, 24, 4);
        let distribution = if seed % 5 == 4 { Distribution::Plane(1) } else { Distribution::Block };
        let request = Request::new(site.job.hosts().clone(), site.job.tasks(), distribution).unwrap();
        site.job = request.with_constraint(constraints[seed as usize % 4]);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut matrix = neighbours(&[(8, 5 << 32, true), (12, 3 << 32, false)]);
        matrix.extend((1..96).map(|rank| (0, rank, random.u64(..1 << 33))));
        let load = |spec| Pattern::load(spec).unwrap();
        for (pattern, flows) in [
            (load("ring"), neighbours(&[(96, 1, true)])),
            (load("grid:12x8"), neighbours(&[(8, 1, false), (12, 1, false)])),
            (load("torus:6x4x4"), neighbours(&[(4, 1, true), (4, 1, true), (6, 1, true)])),
            (load("groups:tp=4,dp=6,pp=4"), neighbours(&[(4, 100, true), (6, 10, true), (4, 1, false)])),
            (traffic(96, &matrix), matrix),
        ] {
            let (original, layout) =
                (site.job.original_layout(), site.plan(&pattern).original_index_of_rank());
            let [before, after] = [original, &layout].map(|layout| compute_max_loads(&site, &flows, layout));
            let context = format!("{pattern}, seed {seed}: {before:?} to {after:?}");
            let limits = [before[0], before[1], before.into_iter().max().unwrap()];
            assert!(after.iter().zip(&limits).all(|(after, limit)| after <= limit), "{context}");
            let is_better = site.hop_bytes(&flows, &layout) < site.hop_bytes(&flows, original);
            assert!(layout[0] == 0 && (is_better || layout == original), "{context}");
        }
    }
}

#[test]
fn a_grid_keeps_its_gain_where_slurms_order_is_best_for_the_spines() {
    // Each node starts with one row, which a tile of 4x4 beats by far.
    for seed in (0..30).step_by(3) {
        let score = make_site(seed, 32, 16).plan_for("grid:32x16").score();
        assert!(score.after < score.before * 7 / 10, "seed {seed}: {score:?}");
    }
}

#[test]
fn learned_node_traffic_is_placed_as_well_as_the_preset() {
    for seed in 0..6 {
        let site = make_site(seed, 32, 8);
        let preset = Pattern::load("megatron:tp=8,pp=4").unwrap();
        let matrix = preset.among(256, &(0..256).collect_vec()).unwrap();
        let learned = site.plan(&Pattern::LearnedNodes("auto".into(), matrix.into()));
        assert!(learned.node_of_rank().iter().dedup().all_unique());
        assert!(learned.score().after <= site.plan(&preset).score().after, "seed {seed}");
    }
}
