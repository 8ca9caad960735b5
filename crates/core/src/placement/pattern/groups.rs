//! The `groups`, `megatron` and `torchtitan` patterns: the kinds of parallelism in a training job.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;

use super::flows::{Axis, Lattice, Links, nest};
use super::framework::Framework;
use super::shape::{Dimension, Shape};
use super::workers::WorkerResources;
use crate::limits;
use crate::placement::request::Request;
use crate::text::quoted;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Groups {
    /// Without one, the groups nest in the order given.
    framework: Option<Framework>,
    /// The groups whose sizes multiply to the number of workers.
    names: Vec<String>,
    shape: Shape,
    /// Those that a framework lays over the same workers.
    experts: Vec<(String, Dimension)>,
}

impl Groups {
    /// Reads `NAME=SIZE[@WEIGHT],...`.
    pub(super) fn parse(list: &str, mut framework: Option<Framework>) -> Result<Self> {
        let mut groups = Vec::new();
        for group in list.split(',').filter(|_| framework.is_none() || !list.trim().is_empty()).collect_vec()
        {
            let (name, value) = split_group(group)?;
            match framework {
                Some(known) if name == "order" && known != Framework::Torchtitan => {
                    framework = Some(parse_order(value)?);
                }
                Some(known) => {
                    let name = known.group(&name)?;
                    // torchtitan writes -1 for the rest.
                    let is_open = value.split('@').next().is_some_and(|size| size.trim() == "-1");
                    let value = if is_open { value.replacen("-1", "*", 1) } else { value.into() };
                    groups
                        .push((name.to_owned(), Dimension::parse(&value, default_weight(name, framework))?));
                }
                None => groups.push((name.clone(), Dimension::parse(value, default_weight(&name, None))?)),
            }
        }
        if let Some(name) = groups.iter().map(|(name, _)| name).duplicates().next() {
            bail!("{name} is given twice");
        }
        if let Some(open) =
            framework.map(Framework::open_group).filter(|open| groups.iter().all(|(name, _)| name != open))
        {
            groups.push((open.into(), Dimension { size: None, weight: default_weight(open, framework) }));
        }
        let (experts, dense): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|(name, _)| framework.is_some() && Framework::is_of_experts(name));
        if let Some((name, _)) = experts.iter().find(|(name, each)| each.size.is_none() && name != "edp") {
            bail!("{name} needs a size");
        }
        let (names, dimensions) = dense.into_iter().unzip();
        Ok(Self { framework, names, shape: Shape::new(dimensions)?, experts })
    }

    pub(super) fn lattice(&self, seats: WorkerResources) -> Result<Lattice> {
        let lattice = |workers: usize| {
            let each = seats.share_out(workers, self.has_one_gpu_each())?;
            ensure!(
                workers <= limits::RANKS,
                "the sizes give more than the limit of {} ranks",
                limits::RANKS
            );
            Ok(Lattice::new(self.axes(workers)?, seats.ranks, each))
        };
        let lattice = if self.shape.is_open() {
            let tries =
                seats.likely_shares(self.tensor_size()).into_iter().map(|each| lattice(seats.ranks * each));
            match tries.find_or_first(Result::is_ok).context("the job has no tasks")? {
                Err(error) if seats.are_unknown() => {
                    Err(error.context("the job has no GPU count, and no likely worker count fits"))
                }
                lattice => lattice,
            }
        } else {
            lattice(self.shape.fixed())
        };
        if self.framework.is_none() && self.names.iter().any(|name| name == "ep") {
            let hint =
                "in Megatron and torchtitan ep adds no workers, so use megatron: or torchtitan: for those";
            return lattice.map_err(|error| anyhow!("{error:#}; {hint}"));
        }
        lattice
    }

    fn axes(&self, workers: usize) -> Result<Vec<Axis>> {
        let dense = self.names.iter().zip(self.shape.fill(workers)?);
        let Some(framework) = self.framework else {
            let links = |name| if name == "pp" { Links::Chain } else { Links::Ring };
            return Ok(nest(dense.map(|(name, (size, weight))| (size, weight, links(name)))));
        };
        let dense =
            dense.map(|(name, (size, weight))| (name.clone(), Dimension { size: Some(size), weight }));
        let all = dense.chain(self.experts.iter().cloned()).collect_vec();
        let find = |wanted: &str| all.iter().find(|(name, _)| name == wanted).map(|&(_, each)| each);
        let weight = |name: &str| find(name).map_or(default_weight(name, self.framework), |each| each.weight);
        framework.axes(|name| find(name)?.size, weight)
    }

    fn has_one_gpu_each(&self) -> bool {
        self.framework.is_some() || self.tensor_size() > 1
    }

    fn tensor_size(&self) -> usize {
        self.dense().find(|(name, _)| *name == "tp").and_then(|(_, each)| each.size).unwrap_or(1)
    }

    fn dense(&self) -> impl Iterator<Item = (&String, &Dimension)> {
        self.names.iter().zip(&self.shape.0)
    }

    pub(super) fn note(&self, request: &Request) -> Option<String> {
        let (seats, tp) = (WorkerResources::of(request), self.tensor_size());
        let each = self.lattice(seats).ok()?.workers_per_rank;
        let fits = (2..=seats.gpus_per_node.unwrap_or(0).max(seats.most_tasks * each)).contains(&tp);
        let first = self.dense().find(|(_, each)| each.size != Some(1)).map(|(name, _)| name.as_str());
        let odd = request
            .tasks()
            .iter()
            .map(|&tasks| tasks as usize * each)
            .find(|count| !count.is_multiple_of(tp));
        if fits && self.framework.is_none() && first != Some("tp") {
            Some(
                "the first group varies fastest, so tensor groups span nodes; if yours do not, put tp first"
                    .into(),
            )
        } else if let Some(count) = odd.filter(|_| fits) {
            Some(format!("a node has {count} workers, so a tensor group of {tp} has to span nodes"))
        } else if self.shape.is_open() && seats.are_unknown() {
            let workers = seats.ranks * each;
            Some(format!(
                "* counts {workers} workers, {each} on a node, since there is no GPU count; \
                 if that is wrong, ask for GPUs or give every size"
            ))
        } else {
            let on_node = seats.most_tasks * each;
            let gpus = seats.gpus_per_node.filter(|&gpus| self.has_one_gpu_each() && on_node < gpus)?;
            Some(format!(
                "each task counts as one worker, so {on_node} of a node's {gpus} GPUs are used; \
                 if a task starts several, give every size"
            ))
        }
    }
}

