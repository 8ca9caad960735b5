//! The result of planning: the node of every rank. Nothing changes it afterwards.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::hostlist;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Plan {
    pattern: String,
    score: Score,
    warnings: Vec<String>,
    nodes: Vec<Node>,
    node_of_rank: Vec<u32>,
}

/// In hop-bytes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// With the ranks where Slurm would put them.
    pub before: u64,
    pub after: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    /// Its leaf switch or block, unless the topology does not have the node.
    pub switch: Option<String>,
    /// Its place in the request's list.
    pub original_index: usize,
    pub tasks: u32,
    pub cpus: u32,
    /// Its training processes, if the pattern tells.
    pub workers: Option<u32>,
}

impl Plan {
    /// `node_of_rank` holds indices into `nodes`, and must agree with their task counts.
    pub fn new(
        pattern: String,
        score: Score,
        warnings: Vec<String>,
        nodes: Vec<Node>,
        node_of_rank: Vec<u32>,
    ) -> Result<Self> {
        ensure!(!nodes.is_empty(), "the plan has no nodes");
        let mut tasks = vec![0; nodes.len()];
        for &node in &node_of_rank {
            *tasks.get_mut(node as usize).context("a rank is on no node")? += 1;
        }
        for (node, tasks) in nodes.iter().zip(tasks) {
            ensure!(tasks > 0 && tasks == node.tasks, "{} has {tasks} ranks", node.name);
        }
        Ok(Self { pattern, score, warnings, nodes, node_of_rank })
    }

    pub(crate) fn with_score(self, score: Score) -> Self {
        Self { score, ..self }
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    pub fn score(&self) -> Score {
        self.score
    }

    /// What the user should know about this plan, a line each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// In the order of their lowest ranks; never empty.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Each rank's index into [`Plan::nodes`].
    pub fn node_of_rank(&self) -> &[u32] {
        &self.node_of_rank
    }

    /// Each rank's index into the request's hosts.
    pub fn original_index_of_rank(&self) -> Vec<u32> {
        self.node_of_rank.iter().map(|&node| self.nodes[node as usize].original_index as u32).collect()
    }

    /// The ranks of each of [`Plan::nodes`], ascending.
    pub fn ranks_by_node(&self) -> Vec<Vec<u32>> {
        let mut ranks = self.nodes.iter().map(|node| Vec::with_capacity(node.tasks as usize)).collect_vec();
        self.node_of_rank.iter().zip(0..).for_each(|(&node, rank)| ranks[node as usize].push(rank));
        ranks
    }

    /// The nodes in order, as a hostlist expression.
    pub fn nodelist(&self) -> String {
        hostlist::fold(self.nodes.iter().map(|node| node.name.as_str()))
    }
}

/// For `packing`, whose format has no field names.
impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (pattern, score, warnings, nodes, node_of_rank) = Deserialize::deserialize(deserializer)?;
        Self::new(pattern, score, warnings, nodes, node_of_rank).map_err(de::Error::custom)
    }
}
