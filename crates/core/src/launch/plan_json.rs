//! plan.json, the form in which users get and store a plan.

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::placement::{Node, Plan, Score};
use crate::{limits, ranges};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct StoredPlan<'a> {
    format_version: u32,
    pattern: Cow<'a, str>,
    score: Score,
    notes: Cow<'a, [String]>,
    /// How many of a node's `cpus` make one core.
    cpus_per_core: u32,
    nodes: Vec<StoredNode<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredNode<'a> {
    name: Cow<'a, str>,
    switch: Option<Cow<'a, str>>,
    given_index: usize,
    cpus: u32,
    workers: u32,
    /// As `0-3,8-11`.
    ranks: String,
}

pub fn write(
    plan: &Plan,
    cpus_per_core: u32,
    workers: impl Fn(&Node) -> u32,
    out: &mut dyn Write,
) -> io::Result<()> {
    let nodes = plan.nodes().iter().zip(plan.ranks_by_node()).map(|(node, ranks)| StoredNode {
        name: node.name.as_str().into(),
        switch: node.switch.as_deref().map(Cow::from),
        given_index: node.original_index,
        cpus: node.cpus,
        workers: workers(node),
        ranks: ranges::fold(ranks),
    });
    let stored = StoredPlan {
        format_version: FORMAT_VERSION,
        pattern: plan.pattern().into(),
        score: plan.score(),
        notes: plan.warnings().into(),
        cpus_per_core,
        nodes: nodes.collect(),
    };
    out.write_all(&serde_json::to_vec(&stored)?)?;
    writeln!(out)
}

/// Returns the plan and its CPUs in a core. It must place every rank exactly once.
pub fn read(json: &[u8]) -> Result<(Plan, u32)> {
    let stored: StoredPlan = serde_json::from_slice(json)?;
    let version = stored.format_version;
    ensure!(version == FORMAT_VERSION, "format version {version} is not one that this release reads");
    let mut spans = Vec::with_capacity(stored.nodes.len());
    for (node, index) in stored.nodes.iter().zip(0..) {
        let ranks = ranges::parse(&node.ranks).with_context(|| format!("the ranks of {}", node.name))?;
        ensure!(!ranks.is_empty(), "{} has no ranks", node.name);
        spans.extend(ranks.into_iter().map(|span| (*span.start() as usize, *span.end() as usize, index)));
    }
    spans.sort_unstable();
    let (mut node_of_rank, mut tasks) = (Vec::new(), vec![0; stored.nodes.len()]);
    for (first, last, node) in spans {
        let next = node_of_rank.len();
        ensure!(first == next, "rank {} is not placed exactly once", first.min(next));
        ensure!(last < limits::RANKS, "more than {} ranks", limits::RANKS);
        node_of_rank.resize(last + 1, node);
        tasks[node as usize] += (last + 1 - first) as u32;
    }
    let nodes = stored.nodes.into_iter().zip(tasks).map(|(node, tasks)| Node {
        name: node.name.into(),
        switch: node.switch.map(String::from),
        original_index: node.given_index,
        tasks,
        cpus: node.cpus,
        workers: Some(node.workers),
    });
    let plan =
        Plan::new(stored.pattern.into(), stored.score, stored.notes.into(), nodes.collect(), node_of_rank);
    Ok((plan?, stored.cpus_per_core))
}
