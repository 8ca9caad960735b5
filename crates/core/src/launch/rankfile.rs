//! Open MPI's rankfile. Its slots are hwloc's logical ids, which count from 0 within a cpuset cgroup.

use std::io::{self, Write};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::job_cores::{JobCores, NodeCores};
use crate::binding::{self, Binding, Tasks};
use crate::machine::{CpuSet, Machine};
use crate::placement::{Node, Plan};
use crate::ranges;

/// Open MPI keeps a rank's slots in 64 bytes.
const MAX_SLOTS_BYTES: usize = 63;

/// How a node's CPUs, as Slurm counts them, make cores.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cores {
    pub cpus_per_core: u32,
    pub threads_per_core: u32,
}

impl Default for Cores {
    fn default() -> Self {
        Self { cpus_per_core: 1, threads_per_core: 1 }
    }
}

/// What the job has of the node that writes the file.
#[derive(Debug, Clone)]
pub struct Here {
    pub name: String,
    pub machine: Machine,
}

/// What a rankfile's slots count.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Slots {
    Cores,
    /// As under `--use-hwthread-cpus`.
    HardwareThreads,
}

/// Gives each rank an equal share of the job's cores on its node. Without `job_cores`, the nodes other
/// than `here` are assumed to have their first cores.
pub(super) fn write(
    plan: &Plan,
    cores: &Cores,
    here: Option<&Here>,
    job_cores: Option<&JobCores>,
    slots: Slots,
    out: &mut dyn Write,
) -> io::Result<()> {
    let kinds = job_cores.map(JobCores::list_kinds).unwrap_or_default();
    let kind_indices = job_cores.map(JobCores::index_hosts).unwrap_or_default();
    let get_kind = |name: &str| kind_indices.get(name).copied().unwrap_or(0);
    let local_kind = here.map(|here| get_kind(&here.name));
    let classify = |node: &Node| {
        let (kind, core_count) = (get_kind(&node.name), (node.cpus / cores.cpus_per_core.max(1)).max(1));
        let is_like_here = here.is_some_and(|Here { name, machine }| {
            let is_whole = machine.cores.len() == machine.logical_order.len();
            let is_same = if job_cores.is_some() { local_kind == Some(kind) } else { is_whole };
            machine.cores.len() == core_count as usize && (node.name == *name || is_same)
        });
        (is_like_here, kind, core_count, node.tasks)
    };
    let divide = |(is_like_here, kind, core_count, task_count): (bool, usize, u32, u32)| {
        let bound =
            here.filter(|_| is_like_here).and_then(|here| bound_slots(&here.machine, task_count, slots));
        bound.unwrap_or_else(|| {
            let (core_ids, thread_count) = match job_cores {
                Some(job) => {
                    let local = here.zip(local_kind).map(|(here, kind)| (&here.machine, kinds[kind]));
                    list_core_ids(kinds[kind], local, job.is_confined)
                }
                None => ((0..core_count).collect(), cores.threads_per_core),
            };
            divide_evenly(&core_ids, if slots == Slots::Cores { 1 } else { thread_count }, task_count)
        })
    };
    let classes = plan.nodes().iter().map(classify).collect_vec();
    let shares: FxHashMap<_, _> =
        classes.iter().dedup().unique().map(|&class| (class, divide(class))).collect();
    write_ranks(plan, &classes.iter().map(|class| &shares[class][..]).collect_vec(), out)
}

/// Writes a line for each rank. `slots` has a list for each of the plan's nodes, lowest rank first.
pub fn write_ranks(plan: &Plan, slots: &[&[String]], out: &mut dyn Write) -> io::Result<()> {
    let mut unused = slots.iter().map(|list| list.iter()).collect_vec();
    let (mut digits, mut lines, mut rank) = (std::fmt::NumBuffer::new(), Vec::new(), 0..);
    // Every node of a large step writes this, so it goes out in large pieces.
    for nodes in plan.node_of_rank().chunks(2048) {
        lines.clear();
        for (&node, rank) in nodes.iter().zip(&mut rank) {
            lines.extend_from_slice(b"rank ");
            lines.extend_from_slice(u32::format_into(rank, &mut digits).as_bytes());
            lines.push(b'=');
            lines.extend_from_slice(plan.nodes()[node as usize].name.as_bytes());
            lines.extend_from_slice(b" slot=");
            lines.extend_from_slice(unused[node as usize].next().map_or("0", String::as_str).as_bytes());
            lines.push(b'\n');
        }
        out.write_all(&lines)?;
    }
    Ok(())
}

