//! The current job, from the variables that Slurm sets.

use anyhow::{Context, Result};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::environment::Environment;
use super::job;
use crate::hostlist::{Hosts, counts};
use crate::job::JobOrder;
use crate::placement::{Distribution, LauncherConstraint, Request};

#[derive(Debug, Clone, PartialEq)]
pub struct Allocation {
    pub hosts: Hosts,
    /// On each host.
    pub cpus: Vec<u32>,
    /// On each host; 1 if Slurm does not say.
    pub tasks: Vec<u32>,
    pub cpus_per_task: Option<u32>,
    pub threads_per_core: Option<u32>,
    pub gpus_per_node: Option<u32>,
    pub partition: Option<String>,
    /// `None` for `--distribution=arbitrary`.
    distribution: Option<Distribution>,
    is_heterogeneous: bool,
    /// The node that this process runs on, unless it is salloc's shell on a login host.
    pub this_node: Option<String>,
}

impl Allocation {
    /// `None` outside an allocation.
    pub fn from_environment(environment: Environment) -> Result<Option<Self>> {
        let original = JobOrder::from_environment(environment).map(|order| order.restore_lists(environment));
        let original = original.unwrap_or_default();
        let environment: Environment = &|name| original.get(name).cloned().or_else(|| environment(name));
        let first = |names: &[&'static str]| {
            names.iter().find_map(|&name| Some((name, environment(name).filter(|value| !value.is_empty())?)))
        };
        let Some((name, list)) = first(&[job::NODELIST, job::LEGACY_NODELIST]) else { return Ok(None) };
        let hosts: Hosts = list.parse().context(name)?;
        let per_node =
            |(name, list): (&'static str, String)| counts::expand(&list, hosts.len()).context(name);

        let tasks = task_counts(environment, &hosts)?;
        let cpus = first(&[job::CPUS_PER_NODE, "SLURM_CPUS_ON_NODE"]).map(per_node).transpose()?;
        let count = |name| environment(name)?.parse().ok().filter(|&count| count > 0);
        let cpus = cpus.unwrap_or_else(|| tasks.clone());
        // With --cpus-per-gpu, the job's CPUs are all its tasks', but no variable has a task's count.
        let equal_share = || {
            count("SLURM_CPUS_PER_GPU")?;
            cpus.iter()
                .zip(&tasks)
                .filter_map(|(cpus, &tasks)| cpus.checked_div(tasks))
                .min()
                .filter(|&share| share > 0)
        };
        Ok(Some(Self {
            cpus_per_task: job::cpus_per_task(environment).or_else(equal_share),
            cpus,
            tasks,
            threads_per_core: count("SLURM_THREADS_PER_CORE"),
            gpus_per_node: job::gpus_per_node(environment),
            partition: job::partition(environment),
            this_node: environment("SLURMD_NODENAME"),
            distribution: job::distribution(environment),
            is_heterogeneous: job::is_heterogeneous(environment),
            hosts,
        }))
    }

    /// The request for `tasks` ranks on each of `hosts`, handed out as a plain srun would.
    pub fn request(&self, hosts: Hosts, tasks: &[u32], reader: LauncherConstraint) -> Result<Request> {
        let request = Request::new(hosts, tasks, self.distribution.unwrap_or_default())?;
        let request = self.equip(request).with_constraint(reader);
        Ok(match job::obstacle(self.is_heterogeneous, self.distribution) {
            Some(obstacle) => request.with_obstacle(obstacle),
            None => request,
        })
    }

    /// Gives `request` the job's CPUs and GPUs on its nodes.
    pub fn equip(&self, request: Request) -> Request {
        let cpus = self.cpus_on(request.hosts());
        request.with_resources(cpus, self.gpus_per_node)
    }

    /// The job's CPUs on each of `hosts`, if all are in the allocation.
    pub fn cpus_on(&self, hosts: &Hosts) -> Option<Vec<u32>> {
        look_up(&self.hosts, &self.cpus, hosts).collect()
    }

    /// The job's tasks on each of `hosts`, if all are in the allocation.
    pub fn tasks_on(&self, hosts: &Hosts) -> Option<Vec<u32>> {
        look_up(&self.hosts, &self.tasks, hosts).collect()
    }
}

/// `SLURM_TASKS_PER_NODE` goes with the job's nodes, but inside a step with the step's. The step's
/// variables alone prove nothing, since a job inherits them from the step that submitted it.
fn task_counts(environment: Environment, hosts: &Hosts) -> Result<Vec<u32>> {
    let Some(list) = environment(job::TASKS_PER_NODE).filter(|list| !list.is_empty()) else {
        return Ok(vec![1; hosts.len()]);
    };
    let in_step = || {
        let step_hosts: Hosts = environment(job::STEP_NODELIST)?.parse().ok()?;
        let [own, in_step] = [&list, &environment(job::STEP_TASKS_PER_NODE)?]
            .map(|list| counts::expand(list, step_hosts.len()).ok());
        let in_step = in_step.filter(|counts| counts.iter().sorted().eq(own.iter().flatten().sorted()))?;
        Some(look_up(&step_hosts, &in_step, hosts).map(|count| count.unwrap_or(1)).collect())
    };
    in_step().map_or_else(|| counts::expand(&list, hosts.len()).context(job::TASKS_PER_NODE), Ok)
}

fn look_up(hosts: &Hosts, counts: &[u32], wanted: &Hosts) -> impl Iterator<Item = Option<u32>> {
    let counts: FxHashMap<&str, u32> = hosts.iter().zip(counts.iter().copied()).collect();
    wanted.iter().map(move |host| counts.get(host).copied())
}

#[cfg(test)]
mod tests {
    use super::Allocation;

