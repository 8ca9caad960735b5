//! A job's one order of its nodes, and Slurm's variables in that order.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::hostlist::{Hosts, counts};
use crate::packing::{fits_in_variable, pack, unpack};
use crate::slurm::{Environment, job};
use crate::sorting::OrderedByKey;

const FORMAT_VERSION: u32 = 1;

/// Each list of nodes, and the lists of counts that pair up with it.
const NODE_LISTS: [(&str, &[&str]); 3] = [
    (job::STEP_NODELIST, &[job::STEP_TASKS_PER_NODE]),
    (job::NODELIST, &[job::CPUS_PER_NODE, job::TASKS_PER_NODE]),
    (job::LEGACY_NODELIST, &[]),
];

/// Every process of an ordered job has it in [`JobOrder::VARIABLE`]. A file would not reach the
/// processes on other nodes, nor survive a script that empties /tmp.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobOrder {
    pub job_id: u32,
    /// The job's nodes in Slurm's order, as a hostlist.
    pub original_nodelist: String,
    /// The same nodes in the job's order.
    pub nodelist: String,
    /// The job's directory, which exists only on the host of the batch script or salloc.
    pub directory: Option<PathBuf>,
}

impl JobOrder {
    pub const VARIABLE: &str = "TOPO_ORDER_JOB";

    /// `None` if the variable is missing, damaged or of another job.
    pub fn from_environment(environment: Environment) -> Option<Self> {
        let (version, order): (u32, Self) = unpack(environment(Self::VARIABLE)?.as_bytes()).ok()?;
        // Open MPI 6 removes Slurm's variables from the environment of its srun.
        let is_own = version == FORMAT_VERSION && job::id(environment).is_none_or(|id| id == order.job_id);
        is_own.then_some(order)?.follow_resized_list(environment).ok()
    }

    /// scontrol's resize script lists the remaining nodes in Slurm's order, and steps must agree with it.
    fn follow_resized_list(self, environment: Environment) -> Result<Self> {
        let Some(list) = environment(job::NODELIST).filter(|list| *list != self.nodelist) else {
            return Ok(self);
        };
        let (listed, hosts): (Hosts, _) = (list.parse().unwrap_or_default(), self.get_hosts()?);
        let is_resized =
            listed.len() < hosts.len() && listed.iter().all_unique() && job::has_all_nodes(&hosts, &listed);
        if is_resized { self.with_step_order(&listed) } else { Ok(self) }
    }

    pub fn get_hosts(&self) -> Result<Hosts> {
        self.nodelist.parse()
    }

    /// The order in which the nodes of `step_hosts` appear as listed there, and all others keep their index.
    pub fn with_step_order(self, step_hosts: &Hosts) -> Result<Self> {
        let (in_step, mut replacements) = (FxHashSet::from_iter(step_hosts.iter()), step_hosts.iter());
        let hosts = self.get_hosts()?;
        let replace = |host| if in_step.contains(host) { replacements.next().unwrap_or(host) } else { host };
        Ok(Self { nodelist: hosts.iter().map(replace).collect::<Hosts>().to_string(), ..self })
    }

    /// Slurm's lists in this order, and [`JobOrder::VARIABLE`]. `None` if one is too long for a variable.
    pub fn to_variables(&self, environment: Environment) -> Option<BTreeMap<&'static str, String>> {
        let mut variables = reorder_lists(environment, &self.nodelist);
        variables.insert(Self::VARIABLE, String::from_utf8(pack(&(FORMAT_VERSION, self)).ok()?).ok()?);
        variables.values().all(|value| fits_in_variable(value)).then_some(variables)
    }

    /// Slurm's lists in Slurm's order.
    pub fn restore_lists(&self, environment: Environment) -> BTreeMap<&'static str, String> {
        reorder_lists(environment, &self.original_nodelist)
    }
}

