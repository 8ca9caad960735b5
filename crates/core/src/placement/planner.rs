//! Chooses the placement, and keeps the promises of a plan.

use anyhow::Result;
use itertools::Itertools;

use super::constraint::{LauncherConstraint, renumber_by_lowest_rank};
use super::distribution::Distribution;
use super::pattern::{Axis, Flows, Pattern};
use super::plan::{Node, Plan, Score};
use super::request::Request;
use super::score::{UplinkLimits, compute_uplink_loads, heights, hop_bytes, sum_loads};
use super::search::{Grid, Search, swap_nodes};
use crate::hostlist;
use crate::sorting::OrderedByKey;
use crate::topology::Tree;

/// Plans `request` on `tree`, which must be over its hosts and start at the first.
///
/// Every node keeps its task count, and rank 0 is on the first node. An original layout that has rank 0
/// there too changes only if that scores better and loads no level's busiest uplink more. The same
/// input always gives the same plan.
/// It fails only if the pattern does not fit the request.
pub fn place_ranks(request: &Request, tree: &Tree, pattern: &Pattern) -> Result<Plan> {
    let flows = pattern.flows(request)?;
    let original_loads = compute_uplink_loads(&flows, tree, request.original_layout());
    let (before, limits) = (sum_loads(&original_loads), &UplinkLimits::new(tree, &original_loads));
    let refused = request.get_refused_score().unwrap_or(u64::MAX);
    let mut candidates =
        Candidates { request, tree, flows: &flows, limits, best: None, overloaded: None, refused };
    if request.original_layout()[0] == 0 || request.is_fixed() && request.obstacle().is_none() {
        // Slurm's own order needs no reader's consent.
        candidates.best = Some(Candidate {
            node_of_rank: request.original_layout().to_vec(),
            score: before,
            unit: Unit::Nothing,
        });
    }
    let distribution = match request.constraint() {
        LauncherConstraint::NodeList(distribution) => distribution,
        _ if pattern.is_ring() => request.distribution(),
        _ => Distribution::Block,
    };
    if !request.is_fixed() {
        walk(distribution, &mut candidates);
        search(pattern, distribution, &mut candidates);
    }
    let is_held_back = candidates.is_held_back();
    remove_overload(&mut candidates);

    let Candidates { best, overloaded, refused, .. } = candidates;
    let best = best.or(overloaded).unwrap_or_else(|| {
        let node_of_rank = distribution.over(0..request.hosts().len(), request.tasks());
        Candidate { score: hop_bytes(&flows, tree, &node_of_rank), node_of_rank, unit: Unit::Nodes }
    });
    let (order, node_of_rank) = renumber_by_lowest_rank(&best.node_of_rank);
    let workers_per_rank = pattern.workers_per_rank(&flows);
    let node = |index: usize| Node {
        name: request.hosts()[index].to_owned(),
        switch: tree.switch_of(index).map(str::to_owned),
        original_index: index,
        tasks: request.tasks()[index],
        cpus: request.cpus()[index],
        workers: workers_per_rank.map(|workers| workers * request.tasks()[index]),
    };
    let nodes = order.into_iter().map(node).collect_vec();
    let warnings = [
        request.obstacle().map(|obstacle| format!("ranks stay in Slurm's order: {obstacle}")),
        note_unknown_nodes(&nodes).filter(|_| !tree.is_flat()),
        (is_held_back && refused < best.score).then(|| note_coarsening(request.constraint(), &best, refused)),
        pattern.note(request),
    ];
    let score = Score { before, after: best.score };
    Plan::new(pattern.to_string(), score, warnings.into_iter().flatten().collect(), nodes, node_of_rank)
}

/// The hop-bytes of the request's original layout.
pub(crate) fn compute_score(request: &Request, tree: &Tree, pattern: &Pattern) -> Result<u64> {
    Ok(hop_bytes(&pattern.flows(request)?, tree, request.original_layout()))
}

/// What moves as one.
#[derive(Clone, Copy)]
enum Unit {
    Ranks(u32),
    Nodes,
    Nothing,
}

#[derive(Clone)]
struct Candidate {
    node_of_rank: Vec<u32>,
    score: u64,
    unit: Unit,
}

/// Keeps the best placement that the reader takes; of equals, the first.
struct Candidates<'a> {
    request: &'a Request,
    tree: &'a Tree,
    flows: &'a Flows<'a>,
    limits: &'a UplinkLimits,
    best: Option<Candidate>,
    /// The best among those that the launcher accepts, but that exceed `limits`.
    overloaded: Option<Candidate>,
    /// The best score among those that the reader does not take.
    refused: u64,
}

impl Candidates<'_> {
    /// Returns whether the reader takes it.
    fn offer(&mut self, node_of_rank: Vec<u32>, unit: Unit) -> bool {
        let loads = compute_uplink_loads(self.flows, self.tree, &node_of_rank);
        let score = sum_loads(&loads);
        let best = if self.limits.accepts(&loads) { &mut self.best } else { &mut self.overloaded };
        let is_taken = self.request.constraint().accepts(&node_of_rank);
        if !is_taken {
            self.refused = self.refused.min(score);
        } else if node_of_rank[0] == 0 && best.as_ref().is_none_or(|best| score < best.score) {
            *best = Some(Candidate { node_of_rank, score, unit });
        }
        is_taken
    }

    fn is_held_back(&self) -> bool {
        self.best.iter().chain(&self.overloaded).all(|candidate| self.refused < candidate.score)
    }
}