/// Open MPI's ids of the cores of `node`, and the threads of each. `local` describes the writing node,
/// whose hardware corrects a slurm.conf that omits `ThreadsPerCore` for nodes of that shape.
fn list_core_ids(
    node: &NodeCores,
    local: Option<(&Machine, &NodeCores)>,
    is_confined: bool,
) -> (Vec<u32>, u32) {
    let [mut ids_per_core, mut thread_count] = [node.shape.threads_per_core; 2];
    if let Some((machine, local)) = local.filter(|(_, local)| local.shape == node.shape) {
        thread_count = machine.logical_order.iter().map(CpuSet::len).max().unwrap_or(1) as u32;
        if ids_per_core == 1 && local.ids.len() == machine.cpus().len() {
            ids_per_core = thread_count;
        }
    }
    let core_ids = node.ids.iter().map(|id| id / ids_per_core).dedup().collect_vec();
    (if is_confined { (0..core_ids.len() as u32).collect() } else { core_ids }, thread_count)
}

fn bound_slots(machine: &Machine, tasks: u32, slots: Slots) -> Option<Vec<String>> {
    let bindings = binding::bind(machine, &Tasks { count: tasks as usize, ..Tasks::default() }).ok()?;
    let ids = if slots == Slots::Cores { Machine::logical_cores } else { Machine::logical_ids };
    let text = |binding: &Binding| Some(ids(machine, &binding.cpus).to_string());
    bindings.iter().map(|binding| text(binding).filter(|text| text.len() <= MAX_SLOTS_BYTES)).collect()
}

/// Consecutive parts of `core_ids`, each core having `width` slots. Tasks that outnumber the cores get
/// one each, round-robin. A list that is too long for Open MPI loses its last cores.
fn divide_evenly(core_ids: &[u32], width: u32, task_count: u32) -> Vec<String> {
    let share_size = (core_ids.len() / task_count.max(1) as usize).max(1);
    let format = |cores: &[u32]| ranges::fold(cores.iter().flat_map(|core| core * width..(core + 1) * width));
    let format_prefix = |share: &[u32]| {
        let mut prefixes = (1..=share.len()).rev().map(|count| format(&share[..count]));
        prefixes.find(|text| text.len() <= MAX_SLOTS_BYTES).unwrap_or_default()
    };
    core_ids.chunks_exact(share_size).cycle().take(task_count as usize).map(format_prefix).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slurm::config_file::ConfigText;
    use crate::slurm::node_config::{NodeConfig, find_shapes};

    #[test]
    fn cores_follow_the_allocation_the_shape_and_the_cgroup() {
        let slurm_conf = "NodeName=DEFAULT threadspercore=2\nNodeName=a,b\nNodeName=c ThreadsPerCore=1";
        let list_slots = |is_confined, host| {
            let cpu_ids = [("a", "0-3"), ("b,c", "4-5,8-9")];
            let cpu_ids = cpu_ids.map(|(hosts, ids)| (hosts.parse().unwrap(), ids.parse().unwrap()));
            let hosts = "a,b,c".parse().unwrap();
            let shapes = find_shapes(&ConfigText::parse(slurm_conf), &hosts).unwrap();
            let job = JobCores::new(cpu_ids.into(), &NodeConfig { is_confined, shapes }).unwrap();
            let node = job.list_kinds()[job.index_hosts().get(host).copied().unwrap_or(0)];
            let (core_ids, thread_count) = list_core_ids(node, None, job.is_confined);
            [1, thread_count].map(|width| divide_evenly(&core_ids, width, 2).join(" "))
        };
        assert_eq!(list_slots(false, "a"), ["0 1", "0-1 2-3"]);
        assert_eq!(list_slots(false, "b"), ["2 4", "4-5 8-9"]);
        assert_eq!(list_slots(false, "c"), ["4-5 8-9", "4-5 8-9"]);
        assert_eq!(list_slots(true, "b"), ["0 1", "0-1 2-3"]);
    }
}
