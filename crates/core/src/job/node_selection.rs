//! Chooses the nodes of a step that uses only some of its job's, as Slurm would if the job's order were its own.

use anyhow::{Context, Result};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::hostlist::Hosts;
use crate::slurm::Controller;
use crate::slurm::fields::{field, value};

/// What a step asks of its nodes.
#[derive(Debug, Clone, Copy)]
pub struct StepShape {
    pub node_count: usize,
    pub task_count: u32,
    pub tasks_per_node: Option<u32>,
    /// 0 if the step overcommits.
    pub cpus_per_task: u32,
    /// Whether it takes only its tasks' CPUs, and not all of its nodes'.
    pub is_exact: bool,
    /// Whether it may share CPUs with other steps.
    pub overlaps: bool,
    /// Whether it has `--relative`, under which Slurm does not prefer idle nodes.
    pub is_relative: bool,
}

/// One of the job's nodes.
#[derive(Debug, Clone, Copy)]
pub struct NodeUsage<'a> {
    pub name: &'a str,
    pub cpu_count: u32,
    pub used_cpu_count: u32,
}

/// The first of `candidates` on which the step can start at once, or `None` if too few are certain to.
pub fn select_nodes(candidates: &[NodeUsage], shape: StepShape) -> Option<Hosts> {
    let min_tasks = shape.tasks_per_node.unwrap_or(1).min(shape.task_count);
    let even_share = shape.task_count.div_ceil(shape.node_count as u32).max(min_tasks) * shape.cpus_per_task;
    let is_available = |node: &&NodeUsage| {
        let has_free_cpus = shape.is_exact && node.used_cpu_count + even_share.max(1) <= node.cpu_count;
        node.used_cpu_count == 0 || shape.is_relative && (shape.overlaps || has_free_cpus)
    };
    let nodes = candidates.iter().filter(is_available).take(shape.node_count).collect_vec();
    let capacities =
        nodes.iter().map(|node| node.cpu_count.checked_div(shape.cpus_per_task).unwrap_or(u32::MAX));
    let fits = capacities.clone().all(|capacity| capacity >= min_tasks)
        && capacities.map(u64::from).sum::<u64>() >= shape.task_count.into();
    (nodes.len() == shape.node_count && fits).then(|| nodes.iter().map(|node| node.name).collect())
}

impl Controller {
    /// The CPUs that steps use on each node that the job still has. The steps in `overlapping` use none.
    pub fn get_used_cpus(&self, job_id: u32, overlapping: &[u32]) -> Result<FxHashMap<String, u32>> {
        let id = job_id.to_string();
        let (job_request, step_request) = (["--oneliner", "job", &id], ["--oneliner", "step", &id]);
        self.prefetch(&step_request);
        let jobs = self.show(&job_request)?;
        // The response also has the other jobs of an array.
        let job = jobs.lines().find(|line| value(line, "JobId") == Some(job_id));
        let nodelist = job.and_then(|line| field(line, "NodeList"));
        let hosts: Hosts =
            nodelist.with_context(|| format!("scontrol lists no nodes for job {id}"))?.parse()?;
        let mut used: FxHashMap<_, _> = hosts.iter().map(|host| (host.to_owned(), 0)).collect();
        let steps = match self.show(&step_request) {
            Err(error) if error.to_string().contains("not found") => String::new(),
            response => response?,
        };
        for (hosts, cpu_count) in steps.lines().filter_map(|line| parse_step(line, overlapping)) {
            let share = cpu_count.div_ceil(hosts.len().max(1) as u32).max(1);
            hosts.iter().for_each(|host| _ = used.get_mut(host).map(|count| *count += share));
        }
        Ok(used)
    }
}

/// The nodes and the CPU count of a numbered step. The batch, extern and interactive steps hold no CPUs.
fn parse_step(line: &str, overlapping: &[u32]) -> Option<(Hosts, u32)> {
    let step_id: u32 = field(line, "StepId")?.rsplit('.').next()?.parse().ok()?;
    let hosts = field(line, "NodeList").filter(|_| !overlapping.contains(&step_id))?.parse().ok()?;
    Some((hosts, value(line, "CPUs")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_NODES: StepShape = StepShape {
        node_count: 2,
        task_count: 2,
        tasks_per_node: None,
        cpus_per_task: 1,
        is_exact: false,
        overlaps: false,
        is_relative: false,
    };

    #[test]
    fn a_step_gets_the_first_nodes_on_which_it_need_not_wait() {
        let relative = StepShape { is_relative: true, ..TWO_NODES };
        for (usage, shape, expected) in [
            ([(2, 0), (2, 0), (2, 0)], TWO_NODES, Some("a,b")),
            ([(2, 1), (2, 0), (2, 0)], TWO_NODES, Some("b,c")),
            ([(2, 1), (2, 2), (2, 0)], TWO_NODES, None),
            ([(2, 0), (1, 0), (2, 0)], StepShape { task_count: 4, ..TWO_NODES }, None),
            (
                [(2, 0), (1, 0), (2, 0)],
                StepShape { task_count: 9, cpus_per_task: 0, ..TWO_NODES },
                Some("a,b"),
            ),
            ([(4, 0), (1, 0), (2, 0)], StepShape { cpus_per_task: 2, ..TWO_NODES }, None),
            ([(2, 1), (2, 0), (2, 0)], relative, Some("b,c")),
            ([(2, 1), (2, 2), (2, 0)], StepShape { is_exact: true, ..relative }, Some("a,c")),
            ([(2, 2), (2, 2), (2, 0)], StepShape { overlaps: true, ..relative }, Some("a,b")),
        ] {
            let nodes = ["a", "b", "c"].into_iter().zip(usage);
            let nodes = nodes.map(|(name, (cpu_count, used_cpu_count))| NodeUsage {
                name,
                cpu_count,
                used_cpu_count,
            });
            let selected = select_nodes(&nodes.collect_vec(), shape).map(|hosts| hosts.to_string());
            assert_eq!(selected.as_deref(), expected, "{usage:?} {shape:?}");
        }
    }
}
