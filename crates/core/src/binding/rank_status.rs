//! The resources that a running rank really has, and what is wrong with them.

use std::fmt;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::nic_variables::is_selected_by;
use super::variables::GPUS;
use crate::machine::{CpuSet, Gpu, Machine};
use crate::ranges;
use crate::slurm::Environment;

/// One rank's line in `topo-order where`. The field names are those of its JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RankStatus {
    /// The task's rank.
    pub rank: u32,
    /// The node's name.
    pub node: String,
    /// The node's leaf switch, if known.
    pub switch: Option<String>,
    cpus: CpuSet,
    numa: CpuSet,
    /// Those that it was given, or else the one that a program would choose by its local rank.
    gpus: Vec<u32>,
    visible_gpus: Vec<u32>,
    /// The PCI addresses of `gpus`. Unlike the numbers, they mean the same to every rank.
    gpu_addresses: Vec<String>,
    /// The PCI addresses of the GPUs whose device files it may open.
    accessible_gpu_addresses: Vec<String>,
    /// Those that its variables let it use.
    nics: Vec<String>,
    /// Those of `gpus` that none of its CPUs is near.
    far_gpus: Vec<u32>,
    shares_a_core_with: Vec<u32>,
    /// The node's ranks whose GPUs its cgroup hides, which breaks CUDA IPC and NCCL.
    cannot_open_gpus_of: Vec<u32>,
}

impl RankStatus {
    /// The status of the calling process. The caller fills in `rank`, `node` and `switch`.
    pub fn read(local_rank: usize, excluded_nics: &[String], environment: Environment) -> Result<Self> {
        let mut machine = Machine::from_sysfs("/".as_ref(), excluded_nics)?;
        let accessible_gpus = machine.visible_gpus("/".as_ref(), &|_| None)?;
        machine.restrict_to_process()?;
        Ok(Self::new(&machine, &accessible_gpus, local_rank, environment))
    }

    /// `machine` has only the process's CPUs and its visible GPUs.
    fn new(machine: &Machine, accessible_gpus: &[Gpu], local_rank: usize, environment: Environment) -> Self {
        let assigned = environment(GPUS).unwrap_or_default();
        let is_assigned =
            |gpu: &&Gpu| assigned.split(',').any(|number| number.trim().parse() == Ok(gpu.number));
        let mut gpus = machine.gpus.iter().filter(is_assigned).collect_vec();
        if gpus.is_empty() {
            gpus.extend(machine.gpus.get(local_rank % machine.gpus.len().max(1)));
        }
        let cpus = machine.cpus();
        let nics = machine.nics.iter().filter(|nic| nic.is_up && is_selected_by(nic, environment));
        let format_address = |gpu: &Gpu| gpu.location.address().to_owned();
        Self {
            numa: machine.cores.iter().map(|core| core.numa).collect(),
            far_gpus: gpus.iter().filter(|gpu| !machine.is_near(&cpus, gpu)).map(|gpu| gpu.number).collect(),
            gpus: gpus.iter().map(|gpu| gpu.number).dedup().collect(),
            visible_gpus: machine.gpus.iter().map(|gpu| gpu.number).dedup().collect(),
            gpu_addresses: gpus.into_iter().map(format_address).dedup().collect(),
            accessible_gpu_addresses: accessible_gpus.iter().map(format_address).dedup().collect(),
            nics: nics.map(|nic| nic.name.clone()).dedup().collect(),
            cpus,
            ..Self::default()
        }
    }

    /// Flags the conflicts among one node's `ranks`. `machine` has all of their CPUs.
    pub fn flag_conflicts(ranks: &mut [Self], machine: &Machine) {
        let list_cores = |rank: &Self| machine.cores_of(&rank.cpus).map(|core| core.cpus.lowest()).collect();
        let cores: Vec<CpuSet> = ranks.iter().map(list_cores).collect();
        for own in 0..ranks.len() {
            let find_peers = |has_conflict: &dyn Fn(usize) -> bool| {
                let peers = (0..ranks.len()).filter(|&peer| peer != own && has_conflict(peer));
                peers.map(|peer| ranks[peer].rank).sorted().collect()
            };
            // A rank without a GPU exchanges no GPU memory.
            let is_hidden = |address| {
                !ranks[own].gpus.is_empty() && !ranks[own].accessible_gpu_addresses.contains(address)
            };
            (ranks[own].shares_a_core_with, ranks[own].cannot_open_gpus_of) = (
                find_peers(&|peer| cores[peer].overlaps(&cores[own])),
                find_peers(&|peer| ranks[peer].gpu_addresses.iter().any(is_hidden)),
            );
        }
    }
}

