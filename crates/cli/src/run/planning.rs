//! Fills the request, plans it, and binds each node's ranks.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use topo_order_core::binding::{self, Binding, LocalTraffic, Mode, Tasks};
use topo_order_core::hostlist::Hosts;
use topo_order_core::job::{JobOrder, PatternOrigin, PlannedJob, Scope, plan_job};
use topo_order_core::machine::Machine;
use topo_order_core::placement::{Pattern, Plan, Request};
use topo_order_core::recording::{Invocation, Recall, Recording, Workload};
use topo_order_core::slurm::{Allocation, gpus, process_environment};
use topo_order_core::topology::{Topology, Tree};
use topo_order_core::traffic::{Flow, Traffic};

use super::launch::Launch;
use super::launcher::Launcher;
use super::pinning::{PinnedNode, Pinning};
use super::probe::{self, Answer, Survey};
use super::size::Size;
use crate::report::{self, Placed};

/// What the user asks for.
#[derive(Debug, Clone, Default)]
pub struct Run {
    pub launcher: Launcher,
    pub size: Size,
    pub pattern: Pattern,
    /// Whether the pattern was given to the whole job, and so need not fit this run.
    pub is_jobs_pattern: bool,
    pub bind: Option<Mode>,
    /// `None` stands for `exclude_nics` in the nodes' plugstack.conf.
    pub excluded_nics: Option<Vec<String>>,
    /// The file in which to keep the traffic.
    pub record: Option<PathBuf>,
    pub report: bool,
    /// The program and its arguments, and where it starts. They name its recordings.
    pub command: Vec<OsString>,
    pub folder: PathBuf,
    pub verbose: bool,
}

impl Run {
    /// Outside an allocation: every rank on this machine, unpinned.
    pub fn on_this_machine(&self) -> Result<Launch> {
        ensure!(self.launcher != Launcher::Srun, "--launcher srun works only inside a Slurm allocation");
        let Size { ntasks, nodes, tasks_per_node, nodelist, cpus, .. } = self.checked_size()?;
        if nodes > Some(1) || nodelist.is_some() || cpus.is_some() || self.bind.is_some() {
            log::warn!("not in a Slurm allocation, so every rank runs on this machine, unpinned");
        }
        let ranks = ntasks.unwrap_or(nodes.unwrap_or(1).saturating_mul(tasks_per_node.unwrap_or(1)));
        let request = Request::in_blocks(Hosts::from_iter([probe::hostname()]), &[ranks])?;
        Ok(self.place(&request, &Topology::default())?.0)
    }

    pub fn in_allocation(&self, allocation: &Allocation, topology: &Topology) -> Result<Launch> {
        let mut hosts = self.size.hosts(allocation, topology)?;
        let mut here = None;
        if self.checked_size().map(|_| self.launcher)? == Launcher::Direct {
            here = allocation.this_node.as_deref().filter(|&node| hosts.iter().contains(node));
            hosts = Hosts::from_iter([here.unwrap_or(&hosts[0])]);
        }
        let mut survey = match here {
            Some(node) => Survey::here(node, self.excluded_nics.as_deref())?,
            None => Survey::take(&hosts, self.excluded_nics.as_deref())?,
        };
        survey.keep_the_jobs_cpus(allocation)?;
        if self.bind.is_some() {
            survey.keep_the_jobs_gpus()?;
        }
        Ok(Launch { is_local: here.is_some(), ..self.on_nodes(allocation, topology, &survey)? })
    }

    /// Places the ranks on the survey's nodes, which are in the allocation.
    pub fn on_nodes(&self, allocation: &Allocation, topology: &Topology, survey: &Survey) -> Result<Launch> {
        let mut size = self.checked_size()?;
        // A lone process takes all of --cpus, however wide the job's tasks are.
        let takes_all = self.launcher == Launcher::Direct && size.cpus.is_some() && size.threads.is_none();
        size.threads = size.threads.or(takes_all.then_some(1));
        let counts = size.counts(allocation, topology, survey)?;
        let used = counts.iter().positions(|&count| count > 0).collect_vec();
        let (hosts, counts) = (
            used.iter().map(|&node| &survey.hosts[node]).collect(),
            used.iter().map(|&node| counts[node]).collect_vec(),
        );
        let request = allocation.request(hosts, &counts, self.launcher.reader())?;
        let (launch, pattern) = self.place(&request, topology)?;

        let cpus_per_task = self.size.threads.or(allocation.cpus_per_task);
        // Without a count, ranks that are bound to devices get equal shares, as under the plugin.
        let cpus = cpus_per_task.or(self.bind.is_none().then_some(1)).filter(|_| !takes_all);
        let answers = launch.plan.nodes().iter().map(|node| &survey.nodes[used[node.original_index]]);
        let pinning = self.pin(&launch.plan, &pattern, answers, survey, cpus)?;
        Ok(Launch { pinning: Some(pinning), is_local: false, cpus_per_task, ..launch })
    }

    fn checked_size(&self) -> Result<Size> {
        let size = self.size.clone();
        if self.launcher != Launcher::Direct {
            return Ok(size);
        }
        let is_one = [size.ntasks, size.nodes, size.tasks_per_node].iter().all(|&count| count <= Some(1));
        ensure!(is_one, "--launcher direct starts one process only");
        Ok(Size { ntasks: None, tasks_per_node: Some(1), ..size })
    }

