//! The one function that turns a request, a topology and a pattern into a plan.

use std::fmt;

use anyhow::{Context, Result};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::hostlist::Hosts;
use crate::placement::{
    LauncherConstraint, Node, Pattern, Plan, Request, Score, compute_score, place_ranks,
    renumber_by_lowest_rank,
};
use crate::sorting::OrderedByKey;
use crate::topology::{Start, Topology, Tree};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum PatternOrigin {
    /// From the command's own line. A mismatch with the request is an error.
    #[default]
    Own,
    /// From the job or from plugstack.conf. On a mismatch, `ring` replaces the pattern.
    Inherited,
}

/// How a request relates to its job.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The job's nodes in the job's order, if it has one. Rank 0 goes to the earliest requested node,
    /// and under an inherited pattern all nodes keep this order.
    pub job_order: Option<&'a Hosts>,
    pub origin: PatternOrigin,
}

/// The context of the only error of [`plan_job`].
#[derive(Debug)]
pub struct PatternMismatch;

impl fmt::Display for PatternMismatch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("cannot place the ranks")
    }
}

/// A plan and its inputs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlannedJob {
    pub request: Request,
    pub tree: Tree,
    pub pattern: Pattern,
    pub plan: Plan,
}

/// `resolve_pattern` gets the request and its tree, by which `auto` chooses among recordings.
pub fn plan_job(
    request: Request,
    topology: &Topology,
    scope: Scope,
    resolve_pattern: impl FnOnce(&Request, &Tree) -> Pattern,
) -> Result<PlannedJob> {
    let tree = Tree::new(topology, request.hosts(), Start::FirstNode);
    let mut pattern = resolve_pattern(&request, &tree);
    let place = |pattern: &Pattern| match scope.job_order.filter(|_| request.obstacle().is_none()) {
        Some(job_order) => place_in_job(&request, &tree, topology, pattern, job_order, scope.origin),
        None => place_ranks(&request, &tree, pattern),
    };
    let plan = match place(&pattern) {
        Err(error) if scope.origin == PatternOrigin::Inherited => {
            log::warn!("placing as ring: {error:#}");
            pattern = Pattern::Ring;
            place(&pattern)
        }
        result => result,
    };
    Ok(PlannedJob { plan: plan.context(PatternMismatch)?, request, tree, pattern })
}

impl PlannedJob {
    /// Plans the same job for another launcher. `topology` and `scope` are those of this plan.
    pub fn replan(&self, constraint: LauncherConstraint, topology: &Topology, scope: Scope) -> Result<Self> {
        let is_refused = !constraint.accepts(&self.plan.original_index_of_rank());
        let request = self.request.clone().with_constraint(constraint);
        let request = request.with_refused_score(is_refused.then_some(self.plan.score().after));
        plan_job(request, topology, scope, |_, _| self.pattern.clone())
    }
}

