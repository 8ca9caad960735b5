//! The stored form of a run's NCCL traffic.

use std::collections::BTreeMap;
use std::iter;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::algorithms::Layout;
use super::protocol::Operation;
use crate::traffic::{Flow, Traffic};

/// Every communicator of a run that sent something. Those with the same members are merged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Communicators {
    pub(super) task_count: usize,
    /// In ascending order, each with a hash of its host name.
    pub(super) workers: Vec<(Worker, u64)>,
    pub(super) communicators: Vec<Communicator>,
    pub(super) is_finished: bool,
}

/// A process that drives a GPU: its task's rank, and its `LOCAL_RANK` or 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Worker(pub u32, pub u32);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Communicator {
    /// For each of its ranks, an index into `workers`.
    pub members: Vec<u32>,
    pub counters: Vec<Counter>,
}

/// An operation, two ranks of the communicator, and bytes. The ranks are a send's sender and receiver,
/// or 0 and a collective's root.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Counter(pub Operation, pub u32, pub u32, pub u64);

impl Communicators {
    /// Every member of `communicators` must be a key of `hosts`.
    pub(super) fn new(
        task_count: usize,
        hosts: BTreeMap<Worker, u64>,
        communicators: impl IntoIterator<Item = (Vec<Worker>, Vec<Counter>)>,
        is_finished: bool,
    ) -> Self {
        let workers = hosts.into_iter().collect_vec();
        let mut counters_by_members: BTreeMap<Vec<u32>, Vec<Counter>> = BTreeMap::new();
        for (members, counters) in communicators.into_iter().filter(|(_, counters)| !counters.is_empty()) {
            let find_index = |member: &Worker| workers.partition_point(|(worker, _)| worker < member) as u32;
            counters_by_members.entry(members.iter().map(find_index).collect()).or_default().extend(counters);
        }
        let communicators = counters_by_members
            .into_iter()
            .map(|(members, counters)| Communicator {
                members,
                counters: merge_counters(counters, u64::saturating_add),
            })
            .collect();
        Self { task_count, workers, communicators, is_finished }
    }

    /// False if a process was killed or is still running.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Adds the traffic of an earlier launch with the same tasks.
    #[expect(
        clippy::should_implement_trait,
        reason = "the operands differ: `is_finished` is the later one's"
    )]
    pub fn add(self, earlier: &Self) -> Self {
        let runs = [earlier, &self];
        let hosts = runs.iter().flat_map(|run| run.workers.iter().copied()).collect();
        let communicators = runs.into_iter().flat_map(|run| {
            run.communicators.iter().map(|Communicator { members, counters }| {
                (members.iter().map(|&index| run.workers[index as usize].0).collect(), counters.clone())
            })
        });
        Self::new(self.task_count, hosts, communicators, self.is_finished)
    }

    /// Checks every index of a deserialized value, on which the other methods rely.
    pub fn validate(&self, task_count: usize) -> Result<()> {
        ensure!(
            self.task_count == task_count,
            "NCCL counts have {} tasks, expected {task_count}",
            self.task_count
        );
        for &(Worker(task, _), _) in &self.workers {
            ensure!(
                (task as usize) < task_count,
                "NCCL ran in task {task}, expected task_count={task_count}"
            );
        }
        for Communicator { members, counters } in &self.communicators {
            let (size, worker_count) = (members.len(), self.workers.len());
            ensure!(
                size > 0 && members.iter().all(|&index| (index as usize) < worker_count),
                "an NCCL communicator of size {size} is not a subset of {worker_count} workers"
            );
            for rank in counters.iter().flat_map(|&Counter(_, from, to, _)| [from, to]) {
                ensure!(
                    (rank as usize) < size,
                    "NCCL counts name rank {rank} of a communicator of size {size}"
                );
            }
        }
        Ok(())
    }

    /// Returns the bytes between tasks, on the hosts that they ran on.
    pub fn get_task_traffic(&self) -> Result<Traffic> {
        self.sum_by_task(&self.list_hosts())
    }

    /// Returns the bytes between tasks in a run whose nodes have these counts of consecutive tasks.
    /// They hold for every order of the nodes, but not if a task moves to another node.
    pub fn predict_task_traffic(&self, tasks_per_node: &[u32]) -> Result<Traffic> {
        let node_of_task = tasks_per_node
            .iter()
            .zip(0..)
            .flat_map(|(&count, node)| iter::repeat_n(node, count as usize))
            .collect_vec();
        let task_count = node_of_task.len();
        ensure!(
            task_count == self.task_count,
            "NCCL counts have {} tasks, expected {task_count}",
            self.task_count
        );
        self.sum_by_task(
            &self.workers.iter().map(|&(Worker(task, _), _)| node_of_task[task as usize]).collect_vec(),
        )
    }

    pub(super) fn list_hosts(&self) -> Vec<u64> {
        self.workers.iter().map(|&(_, host)| host).collect()
    }

    fn sum_by_task(&self, hosts: &[u64]) -> Result<Traffic> {
        let get_task = |worker: u32| self.workers[worker as usize].0.0;
        let flows = self.communicators.iter().flat_map(|communicator| communicator.list_flows(hosts));
        let flows = flows.map(|(_, (from, to, bytes))| (get_task(from), get_task(to), bytes));
        Traffic::new(self.task_count, flows.filter(|(from, to, _)| from != to).collect())
    }
}

impl Communicator {
    /// Returns the flows between workers, each with its cause. `hosts` has an entry for each worker.
    pub fn list_flows(&self, hosts: &[u64]) -> Vec<(Operation, Flow)> {
        let layout = Layout::new(self.members.iter().map(|&worker| hosts[worker as usize]));
        let mut flows = Vec::new();
        for counters in self.counters.chunk_by(|one, other| one.0 == other.0) {
            let operation = counters[0].0;
            layout.visit_flows(operation, counters, &mut |from, to, bytes| {
                let (from, to) = (self.members[from as usize], self.members[to as usize]);
                flows.extend((from != to && bytes > 0).then_some((operation, (from, to, bytes))));
            });
        }
        flows
    }
}

/// Sorts `counters`, and combines the bytes of those that differ in nothing else.
pub(super) fn merge_counters(mut counters: Vec<Counter>, combine: fn(u64, u64) -> u64) -> Vec<Counter> {
    let get_key = |&Counter(operation, from, to, _): &Counter| (operation, from, to);
    counters.sort_unstable_by_key(get_key);
    counters
        .chunk_by(|one, other| get_key(one) == get_key(other))
        .map(|chunk| Counter { 3: chunk.iter().map(|counter| counter.3).fold(0, combine), ..chunk[0] })
        .collect()
}

impl Serialize for Operation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(*self as u8)
    }
}

impl<'de> Deserialize<'de> for Operation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let code = u8::deserialize(deserializer)?;
        let operation = Self::ALL.get(usize::from(code)).copied();
        operation.ok_or_else(|| de::Error::custom(format!("unknown NCCL operation {code}")))
    }
}