/// Returns the variables that change. A list with a node that `nodelist` lacks is the user's, and stays.
fn reorder_lists(environment: Environment, nodelist: &str) -> BTreeMap<&'static str, String> {
    let order: Hosts = nodelist.parse().unwrap_or_default();
    let indexes: FxHashMap<&str, usize> = order.iter().zip(0..).collect();
    let sort_list = |list: &str| {
        let hosts: Hosts = list.parse().ok()?;
        let keys: Vec<_> = hosts.iter().map(|host| indexes.get(host)).collect::<Option<_>>()?;
        let permutation = (0..hosts.len()).ordered_by_key(|&index| keys[index]).collect_vec();
        let sorted: Hosts = permutation.iter().map(|&index| &hosts[index]).collect();
        (!permutation.is_sorted()).then(|| (sorted.to_string(), permutation))
    };
    // The lists are often equal, and may have thousands of nodes.
    let (mut variables, mut cache) = (BTreeMap::new(), FxHashMap::default());
    for (list_name, count_names) in NODE_LISTS {
        let Some(list) = environment(list_name) else { continue };
        let Some((sorted, permutation)) = cache.entry(list).or_insert_with_key(|list| sort_list(list)) else {
            continue;
        };
        variables.insert(list_name, sorted.clone());
        for &name in count_names {
            if let Some(counts) =
                environment(name).and_then(|list| counts::expand(&list, permutation.len()).ok())
            {
                variables.insert(name, counts::fold(permutation.iter().map(|&index| counts[index])));
            }
        }
    }
    // Inside a step, this variable counts the step's tasks and not the job's.
    if environment(job::TASKS_PER_NODE) == environment(job::STEP_TASKS_PER_NODE) {
        match variables.get(job::STEP_TASKS_PER_NODE).cloned() {
            Some(counts) => variables.insert(job::TASKS_PER_NODE, counts),
            None => variables.remove(job::TASKS_PER_NODE),
        };
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_order() -> JobOrder {
        JobOrder {
            job_id: 7,
            original_nodelist: "n[1-4]".into(),
            nodelist: "n[1,3,2,4]".into(),
            directory: None,
        }
    }

    #[test]
    fn counts_pair_up_with_their_lists_and_can_be_restored() {
        let original = BTreeMap::from([
            (job::NODELIST, "n[1-4]"),
            (job::LEGACY_NODELIST, "login"),
            (job::CPUS_PER_NODE, "1,2,3,4"),
            (job::STEP_NODELIST, "n[2-3]"),
            (job::STEP_TASKS_PER_NODE, "2,1"),
            (job::TASKS_PER_NODE, "2,1"),
        ]);
        let get_original = |name: &str| original.get(name).map(|&value| value.to_owned());
        let reordered = make_order().to_variables(&get_original).unwrap();
        let get_reordered = |name: &str| reordered.get(name).cloned().or_else(|| get_original(name));
        assert_eq!(
            original.keys().filter_map(|name| get_reordered(name)).join(" "),
            "1,3,2,4 n[1,3,2,4] login n[3,2] 1,2 1,2"
        );
        let restored = JobOrder::from_environment(&get_reordered).unwrap().restore_lists(&get_reordered);
        assert_eq!(restored.len(), 5);
        assert!(restored.iter().all(|(name, value)| original[name] == value));
    }

    #[test]
    fn another_jobs_order_is_ignored() {
        let variables = make_order().to_variables(&|_| None).unwrap();
        for (job_id, expected) in [("7", Some(make_order())), ("8", None)] {
            let environment = |name: &str| variables.get(name).cloned().or(Some(job_id.into()));
            assert_eq!(JobOrder::from_environment(&environment), expected);
        }
    }

    #[test]
    fn a_steps_own_order_moves_only_its_nodes() {
        assert_eq!(make_order().with_step_order(&"n4,n3".parse().unwrap()).unwrap().nodelist, "n[1,4,2-3]");
    }
}