fn place_in_job(
    request: &Request,
    tree: &Tree,
    topology: &Topology,
    pattern: &Pattern,
    job_order: &Hosts,
    origin: PatternOrigin,
) -> Result<Plan> {
    let job_indexes: FxHashMap<&str, usize> = job_order.iter().zip(0..).collect();
    let (hosts, original) = (request.hosts(), request.original_layout());
    let get_job_index = |name: &str| job_indexes.get(name).copied().unwrap_or(usize::MAX);
    let order = (0..hosts.len()).ordered_by_key(|&node| get_job_index(&hosts[node])).collect_vec();

    let is_inherited = origin == PatternOrigin::Inherited;
    let distribution = match request.constraint() {
        LauncherConstraint::NodeList(distribution) => distribution,
        _ => request.distribution(),
    };
    let is_in_order = distribution == request.distribution() && renumber_by_lowest_rank(original).0 == order;
    let baseline = if is_in_order || !is_inherited {
        original.to_vec()
    } else {
        distribution.over(order.clone(), request.tasks())
    };
    // With one rank on each node, scattering ranks would be a second order of the nodes.
    let may_scatter = !pattern.is_ring()
        && !pattern.moves_whole_nodes()
        && original.len() > hosts.len()
        && !matches!(request.constraint(), LauncherConstraint::NodeList(_));
    let is_fixed = is_inherited && !may_scatter;

    // The search keeps rank 0 on the node with index 0, so the earliest node takes that index.
    let first = order[0];
    let swap = |node: usize| {
        if node == 0 {
            first
        } else if node == first {
            0
        } else {
            node
        }
    };
    let swapped = Request::from_layout(
        (0..hosts.len()).map(|node| &hosts[swap(node)]).collect(),
        baseline.iter().map(|&node| swap(node as usize) as u32).collect(),
        request.distribution(),
    )?
    .with_resources(
        Some((0..hosts.len()).map(|node| request.cpus()[swap(node)]).collect()),
        request.gpus_per_node(),
    )
    .with_constraint(request.constraint())
    .with_refused_score(request.get_refused_score());
    let swapped = if is_fixed { swapped.with_fixed_layout() } else { swapped };
    let swapped_tree = (first != 0).then(|| Tree::new(topology, swapped.hosts(), Start::FirstNode));
    let plan = place_ranks(&swapped, swapped_tree.as_ref().unwrap_or(tree), pattern)?;

    let layout =
        plan.original_index_of_rank().into_iter().map(|node| swap(node as usize) as u32).collect_vec();
    if layout != original && !request.constraint().accepts(&layout) {
        log::warn!("ranks stay in Slurm's order: the job's order is too long for {}", request.constraint());
        return place_ranks(&request.clone().with_fixed_layout(), tree, pattern);
    }

    let mut nodes = plan
        .nodes()
        .iter()
        .map(|node| Node { original_index: swap(node.original_index), ..node.clone() })
        .collect_vec();
    if is_inherited {
        nodes = nodes.into_iter().ordered_by_key(|node| get_job_index(&node.name)).collect();
    }
    let mut plan_indexes = vec![0; nodes.len()];
    nodes.iter().zip(0..).for_each(|(node, index)| plan_indexes[node.original_index] = index);
    let node_of_rank = layout.into_iter().map(|node| plan_indexes[node as usize]).collect();
    let score = Score { before: compute_score(request, tree, pattern)?, after: plan.score().after };
    Plan::new(plan.pattern().into(), score, plan.warnings().into(), nodes, node_of_rank)
}

#[cfg(test)]
mod tests {
    use super::PatternOrigin::{Inherited, Own};
    use super::*;
    use crate::topology::conf;

    const TOPOLOGY: &str =
        "SwitchName=a Nodes=n[1,3,5]\nSwitchName=b Nodes=n[2,4,6]\nSwitchName=top Switches=a,b";

    fn plan_step(nodes: &str, task_count: u32, spec: &str, origin: PatternOrigin) -> Result<Plan> {
        let hosts: Hosts = nodes.parse().unwrap();
        let request = Request::in_blocks(hosts.clone(), &vec![task_count; hosts.len()]).unwrap();
        let job_order = "n[1,3,5,2,4,6]".parse().unwrap();
        let scope = Scope { job_order: Some(&job_order), origin };
        let topology = conf::parse(TOPOLOGY, None).unwrap();
        let plan = plan_job(request, &topology, scope, |_, _| Pattern::load(spec).unwrap())?.plan;
        assert!(plan.nodes().iter().all(|node| node.name == hosts[node.original_index]));
        Ok(plan)
    }

    #[test]
    fn a_step_that_inherits_its_pattern_takes_its_nodes_in_the_jobs_order() {
        for (nodes, expected) in [("n[2-3]", "n[3,2]"), ("n[2-6]", "n[3,5,2,4,6]"), ("n[1-2]", "n[1-2]")] {
            for spec in ["ring", "grid:*", "grid:7x7"] {
                let plan = plan_step(nodes, 1, spec, Inherited).unwrap();
                assert_eq!(plan.nodelist(), expected, "{spec}");
                assert!(plan.node_of_rank().is_sorted(), "{spec}");
            }
        }
    }

    #[test]
    fn scattered_ranks_keep_the_order_of_nodes_and_rank_0_on_the_earliest() {
        let plan = plan_step("n[2-5]", 4, "grid:4x4", Inherited).unwrap();
        assert_eq!((&*plan.nodelist(), plan.node_of_rank()[0]), ("n[3,5,2,4]", 0));
        assert!(!plan.node_of_rank().is_sorted() && plan.score().after < plan.score().before);
    }

    #[test]
    fn an_own_pattern_must_fit_and_has_rank_0_on_the_earliest_node() {
        assert!(plan_step("n[2-5]", 1, "grid:7x7", Own).unwrap_err().is::<PatternMismatch>());
        let plan = plan_step("n[2-5]", 1, "grid:4", Own).unwrap();
        assert_eq!((&*plan.nodes()[0].name, plan.node_of_rank()[0]), ("n3", 0));
    }
}