    /// The ranks, not yet pinned, and the pattern that placed them.
    fn place(&self, request: &Request, topology: &Topology) -> Result<(Launch, Pattern)> {
        // `--nodelist` decides which node has rank 0.
        let job_order =
            JobOrder::from_environment(&process_environment).filter(|_| self.size.nodelist.is_none());
        let job_order = job_order.map(|order| order.get_hosts()).transpose()?;
        let origin = if self.is_jobs_pattern { PatternOrigin::Inherited } else { PatternOrigin::Own };
        let scope = Scope { job_order: job_order.as_ref(), origin };
        let (mut recording, mut recall) = (None, None);
        let PlannedJob { tree, pattern, plan, .. } =
            plan_job(request.clone(), topology, scope, |request, tree| {
                (recording, recall) = self.begin_recording(request, tree).unzip();
                recall.as_ref().map_or(&self.pattern, |recall| &recall.pattern).clone()
            })
            .context("--pattern")?;
        plan.warnings().iter().for_each(|note| log::warn!("{note}"));
        if self.report {
            eprint!("{}", report::text(request, &tree, &pattern, &plan));
            recall.iter().for_each(|recall| eprint!("{}", recall.format_report_line(&plan)));
        }
        let is_measured = self.report && recording.is_some();
        let launch = Launch {
            placed: is_measured.then(|| Placed { request: request.clone(), tree, plan: plan.clone() }),
            launcher: self.launcher,
            plan,
            pinning: None,
            bind: self.bind,
            excluded_nics: self.excluded_nics.clone(),
            is_local: true,
            threads: self.size.threads,
            cpus_per_task: None,
            gpu_request: gpus::of_job(&process_environment),
            recording: recording.as_ref().map(|recording| {
                [(
                    topo_order_core::recording::RECORDING_VARIABLE.into(),
                    recording.make_recorder_config(None).encode(),
                )]
            }),
            verbose: self.verbose,
        };
        Ok((launch, pattern))
    }

    fn begin_recording(&self, request: &Request, tree: &Tree) -> Option<(Recording, Recall)> {
        let (pattern, output_file) = (&self.pattern, self.record.as_deref());
        if !Recording::is_requested(pattern, output_file) {
            return None;
        }
        let invocation = Invocation {
            pattern,
            command: &self.command,
            directory: &self.folder,
            task_count: request.original_layout().len(),
            environment: &process_environment,
        };
        let job_order = JobOrder::from_environment(&process_environment).filter(|_| self.is_jobs_pattern);
        let job_directory = job_order.and_then(|order| order.directory);
        let job = job_directory.as_deref().and_then(Workload::load);
        let workload = job
            .as_ref()
            .map_or_else(|| Workload::from_launch(invocation), |job| Workload::from_step(invocation, job));
        let recording = Recording::new(workload, output_file, true, &process_environment)?;
        let recall = recording.recall(pattern, request, tree, job.and(job_directory).as_deref())?;
        Some((recording, recall))
    }

    /// `answers` are those of the plan's nodes, and `cpus` is the count of each rank.
    fn pin<'a>(
        &self,
        plan: &Plan,
        pattern: &Pattern,
        answers: impl Iterator<Item = &'a Answer>,
        survey: &Survey,
        cpus: Option<u32>,
    ) -> Result<Pinning> {
        let traffic = if self.bind.is_some() { local_traffic(plan, pattern)? } else { LocalTraffic::InOrder };
        let (mut nodes, mut divisions) = (Vec::new(), IndexMap::new());
        for (index, (node, answer)) in plan.nodes().iter().zip(answers).enumerate() {
            let kind = (answer.machine, node.tasks, traffic.on(plan, index)?);
            if !divisions.contains_key(&kind) {
                let machine = self.size.part_of(&survey.machines[answer.machine]);
                let division = self.divide(&node.name, machine, node.tasks as usize, cpus, &kind.2);
                divisions.insert(kind.clone(), division.with_context(|| node.name.clone())?);
            }
            let gpu_variables = match (self.bind, self.launcher.copies_environment()) {
                (None, false) => Vec::new(),
                (bind, _) => gpus::corrections(&process_environment, &answer.gpu_variables, bind.is_none()),
            };
            let division = divisions.get_index_of(&kind).expect("it has just been put there");
            nodes.push(PinnedNode { hostname: answer.hostname.clone(), division, gpu_variables });
        }
        Ok(Pinning::new(nodes, divisions.into_values().collect()))
    }

    fn divide(
        &self,
        name: &str,
        mut machine: Machine,
        count: usize,
        cpus: Option<u32>,
        flows: &[Flow],
    ) -> Result<(Machine, Vec<Binding>)> {
        if self.bind.is_none() {
            machine.forget_devices();
        } else if let Err(error) = machine.check_locality() {
            log::warn!("ranks on {name} may be far from their GPUs: {error:#}");
        }
        let traffic = Traffic::new(count, flows.to_vec())?;
        let traffic = (!flows.is_empty()).then_some(&traffic);
        let cpus = cpus.map(|cpus| cpus as usize);
        let bindings = binding::bind(&machine, &Tasks { count, cpus, traffic, ..Tasks::default() })?;
        Ok((machine, bindings))
    }
}

/// A grid is listed once for all nodes, since finding one node's part takes as long as finding all.
fn local_traffic(plan: &Plan, pattern: &Pattern) -> Result<LocalTraffic> {
    if !matches!(pattern, Pattern::Grid(_) | Pattern::Torus(_)) {
        return LocalTraffic::new(plan, pattern);
    }
    let ranks = (0..plan.node_of_rank().len() as u32).collect_vec();
    LocalTraffic::new(plan, &Pattern::Learned(String::new(), Arc::new(pattern.among(ranks.len(), &ranks)?)))
}