    fn read_allocation(variables: &[(&str, &str)]) -> anyhow::Result<Option<Allocation>> {
        Allocation::from_environment(&|expected| {
            variables.iter().find(|(name, _)| *name == expected).map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn the_allocation_comes_from_either_name_of_each_variable() {
        assert_eq!(read_allocation(&[]).unwrap(), None);
        let old =
            read_allocation(&[("SLURM_NODELIST", "n[1-2]"), ("SLURM_CPUS_ON_NODE", "4")]).unwrap().unwrap();
        assert_eq!((old.hosts.lines(), old.cpus, old.tasks), ("n1\nn2\n", vec![4, 4], vec![1, 1]));

        let job = [("SLURM_JOB_NODELIST", "m[1-3]"), ("SLURM_NODELIST", "n1"), ("SLURM_CPUS_ON_NODE", "4")];
        let counts = [("SLURM_JOB_CPUS_PER_NODE", "72(x2),36"), ("SLURM_TASKS_PER_NODE", "2,1(x2)")];
        let new = read_allocation(&[&job[..], &counts].concat()).unwrap().unwrap();
        assert_eq!(
            (new.hosts.lines(), new.cpus, new.tasks),
            ("m1\nm2\nm3\n", vec![72, 72, 36], vec![2, 1, 1])
        );

        let step = [("SLURM_STEP_NODELIST", "m3,m1"), ("SLURM_STEP_TASKS_PER_NODE", "5,6")];
        assert_eq!(read_allocation(&[&job[..], &step].concat()).unwrap().unwrap().tasks, [1, 1, 1]);
        assert_eq!(
            read_allocation(&[&job[..], &step, &[("SLURM_TASKS_PER_NODE", "6,5")]].concat())
                .unwrap()
                .unwrap()
                .tasks,
            [6, 1, 5]
        );
        let wrong = read_allocation(&[job[0], ("SLURM_JOB_CPUS_PER_NODE", "1,2")]).unwrap_err();
        assert_eq!(format!("{wrong:#}"), "SLURM_JOB_CPUS_PER_NODE: \"1,2\" gives 2 counts for 3 nodes");
    }
}
