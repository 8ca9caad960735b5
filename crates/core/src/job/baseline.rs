//! Compares a plan with the order that the running release of Slurm would give.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::PlannedJob;
use crate::placement::{Distribution, Score, SlurmOrder, compute_score};
use crate::sorting::OrderedByKey;
use crate::topology::Topology;

impl PlannedJob {
    /// The same plan, with srun's layout under `order` as the original. `None` if that is the original already.
    pub fn compare_with(&self, order: SlurmOrder, topology: &Topology) -> Result<Option<Self>> {
        let Self { request, tree, pattern, plan } = self;
        if order == SlurmOrder::Listed || request.distribution() != Distribution::Block {
            return Ok(None);
        }
        let switches = topology.switches().iter().map(|switch| &*switch.name);
        let leaf_indexes: FxHashMap<&str, usize> = switches.zip(0..).collect();
        // Within a ring or a torus Slurm follows a curve too, which is taken to be as good as ours.
        let nodes =
            if topology.has_tori() { tree.walk().to_vec() } else { (0..tree.walk().len()).collect_vec() };
        let nodes = nodes.into_iter().ordered_by_key(|&node| {
            tree.switch_of(node).and_then(|name| leaf_indexes.get(name).copied()).unwrap_or(usize::MAX)
        });
        let layout = Distribution::Block.over(nodes, request.tasks());
        if layout == request.original_layout() {
            return Ok(None);
        }
        let request = request.clone().with_original_layout(layout);
        let score = Score { before: compute_score(&request, tree, pattern)?, ..plan.score() };
        let plan = plan.clone().with_score(score);
        Ok(Some(Self { request, tree: tree.clone(), pattern: pattern.clone(), plan }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{Scope, plan_job};
    use crate::placement::{Pattern, Request};
    use crate::topology::conf;

    #[test]
    fn grouping_by_leaf_leaves_only_the_gain_above_the_leaves() {
        let text = "SwitchName=a Nodes=n[1,5]\nSwitchName=b Nodes=n[2,6]\nSwitchName=c Nodes=n[3,7]
            SwitchName=d Nodes=n[4,8]\nSwitchName=x Switches=a,c\nSwitchName=y Switches=b,d\nSwitchName=z Switches=x,y";
        let topology = conf::parse(text, None).unwrap();
        let request = Request::in_blocks("n[1-8]".parse().unwrap(), &[1; 8]).unwrap();
        let planned = plan_job(request, &topology, Scope::default(), |_, _| Pattern::Ring).unwrap();
        assert!(planned.compare_with(SlurmOrder::Listed, &topology).unwrap().is_none());
        let rebased = planned.compare_with(SlurmOrder::ByLeaf, &topology).unwrap().unwrap();
        assert_eq!(rebased.request.original_layout(), [0, 4, 1, 5, 2, 6, 3, 7]);
        assert_eq!(rebased.plan.node_of_rank(), planned.plan.node_of_rank());
        let scores = [planned.plan.score(), rebased.plan.score()].map(|score| (score.before, score.after));
        assert_eq!(scores, [(48, 28), (32, 28)]);
    }
}
