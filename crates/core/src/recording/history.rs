//! Finds the earlier jobs that match a workload, under its most specific key.

use std::cmp::Reverse;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::eviction::{MAX_JOBS_PER_KEY, group_by_job};
use super::forecast::are_related;
use super::run::{Run, sum_traffic};
use super::store::{Store, Warnings};
use super::workload::{Key, KeyKind, Scope, Workload, format_job_index_name};
use crate::placement::Request;
use crate::sorting::OrderedByKey;
use crate::traffic::Traffic;

/// How many jobs a forecast uses.
const FORECAST_JOB_COUNT: usize = 3;
/// An array may have many launches running, and their counts are slow to read.
const MAX_ACTIVE_COUNT: usize = 2;

/// The jobs under the key that matched.
#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    pub key_kind: KeyKind,
    /// Newest first, and never empty.
    pub samples: Vec<Sample>,
}

/// The sum of one job's runs, between the ranks of the request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sample {
    pub traffic: Traffic,
    /// The name and the command of the heaviest run.
    pub name: String,
    pub command: String,
    pub uses_nccl: bool,
    pub uses_mpirun: bool,
    pub has_layout_option: bool,
    is_finished: bool,
}

/// A stored run, or one that has been read from a counts directory.
type Candidate = (Entry, Option<Run>);

struct Lookup<'a> {
    store: &'a Store,
    workload: &'a Workload,
    request: &'a Request,
    version_1_entries: Vec<Entry>,
    warnings: &'a mut Warnings,
}

/// A loose key is skipped unless the jobs under it agree.
pub fn find_history(
    store: &Store,
    workload: &Workload,
    request: &Request,
    warnings: &mut Warnings,
) -> Option<History> {
    let version_1_entries = store.list_version_1_entries();
    let mut lookup = Lookup { store, workload, request, version_1_entries, warnings };
    workload.keys.iter().find_map(|key| {
        let mut samples = lookup.read_samples(key);
        let min_count = if key.kind == KeyKind::DefaultJobName { 2 } else { 1 };
        let agrees = |sample: &Sample| are_related(&samples[0].traffic, &sample.traffic);
        let is_usable =
            samples.len() >= min_count && (!key.kind.is_loose() || samples[1..].iter().all(agrees));
        samples.truncate(FORECAST_JOB_COUNT);
        is_usable.then_some(History { key_kind: key.kind, samples })
    })
}