fn split_group(group: &str) -> Result<(String, &str)> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
    };
    let (name, value) = (group.split_once('=').filter(|(name, _)| is_name(name.trim())))
        .with_context(|| format!("{} is not NAME=SIZE or NAME=SIZE@WEIGHT", quoted(group)))?;
    Ok((name.trim().to_ascii_lowercase(), value))
}

fn parse_order(order: &str) -> Result<Framework> {
    match order.trim().to_lowercase().as_str() {
        "tp-dp-pp" | "tp-cp-ep-dp-pp" => Ok(Framework::Megatron),
        "tp-pp-dp" | "tp-cp-ep-pp-dp" => Ok(Framework::MegatronDataLast),
        _ => bail!("the order {} is neither tp-dp-pp nor tp-pp-dp", quoted(order)),
    }
}

/// Tensor, context, weight-shard and expert groups talk in every layer, and data groups once a step. Replicas
/// exchange only a shard of the gradients, and pipeline stages the activations between them.
fn default_weight(name: &str, framework: Option<Framework>) -> u64 {
    match name {
        "tp" => 100,
        "etp" if framework.is_some() => 100,
        "cp" => 30,
        "ep" => 20,
        "gtp_remat" if framework.is_some() => 30,
        "egtp_remat" if framework.is_some() => 15,
        "dp_replicate" if framework.is_some() => 2,
        "pp" => 1,
        _ => 10,
    }
}

impl fmt::Display for Groups {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let groups = self.dense().chain(self.experts.iter().map(|(name, each)| (name, each)));
        let groups = groups.map(|(name, each)| format!("{name}={each}")).format(",");
        let order = if self.framework == Some(Framework::MegatronDataLast) { ",order=tp-pp-dp" } else { "" };
        write!(out, "{}:{groups}{order}", self.framework.map_or("groups", Framework::name))
    }
}
