//! What there is to place: nodes, the ranks that Slurm would run on them, and who will read the result.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::constraint::LauncherConstraint;
use super::distribution::Distribution;
use crate::hostlist::Hosts;
use crate::limits;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    hosts: Hosts,
    tasks: Vec<u32>,
    original_layout: Vec<u32>,
    distribution: Distribution,
    cpus: Vec<u32>,
    gpus_per_node: Option<u32>,
    constraint: LauncherConstraint,
    #[serde(skip)]
    obstacle: Option<&'static str>,
    #[serde(skip)]
    is_fixed: bool,
    #[serde(skip)]
    refused_score: Option<u64>,
}

impl Request {
    /// Ranks in blocks over `hosts`, with one count in `tasks` for each.
    pub fn in_blocks(hosts: Hosts, tasks: &[u32]) -> Result<Self> {
        Self::new(hosts, tasks, Distribution::Block)
    }

    pub fn new(hosts: Hosts, tasks: &[u32], distribution: Distribution) -> Result<Self> {
        let ranks: u64 = tasks.iter().copied().map(u64::from).sum();
        ensure!(ranks <= limits::RANKS as u64, "{ranks} ranks are more than the limit of {}", limits::RANKS);
        Self::from_layout(hosts, distribution.over(0..tasks.len(), tasks), distribution)
    }

    /// `original_layout` holds each rank's index into `hosts`, as it would be without a plan.
    pub fn from_layout(hosts: Hosts, original_layout: Vec<u32>, distribution: Distribution) -> Result<Self> {
        ensure!(!hosts.is_empty(), "the node list is empty");
        let mut seen = FxHashSet::with_capacity_and_hasher(hosts.len(), Default::default());
        if let Some(host) = hosts.iter().find(|&host| !seen.insert(host)) {
            bail!("the node {host} is listed twice");
        }
        let mut tasks = vec![0; hosts.len()];
        original_layout.iter().for_each(|&node| tasks[node as usize] += 1);
        if let Some(idle) = tasks.iter().position(|&count| count == 0) {
            bail!("the node {} has no tasks", &hosts[idle]);
        }
        let cpus = tasks.clone();
        Ok(Self {
            hosts,
            tasks,
            original_layout,
            distribution,
            cpus,
            gpus_per_node: None,
            constraint: LauncherConstraint::Rankfile,
            obstacle: None,
            is_fixed: false,
            refused_score: None,
        })
    }

    /// With the job's CPUs on each node, in place of one for each task, and its GPUs on every node.
    pub fn with_resources(self, cpus: Option<Vec<u32>>, gpus_per_node: Option<u32>) -> Self {
        Self { cpus: cpus.unwrap_or(self.cpus), gpus_per_node, ..self }
    }

    /// For another constraint than [`LauncherConstraint::Rankfile`].
    pub fn with_constraint(self, constraint: LauncherConstraint) -> Self {
        Self { constraint, ..self }
    }

    /// `refused_score` is that of an earlier plan that the constraint refuses. Its search is not repeated.
    pub(crate) fn with_refused_score(self, refused_score: Option<u64>) -> Self {
        Self { refused_score, ..self }
    }

    pub(crate) fn get_refused_score(&self) -> Option<u64> {
        self.refused_score
    }

    /// `original_layout` must keep each node's task count.
    pub(crate) fn with_original_layout(self, original_layout: Vec<u32>) -> Self {
        Self { original_layout, ..self }
    }

    /// For ranks that must stay in the given order, for this reason.
    pub fn with_obstacle(self, obstacle: &'static str) -> Self {
        Self { obstacle: Some(obstacle), is_fixed: true, ..self }
    }

    /// Keeps the original layout without a warning, so that planning only scores it.
    pub fn with_fixed_layout(self) -> Self {
        Self { is_fixed: true, ..self }
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    pub fn obstacle(&self) -> Option<&'static str> {
        self.obstacle
    }

    pub fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    /// The task count of each node, never 0.
    pub fn tasks(&self) -> &[u32] {
        &self.tasks
    }

    /// The node of each rank without a plan.
    pub fn original_layout(&self) -> &[u32] {
        &self.original_layout
    }

    pub fn distribution(&self) -> Distribution {
        self.distribution
    }

    pub fn cpus(&self) -> &[u32] {
        &self.cpus
    }

    pub fn gpus_per_node(&self) -> Option<u32> {
        self.gpus_per_node
    }

    pub fn constraint(&self) -> LauncherConstraint {
        self.constraint
    }
}
