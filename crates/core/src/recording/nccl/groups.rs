//! A run's communicators as kinds of parallelism, and the `groups:` pattern that describes them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::communicators::Communicators;
use super::protocol::Operation;
use crate::sorting::OrderedByKey;
use crate::traffic::Flow;

/// The weight of the pattern's heaviest axis.
const MAX_WEIGHT: f64 = 1000.0;

/// The communicators of one size and stride, such as all tensor-parallel ones.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub communicator_count: usize,
    /// The workers of the first communicator, numbered by task and then by `LOCAL_RANK`.
    pub first_members: Vec<u32>,
    /// The distance between consecutive members, if it is constant.
    pub stride: Option<usize>,
    pub bytes: u64,
    /// In descending order of their bytes.
    pub operations: Vec<&'static str>,
    /// Whether sends between consecutive members have most of the bytes, as in a pipeline.
    is_chain: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct GroupsPattern {
    /// As `--topo-pattern` takes it.
    pub text: String,
    /// The bytes of the groups that lie along one of its axes.
    pub explained_bytes: u64,
}

impl Communicators {
    /// Returns the groups in descending order of their bytes.
    pub fn list_groups(&self) -> Vec<Group> {
        let mut by_shape: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let hosts = self.list_hosts();
        for communicator in &self.communicators {
            let members = communicator.members.iter().copied().sorted().dedup().collect_vec();
            let stride =
                members.array_windows().map(|[one, next]| (next - one) as usize).all_equal_value().ok();
            let flows = communicator.list_flows(&hosts);
            if !flows.is_empty() {
                by_shape.entry((members.len(), stride)).or_default().push((members, flows));
            }
        }
        let groups =
            by_shape.into_iter().map(|((_, stride), communicators)| Group::new(stride, &communicators));
        groups.ordered_by_key(|group| Reverse(group.bytes)).collect()
    }

    /// Returns the nested axes that the heaviest of `groups`, from [`Self::list_groups`], form. Returns
    /// `None` if no group lies along such an axis.
    pub fn derive_pattern(&self, groups: &[Group]) -> Option<GroupsPattern> {
        let worker_count = self.workers.len();
        let mut axes = select_axes(groups, worker_count);
        for group in groups {
            if let Some(axis) = axes.iter_mut().find(|axis| axis.contains(group)) {
                axis.bytes = axis.bytes.saturating_add(group.bytes);
                axis.is_chain.get_or_insert(group.is_chain);
            }
        }
        let explained_bytes = axes.iter().map(|axis| axis.bytes).fold(0, u64::saturating_add);
        (explained_bytes > 0).then(|| GroupsPattern { text: format_pattern(&axes), explained_bytes })
    }
}

/// A communicator's workers in ascending order, and its flows.
type MembersAndFlows = (Vec<u32>, Vec<(Operation, Flow)>);

impl Group {
    fn new(stride: Option<usize>, communicators: &[MembersAndFlows]) -> Self {
        let (mut bytes_by_operation, mut chain_bytes) = (BTreeMap::new(), 0);
        for &(operation, (from, to, bytes)) in communicators.iter().flat_map(|(_, flows)| flows) {
            *bytes_by_operation.entry(operation).or_insert(0) += u128::from(bytes);
            if operation == Operation::Send && Some(from.abs_diff(to) as usize) == stride {
                chain_bytes += u128::from(bytes);
            }
        }
        let bytes: u128 = bytes_by_operation.values().sum();
        let operations = bytes_by_operation.into_iter().ordered_by_key(|&(_, bytes)| Reverse(bytes));
        Self {
            communicator_count: communicators.len(),
            first_members: communicators[0].0.clone(),
            stride,
            bytes: bytes.try_into().unwrap_or(u64::MAX),
            operations: operations.map(|(operation, _)| get_operation_name(operation)).collect(),
            is_chain: chain_bytes * 10 > bytes * 9,
        }
    }

    /// PyTorch gives each pair of adjacent pipeline stages a communicator, which tells the axis's stride
    /// but not its size.
    fn is_chain_link(&self) -> bool {
        self.is_chain && self.first_members.len() == 2
    }
}

/// The workers that differ only in `index / stride % (span / stride)`.
struct Axis {
    stride: usize,
    span: usize,
    bytes: u64,
    /// As its heaviest group.
    is_chain: Option<bool>,
}

impl Axis {
    fn contains(&self, group: &Group) -> bool {
        let members = group.first_members.iter().map(|&worker| worker as usize);
        group.stride.is_some() && members.map(|worker| (worker % self.stride, worker / self.span)).all_equal()
    }

    fn get_size(&self) -> usize {
        self.span / self.stride
    }
}

/// Splits `1..worker_count` at the stride and span of each group that fits beside the heavier ones.
fn select_axes(groups: &[Group], worker_count: usize) -> Vec<Axis> {
    let (mut bounds, mut selected) = (vec![1, worker_count], Vec::new());
    for group in groups {
        let Some(stride) = group.stride else { continue };
        let span = if group.is_chain_link() { stride } else { stride * group.first_members.len() };
        let new_bounds = bounds.iter().copied().chain([stride, span]).sorted().dedup().collect_vec();
        let is_nested = new_bounds.array_windows().all(|[inner, outer]| outer.is_multiple_of(*inner));
        let is_unsplit = |&(low, high): &(usize, usize)| new_bounds.iter().all(|&at| at <= low || at >= high);
        if span <= worker_count && is_nested && selected.iter().chain([&(stride, span)]).all(is_unsplit) {
            selected.push((stride, span));
            bounds = new_bounds;
        }
    }
    bounds.array_windows().map(|&[stride, span]| Axis { stride, span, bytes: 0, is_chain: None }).collect()
}

/// The name `pp` selects a chain, and any other name a ring. A weight is proportional to the bytes per link.
fn format_pattern(axes: &[Axis]) -> String {
    let chain_index = axes.iter().rposition(|axis| axis.is_chain == Some(true));
    let link_bytes = axes.iter().enumerate().map(|(index, axis)| {
        let links_per_worker =
            if Some(index) == chain_index { 1.0 - 1.0 / axis.get_size() as f64 } else { 1.0 };
        axis.bytes as f64 / links_per_worker
    });
    let link_bytes = link_bytes.collect_vec();
    let max_link_bytes = link_bytes.iter().copied().fold(0.0, f64::max);
    let mut terms = axes.iter().zip(link_bytes).enumerate().map(|(index, (axis, bytes))| {
        let name = if Some(index) == chain_index { "pp".into() } else { format!("g{}", index + 1) };
        format!("{name}={}@{}", axis.get_size(), (bytes / max_link_bytes * MAX_WEIGHT).ceil())
    });
    format!("groups:{}", terms.join(","))
}

fn get_operation_name(operation: Operation) -> &'static str {
    match operation {
        Operation::Send => "send",
        Operation::Broadcast => "broadcast",
        Operation::Reduce => "reduce",
        Operation::RingAllReduce => "all-reduce",
        Operation::TreeAllReduce => "all-reduce (tree)",
        Operation::RingAllGather => "all-gather",
        Operation::PatAllGather => "all-gather (PAT)",
        Operation::RingReduceScatter => "reduce-scatter",
        Operation::PatReduceScatter => "reduce-scatter (PAT)",
    }
}