/// Each node prints its own ranks, so a line must explain itself without a table's header.
impl fmt::Display for RankStatus {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let fold = |list: &[u32]| ranges::fold(list.iter().copied());
        let Self { rank, node, cpus, numa, .. } = self;
        write!(out, "rank {rank}  node {node}  switch {}", self.switch.as_deref().unwrap_or("-"))?;
        write!(out, "  cpus {cpus}  numa {numa}")?;
        if !self.gpus.is_empty() {
            write!(out, "  gpus {}", fold(&self.gpus))?;
        }
        if self.visible_gpus != self.gpus {
            write!(out, " of {}", fold(&self.visible_gpus))?;
        }
        if !self.nics.is_empty() {
            write!(out, "  nics {}", self.nics.join(","))?;
        }
        if !self.far_gpus.is_empty() {
            write!(out, "  ! far from GPU {}", fold(&self.far_gpus))?;
        }
        if !self.shares_a_core_with.is_empty() {
            write!(out, "  ! shares a core with rank {}", fold(&self.shares_a_core_with))?;
        }
        if !self.cannot_open_gpus_of.is_empty() {
            write!(out, "  ! cgroup hides the GPUs of rank {}", fold(&self.cannot_open_gpus_of))?;
            write!(out, " (use --gres-flags=allow-task-sharing, or --gpus-per-node before Slurm 23.11)")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{create_gpu_machine, lookup};
    use super::*;

    /// Each rank has CPUs, and the indices of the GPUs that its cgroup allows.
    fn format_ranks(ranks: &[(&str, &[usize])]) -> Vec<String> {
        let whole = create_gpu_machine();
        let read_status = |(rank, &(cpus, gpus)): (usize, &(&str, &[usize]))| {
            let gpus = gpus.iter().zip(0..).map(|(&gpu, number)| Gpu { number, ..whole.gpus[gpu].clone() });
            let mut machine = Machine { gpus: gpus.collect(), ..whole.clone() };
            machine.confine(&cpus.parse().unwrap());
            let status =
                RankStatus::new(&machine, &machine.gpus, rank, &lookup(&[("UCX_NET_DEVICES", "b:1")]));
            RankStatus { rank: rank as u32, node: "n".into(), ..status }
        };
        let mut ranks = ranks.iter().enumerate().map(read_status).collect_vec();
        RankStatus::flag_conflicts(&mut ranks, &whole);
        ranks.iter().map(RankStatus::to_string).collect()
    }

    #[test]
    fn shared_cores_and_far_gpus_are_flagged() {
        let all = &[0, 1, 2, 3][..];
        assert_eq!(
            format_ranks(&[("0", all), ("16", all), ("1", all)]),
            [
                "rank 0  node n  switch -  cpus 0  numa 0  gpus 0 of 0-3  nics b  ! far from GPU 0  ! shares a core with rank 2",
                "rank 1  node n  switch -  cpus 16  numa 1  gpus 1 of 0-3  nics b",
                "rank 2  node n  switch -  cpus 1  numa 0  gpus 2 of 0-3  nics b  ! shares a core with rank 0",
            ]
        );
    }

    #[test]
    fn cgroup_that_hides_a_peers_gpu_is_flagged() {
        let lines = format_ranks(&[("16", &[0]), ("18", &[0, 1]), ("0", &[])]);
        assert!(lines[0].contains("! cgroup hides the GPUs of rank 1 (use --gres-flags=allow-task-sharing"));
        assert!(!lines[1].contains('!') && !lines[2].contains('!'), "{lines:?}");
    }
}