impl Lookup<'_> {
    /// Newest first. A job that was cut short is dropped if an earlier one sent twice as much, since
    /// it may show only how the program starts.
    fn read_samples(&mut self, key: &Key) -> Vec<Sample> {
        let max_count = if key.kind.is_loose() { MAX_JOBS_PER_KEY } else { FORECAST_JOB_COUNT };
        let mut samples = Vec::<Sample>::new();
        for job in self.list_jobs(key) {
            let runs = self.read_job(key, job);
            let Some(sample) = self.sum_runs(&runs) else { continue };
            samples.retain(|newer| newer.is_finished || newer.traffic.total() >= sample.traffic.total() / 2);
            samples.push(sample);
            if samples.len() == max_count {
                break;
            }
        }
        samples
    }

    /// Newest first.
    fn list_jobs(&mut self, key: &Key) -> Vec<Vec<Candidate>> {
        // A job's other keys include its task count, so they list only its own steps, of whatever size.
        let takes_any_count = self.workload.scope == Scope::Job && key.kind != KeyKind::Name;
        let candidates = self.list_candidates(&key.name, takes_any_count);
        if candidates.is_empty() && key.kind == KeyKind::Name {
            let stored = self.store.list_index(&key.name).into_iter().chain(self.version_1_entries.clone());
            self.warnings.extend(stored.filter(|entry| entry.name == key.name).take(1).map(|entry| {
                let (name, task_count) = (entry.name, self.workload.task_count);
                format!("auto:{name} has learned {} ranks, and this run has {task_count}", entry.rank_count)
            }));
        }
        let mut jobs = group_by_job(candidates, |(entry, _)| entry.job_hash);
        if self.workload.scope != Scope::Launch {
            // A requeued job may have left files on its nodes, so it does not learn from its own attempts.
            jobs.retain(|job| job[0].0.job_hash != self.workload.job_hash);
        }
        // The current job has more launches to come. Until it has caught up with the previous job, its
        // sum would lack some of them. Under its job name, they are just other programs.
        if let Some(index) = jobs.iter().position(|job| job[0].0.job_hash == self.workload.job_hash) {
            let previous_run_count = jobs.get(usize::from(index == 0)).map_or(0, Vec::len);
            if jobs[index].len() < previous_run_count
                || matches!(key.kind, KeyKind::JobName | KeyKind::DefaultJobName)
            {
                jobs.remove(index);
            }
        }
        jobs
    }

    /// The runs in one index that fit the workload, newest first.
    fn list_candidates(&self, index_name: &str, takes_any_count: bool) -> Vec<Candidate> {
        let version_1 = self.version_1_entries.iter().filter(|entry| entry.name == index_name).cloned();
        let stored =
            self.store.list_index(index_name).into_iter().chain(version_1).map(|entry| (entry, None));

        let directories = self.store.list_active_recordings(index_name);
        let recordings =
            directories.iter().rev().filter_map(|path| self.store.read_active_recording(path).ok());
        let active = recordings.take(MAX_ACTIVE_COUNT).flat_map(|recording| {
            let (id, runs) = (recording.get_id(), recording.read_counts(None).into_iter().flatten());
            runs.filter_map(move |(run, _)| Some((Entry::from_run(id, &run).ok()?, Some(run))))
        });

        let fits = |(entry, _): &Candidate| {
            let count = if self.workload.scope == Scope::Job { entry.task_count } else { entry.rank_count };
            takes_any_count || count == self.workload.task_count
        };
        stored.chain(active).filter(fits).ordered_by_key(|(entry, _)| Reverse(entry.id)).collect()
    }

    /// Steps share one placement, so a step that matches by its own command takes the whole of that job.
    fn read_job(&mut self, key: &Key, candidates: Vec<Candidate>) -> Vec<(Entry, Run)> {
        if self.workload.scope == Scope::Step && matches!(key.kind, KeyKind::Command | KeyKind::Executable) {
            let mut siblings = self.list_candidates(&format_job_index_name(candidates[0].0.job_hash), false);
            siblings.retain(|(entry, _)| candidates.iter().all(|(matched, _)| matched != entry));
            let mut runs = self.read_runs(siblings);
            runs.retain(|(_, run)| run.header.workload.scope != Scope::Launch);
            runs.extend(self.read_runs(candidates));
            return runs;
        }
        self.read_runs(candidates)
    }

    fn read_runs(&mut self, candidates: Vec<Candidate>) -> Vec<(Entry, Run)> {
        let read = |(entry, run): Candidate| {
            let run = run.or_else(|| self.store.read_run(&entry, self.warnings))?;
            Some((entry, run))
        };
        candidates.into_iter().filter_map(read).collect()
    }

    /// `None` if the runs have no traffic that applies to the request.
    fn sum_runs(&self, runs: &[(Entry, Run)]) -> Option<Sample> {
        let parts = runs.iter().filter_map(|(_, run)| self.project_run(run).ok().flatten()).collect_vec();
        let traffic = sum_traffic(self.workload.task_count, &parts).ok().filter(|sum| sum.total() > 0)?;
        let (entry, heaviest) = runs.iter().max_by_key(|(entry, _)| entry.byte_count)?;
        let mut headers = runs.iter().map(|(_, run)| &run.header);
        Some(Sample {
            traffic,
            name: entry.name.clone(),
            command: heaviest.header.workload.command.trim().into(),
            uses_nccl: headers.clone().any(|header| header.communicators.is_some()),
            uses_mpirun: headers.clone().any(|header| header.workload.scope == Scope::Job),
            has_layout_option: headers.clone().any(|header| header.workload.has_layout_option),
            is_finished: headers.all(|header| header.is_finished),
        })
    }

    /// The run's traffic between the ranks of the request.
    fn project_run(&self, run: &Run) -> Result<Option<Traffic>> {
        let task_count = self.workload.task_count;
        let layout = if self.workload.scope == Scope::Job { &run.header.layout[..] } else { &[] };
        // A step on some of the nodes says nothing about the order of the others.
        let is_partial_step = run.header.workload.scope == Scope::Step
            && run.header.rank_count != task_count
            && layout.last().is_none_or(|&node| node as usize + 1 != self.request.hosts().len());
        if is_partial_step {
            return Ok(None);
        }
        let Some(ranks) = map_ranks(layout, run.header.rank_count, self.request) else { return Ok(None) };
        let relabel = |&(from, to, bytes): &_| (ranks[from as usize], ranks[to as usize], bytes);
        let mpi_traffic = Traffic::new(task_count, run.mpi_traffic.flows().iter().map(relabel).collect())?;
        let nccl_traffic = run.get_communicators().map(|all| all.predict_task_traffic(self.request.tasks()));
        sum_traffic(task_count, nccl_traffic.transpose()?.iter().chain([&mpi_traffic])).map(Some)
    }
}

/// For each recorded rank, a rank of `request` on the node where its launcher will put it again. `None` if
/// the request has too few nodes for `layout`.
fn map_ranks(layout: &[u32], rank_count: usize, request: &Request) -> Option<Vec<u32>> {
    // A launch that fills every task in order does so on any number of nodes.
    if rank_count == request.original_layout().len() && layout.is_sorted() {
        return Some((0..rank_count as u32).collect());
    }
    let mut ranks_by_node = vec![Vec::new(); request.hosts().len()];
    request
        .original_layout()
        .iter()
        .zip(0..)
        .for_each(|(&node, rank)| ranks_by_node[node as usize].push(rank));
    let mut cycles = ranks_by_node.iter().map(|ranks| ranks.iter().copied().cycle()).collect_vec();
    let ranks: Vec<u32> =
        layout.iter().map(|&node| cycles.get_mut(node as usize)?.next()).collect::<Option<_>>()?;
    (ranks.len() == rank_count).then_some(ranks)
}
