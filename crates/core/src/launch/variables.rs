//! The variables that describe a plan to a script or a task.

use std::ffi::OsString;
use std::path::Path;

use super::files::File;
use crate::binding::{BIND_LIST, BIND_MASK, THREADS};
use crate::machine::CpuSet;
use crate::packing::fits_in_variable;
use crate::placement::Plan;

pub const DIR: &str = "TOPO_ORDER_DIR";
pub const NODELIST: &str = "TOPO_ORDER_NODELIST";
pub const MASTER_ADDR: &str = "TOPO_ORDER_MASTER_ADDR";
pub const NODE_RANK: &str = "TOPO_ORDER_NODE_RANK";
pub const SWITCH: &str = "TOPO_ORDER_SWITCH";
pub const PROCESSES: &str = "MUSCLE_MPI_PROCESSES";
pub const RANKFILE: &str = "MUSCLE_RANKFILE";

pub const ALL: [&str; 9] =
    [DIR, NODELIST, MASTER_ADDR, NODE_RANK, SWITCH, PROCESSES, RANKFILE, BIND_LIST, BIND_MASK];

pub type Variables = Vec<(String, OsString)>;

/// `node` is the process's index into the plan's nodes, and `directory` has the plan's files.
pub fn describe_plan(plan: &Plan, node: Option<usize>, directory: Option<&Path>) -> Variables {
    let variables = [
        (NODELIST, Some(plan.nodelist()).filter(|list| fits_in_variable(list)).map(OsString::from)),
        (MASTER_ADDR, Some(plan.nodes()[0].name.clone().into())),
        (PROCESSES, Some(plan.node_of_rank().len().to_string().into())),
        (DIR, directory.map(OsString::from)),
        (RANKFILE, directory.map(|directory| directory.join(File::OpenMpiThreads.name()).into())),
        (NODE_RANK, node.map(|node| node.to_string().into())),
        (SWITCH, node.map(|node| plan.nodes()[node].switch.clone().unwrap_or_default().into())),
    ];
    variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// For a task that topo-order has not bound: one thread for each of its CPUs.
pub fn describe_threads(cpus_per_task: Option<u32>) -> [(&'static str, String); 1] {
    [(THREADS, cpus_per_task.unwrap_or(1).to_string())]
}

pub fn describe_cpus(cpus: &CpuSet) -> [(&'static str, String); 2] {
    [(BIND_LIST, cpus.list()), (BIND_MASK, cpus.mask())]
}
