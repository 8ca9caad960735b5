//! From the size that the user asks for to the nodes, and the number of ranks on each.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use topo_order_core::binding::{self, Tasks};
use topo_order_core::hostlist::Hosts;
use topo_order_core::machine::{CpuSet, Machine, deal_evenly};
use topo_order_core::slurm::Allocation;
use topo_order_core::topology::{Start, Topology, Tree};

use super::probe::Survey;

/// What is left out comes from the allocation. No count is 0.
#[derive(Debug, Clone, Default)]
pub struct Size {
    pub ntasks: Option<u32>,
    pub nodes: Option<u32>,
    pub tasks_per_node: Option<u32>,
    /// The cores of each rank.
    pub threads: Option<u32>,
    pub nodelist: Option<Hosts>,
    pub cpus: Option<CpuSet>,
}

/// What a node can hold.
#[derive(Clone, Copy)]
struct Capacity {
    /// The allocation's count.
    tasks: usize,
    cores: usize,
    /// The cores of one rank.
    width: usize,
}

impl Capacity {
    fn ranks(self) -> usize {
        self.cores / self.width
    }
}

impl Size {
    /// The nodes to choose from.
    pub(super) fn hosts(&self, allocation: &Allocation, topology: &Topology) -> Result<Hosts> {
        let listed = self.nodelist.as_ref().unwrap_or(&allocation.hosts);
        let hosts: Hosts = listed.iter().unique().collect();
        ensure!(!hosts.is_empty(), "--nodelist names no node");
        let allocated: IndexSet<_> = allocation.hosts.iter().collect();
        let foreign: Hosts = hosts.iter().filter(|host| !allocated.contains(host)).collect();
        ensure!(foreign.is_empty(), "--nodelist: the allocation, {}, lacks {foreign}", allocation.hosts);
        let Some(count) = self.nodes.map(|count| count as usize) else { return Ok(hosts) };
        ensure!(
            count <= hosts.len(),
            "--nodes asks for {count} nodes, but only {} are available",
            hosts.len()
        );
        Ok(nearest_first(&hosts, topology)[..count].iter().sorted().map(|&node| &hosts[node]).collect())
    }

    /// The ranks on each of the survey's nodes, some of which may get none.
    pub(super) fn counts(
        &self,
        allocation: &Allocation,
        topology: &Topology,
        survey: &Survey,
    ) -> Result<Vec<u32>> {
        let tasks = allocation
            .tasks_on(&survey.hosts)
            .with_context(|| format!("the allocation lacks a node of {}", survey.hosts))?;
        let mut known = FxHashMap::default();
        let kinds = survey.nodes.iter().zip(tasks).map(|(node, tasks)| (node.machine, tasks as usize));
        let capacity = |kind @ (machine, tasks)| {
            *known.entry(kind).or_insert_with(|| self.capacity(allocation, &survey.machines[machine], tasks))
        };
        let nodes = kinds.map(capacity).collect_vec();
        let counts = match self.ntasks {
            Some(ntasks) => self.spread(ntasks as usize, &nodes, &nearest_first(&survey.hosts, topology))?,
            None => nodes.iter().map(|&node| self.count(node)).collect(),
        };
        let part = if self.cpus.is_some() { " within --cpus" } else { "" };
        for ((name, &node), &count) in survey.hosts.iter().zip(&nodes).zip(&counts) {
            let Capacity { cores, width, .. } = node;
            ensure!(
                count <= node.ranks(),
                "too few cores: {name} has {cores}{part}, and needs {} ({count} per node x {width} per rank)",
                count * width
            );
        }
        Ok(counts.into_iter().map(|count| count as u32).collect())
    }

    /// What the ranks may use of the job's part of a node.
    pub(super) fn part_of(&self, machine: &Machine) -> Machine {
        let mut part = machine.clone();
        self.cpus.iter().for_each(|cpus| part.confine(cpus));
        part
    }

    /// Without `--threads`, a rank is as wide as one of the job's own tasks would be.
    fn capacity(&self, allocation: &Allocation, machine: &Machine, tasks: usize) -> Capacity {
        let part = self.part_of(machine);
        let of_width = |width| Capacity { tasks, cores: part.cores.len(), width };
        if let Some(threads) = self.threads {
            return of_width(threads as usize);
        }
        let cpus = allocation.cpus_per_task.unwrap_or(1) as usize;
        let own = binding::bind(machine, &Tasks { count: tasks, cpus: Some(cpus), ..Tasks::default() });
        let width = own.iter().flatten().map(|binding| binding.cores).min().unwrap_or(cpus);
        // Only the job's own tasks may share cores: Slurm may have given them hardware threads.
        if tasks * width > machine.cores.len() && self.ntasks.or(self.tasks_per_node).is_none() {
            return Capacity { tasks, cores: part.cpus().len(), width: cpus };
        }
        of_width(width)
    }

    fn count(&self, node: Capacity) -> usize {
        match (self.tasks_per_node, &self.cpus) {
            (Some(count), _) => count as usize,
            (None, Some(_)) => node.tasks.min(node.ranks()).max(1),
            (None, None) => node.tasks,
        }
    }

    /// Near nodes fill up to the allocation's counts. Ranks beyond those spread evenly.
    fn spread(&self, mut left: usize, nodes: &[Capacity], nearest_first: &[usize]) -> Result<Vec<usize>> {
        let room: usize = nodes.iter().map(|node| node.ranks()).sum();
        ensure!(left <= room, "--ntasks asks for {left} ranks, but the cores hold only {room}");
        ensure!(
            self.nodes <= self.ntasks,
            "--ntasks={left} is less than --nodes={}",
            self.nodes.unwrap_or(0)
        );
        let mut counts = vec![0; nodes.len()];
        for &node in nearest_first.iter().filter(|_| self.nodes.is_none()) {
            counts[node] = left.min(nodes[node].tasks).min(nodes[node].ranks());
            left -= counts[node];
        }
        let spare = nodes.iter().zip(&counts).map(|(node, count)| node.ranks() - count).collect_vec();
        Ok(counts.iter().zip(deal_evenly(left, &spare)).map(|(count, more)| count + more).collect())
    }
}

fn nearest_first(hosts: &Hosts, topology: &Topology) -> Vec<usize> {
    Tree::new(topology, hosts, Start::FirstNodeThenFullest).walk().to_vec()
}