/// If the best score came with an overloaded uplink, offers similar placements within the limits.
fn remove_overload(candidates: &mut Candidates) {
    let &mut Candidates { request, tree, flows, limits, .. } = candidates;
    let is_better = |other: &Candidate| candidates.best.as_ref().is_none_or(|best| other.score < best.score);
    let Some(overloaded) = candidates.overloaded.clone().filter(is_better) else { return };
    let swap = |layout: &[u32]| swap_nodes(flows, tree, request.tasks(), limits, layout);
    candidates.offer(swap(&overloaded.node_of_rank), overloaded.unit);
    // Swaps from the original layout cannot exceed the limits.
    candidates.offer(swap(request.original_layout()), Unit::Nodes);
    if matches!(overloaded.unit, Unit::Ranks(1)) {
        let (search, heights) = (Search::new(request, tree, flows), heights(tree));
        for height in (1..heights[tree.root()]).rev() {
            let layout = search.place_within_subtrees(&heights, height);
            let is_within_limits = limits.accepts(&compute_uplink_loads(flows, tree, &layout));
            if candidates.offer(swap(&layout), Unit::Ranks(1)) && is_within_limits {
                break;
            }
        }
    }
}

/// Offers the nodes in the order of their switches, which is the best for a ring.
fn walk(distribution: Distribution, candidates: &mut Candidates) {
    let &mut Candidates { request, tree, .. } = candidates;
    if !candidates.offer(distribution.over(tree.walk().iter().copied(), request.tasks()), Unit::Nodes) {
        candidates.offer(distribution.over(by_task_count(request, tree), request.tasks()), Unit::Nodes);
    }
}

/// Offers the finest placements first, and coarser ones while the map's length holds the best back.
fn search(pattern: &Pattern, distribution: Distribution, candidates: &mut Candidates) {
    let &mut Candidates { request, tree, flows, .. } = candidates;
    if pattern.is_ring() || request.hosts().len() == 1 {
        return;
    }
    let search = Search::new(request, tree, flows);
    if pattern.moves_whole_nodes() || matches!(request.constraint(), LauncherConstraint::NodeList(_)) {
        candidates.offer(search.whole_nodes(distribution), Unit::Nodes);
        return;
    }
    if request.get_refused_score().is_none() {
        match flows {
            Flows::Lattice(lattice) => search_grid(&search, &lattice.axes, candidates),
            Flows::Matrix(_) => _ = candidates.offer(search.blocks(1), Unit::Ranks(1)),
        }
    }
    // Even tiles have a short map, the more so if they leave the fastest axes whole.
    if let Flows::Lattice(lattice) = flows
        && candidates.is_held_back()
    {
        let (grid, constraint) = (Grid::new(&lattice.axes), request.constraint());
        let tilings =
            (0..lattice.axes.len().min(4)).flat_map(|uncut| search.tilings(&grid, uncut, constraint));
        tilings.for_each(|placement| _ = candidates.offer(placement, Unit::Ranks(1)));
    }
    if candidates.is_held_back() {
        block_sizes(request).any(|size| candidates.offer(search.blocks(size), Unit::Ranks(size)));
        candidates.offer(search.whole_nodes(distribution), Unit::Nodes);
    }
}

fn search_grid(search: &Search, axes: &[Axis], candidates: &mut Candidates) {
    let grid = Grid::new(axes);
    for placement in search.tilings(&grid, 0, LauncherConstraint::Rankfile).chain([search.halves(&grid)]) {
        candidates.offer(placement, Unit::Ranks(1));
    }
    // The slower search by rank is worth its time where tiles fit badly: if they have many sizes, or
    // if a small grid's weights ask for shapes that its sizes do not allow.
    let (tasks, ranks) = (candidates.request.tasks(), candidates.request.original_layout().len());
    let is_weighted = !axes.iter().map(|axis| axis.weight).all_equal();
    if tasks.iter().unique().count() > 2 && ranks <= 100_000 || is_weighted && ranks <= 2_000 {
        candidates.offer(search.blocks(1), Unit::Ranks(1));
    }
}

/// The sizes worth trying, rising: they divide the usual task count, and their map could fit.
fn block_sizes(request: &Request) -> impl Iterator<Item = u32> {
    let counts = request.tasks().iter().counts();
    let usual = counts.into_iter().map(|(&tasks, nodes)| (nodes, tasks)).max().map_or(1, |(_, tasks)| tasks);
    let smallest = request
        .constraint()
        .max_map_bytes()
        .map_or(0, |room| 2 * request.original_layout().len() / room)
        .max(2) as u32;
    (smallest..=request.tasks()[0].min(usual / 2)).filter(move |&size| usual.is_multiple_of(size))
}

/// The walk, with nodes of one task count together, which shortens the map.
fn by_task_count(request: &Request, tree: &Tree) -> impl Iterator<Item = usize> {
    let tasks = request.tasks();
    tree.walk().iter().copied().ordered_by_key(|&node| (tasks[node] != tasks[0], tasks[node]))
}

fn note_unknown_nodes(nodes: &[Node]) -> Option<String> {
    let unknown =
        nodes.iter().filter(|node| node.switch.is_none()).map(|node| node.name.as_str()).collect_vec();
    let more = if unknown.len() > 20 { format!(" and {} more", unknown.len() - 20) } else { String::new() };
    let shown = hostlist::fold(unknown.iter().copied().take(20));
    (!unknown.is_empty()).then(|| format!("not in the topology, so placed as if on no switch: {shown}{more}"))
}

fn note_coarsening(reader: LauncherConstraint, best: &Candidate, refused: u64) -> String {
    let limit = match best.unit {
        Unit::Ranks(1) => "ranks follow a more regular layout".into(),
        Unit::Ranks(size) => format!("ranks move in blocks of {size}"),
        Unit::Nodes => "only whole nodes move".into(),
        Unit::Nothing => "ranks stay in Slurm's order".into(),
    };
    let score = best.score;
    format!(
        "the best placement found is too scattered for {reader}, so {limit} (score {score}, not {refused})"
    )
}
