//! Turns the counts that ranks have written into stored runs.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::active::Recording;
use super::counts;
use super::nccl::Communicators;
use super::run::{Header, Run, sum_traffic};
use super::store::Warnings;
use super::workload::{Scope, format_job_index_name, hash_bytes};
use crate::hostlist::Hosts;
use crate::text;
use crate::topology::short_name;
use crate::traffic::Traffic;

/// What one launch sent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub traffic: Traffic,
    /// The part of `traffic` that is derived from the algorithms of collectives.
    pub modelled: Traffic,
    /// Indexed by rank. Empty without MPI.
    pub hostnames: Vec<String>,
}

impl Recording {
    /// Replaces the counts directory by one run for each world size. `None` if no rank wrote.
    pub(super) fn merge(
        &self,
        node_order: Option<&Hosts>,
        warnings: &mut Warnings,
    ) -> Result<Option<Measurement>> {
        let directory = self.get_counts_directory();
        if !directory.exists() {
            return self.load_if_merged_elsewhere(warnings);
        }
        let results = self.read_counts(node_order);
        let stored = results.into_iter().map(|result| {
            let (run, measurement) = result?;
            anyhow::Ok((self.store_run(run, warnings)?.get_traffic()?, measurement))
        });
        let (runs, errors): (Vec<_>, Vec<_>) = stored.partition_result();
        // A later run retries what cannot be removed now.
        _ = fs::remove_dir_all(directory);

        let Some((sum, measurement)) = runs.into_iter().max_by_key(|(sum, _)| sum.total()) else {
            return errors.into_iter().next().map_or(Ok(None), Err);
        };
        warnings.extend(errors.iter().map(|error| format!("one launch's traffic is not learned: {error:#}")));
        if sum.total() == 0 && sum.ranks() > 1 {
            warnings.push(format!("the recorder counted no bytes between the {} ranks", sum.ranks()));
        }
        if let Some(file) = &self.metadata.output_file
            && let Err(error) = text::write(Path::new(file), |out| sum.write_market(out))
        {
            warnings.push(format!("{error:#}"));
        }
        Ok(Some(measurement))
    }

    /// If a wrapper outlives its ranks for long, another process takes their counts for abandoned.
    fn load_if_merged_elsewhere(&self, warnings: &mut Warnings) -> Result<Option<Measurement>> {
        let workload = self.get_workload();
        let entries = self.store.list_index(&format_job_index_name(workload.job_hash));
        let own = entries.iter().find(|entry| entry.id == self.get_id() && workload.scope != Scope::Job);
        let Some(run) = own.and_then(|entry| self.store.read_run(entry, warnings)) else { return Ok(None) };
        let modelled = Traffic::new(run.header.rank_count, Vec::new())?;
        Ok(Some(Measurement { traffic: run.get_traffic()?, modelled, hostnames: Vec::new() }))
    }

    /// Adds to the run of an earlier mpirun. An unfinished one is replaced: its ranks wrote everything again.
    fn store_run(&self, mut run: Run, warnings: &mut Warnings) -> Result<Run> {
        let entries = self.store.list_index(&format_job_index_name(self.get_workload().job_hash));
        let earlier = entries
            .into_iter()
            .find(|entry| entry.id == self.get_id() && entry.rank_count == run.header.rank_count)
            .and_then(|entry| Some((self.store.read_run(&entry, warnings)?, entry)));
        if let Some((earlier, _)) = earlier.as_ref().filter(|(earlier, _)| earlier.header.is_finished) {
            run = run.add(earlier)?;
        }
        let entry = self.store.insert_run(self.get_id(), &run)?;
        if let Some((earlier, earlier_entry)) = earlier.filter(|(_, earlier)| *earlier != entry) {
            self.store.remove_run(&earlier_entry, Some(&earlier));
        }
        Ok(run)
    }

    /// One result for each world size that has counts.
    pub(super) fn read_counts(&self, node_order: Option<&Hosts>) -> Vec<Result<(Run, Measurement)>> {
        let (directory, workload) = (self.get_counts_directory(), self.get_workload());
        let task_count = workload.task_count;
        let (mut sizes, mut communicators) =
            match (counts::list_world_sizes(&directory), Communicators::read(&directory, task_count)) {
                (Ok(sizes), Ok(communicators)) => (sizes, communicators),
                (Err(error), _) | (_, Err(error)) => return vec![Err(error)],
            };
        if communicators.is_some() && (workload.scope != Scope::Job || sizes.is_empty()) {
            sizes = vec![task_count];
        }
        let read_world = |rank_count: usize| {
            ensure!(
                rank_count == task_count || workload.scope == Scope::Job,
                "MPI_COMM_WORLD had a size of {rank_count}, and {task_count} ranks were placed"
            );
            let communicators = communicators.take_if(|_| rank_count == task_count);
            let counts = match counts::read_counts(&directory, rank_count) {
                Err(_) if communicators.is_some() => counts::Counts {
                    traffic: Traffic::new(rank_count, Vec::new())?,
                    modelled: None,
                    hostnames: Vec::new(),
                    is_finished: true,
                },
                counts => counts?,
            };
            let hostnames = if workload.scope != Scope::Launch { &counts.hostnames[..] } else { &[] };
            let mut layout = compute_layout(hostnames, node_order);
            let is_scattered_step = workload.scope == Scope::Step && !layout.is_sorted();
            if is_scattered_step || Some(hash_layout(&layout)) == self.metadata.planned_layout_hash {
                layout.clear();
            }
            let header = Header {
                workload: workload.clone(),
                rank_count,
                is_finished: counts.is_finished && communicators.as_ref().is_none_or(|all| all.is_finished()),
                layout,
                communicators,
            };
            let run = Run { header, mpi_traffic: counts.traffic };
            let nccl_traffic = run.get_communicators().map(Communicators::get_task_traffic).transpose()?;
            let modelled = sum_traffic(rank_count, counts.modelled.iter().chain(&nccl_traffic))?;
            let traffic = run.get_traffic()?;
            Ok((run, Measurement { traffic, modelled, hostnames: counts.hostnames }))
        };
        sizes.into_iter().map(read_world).collect()
    }
}

pub(super) fn hash_layout(layout: &[u32]) -> u64 {
    hash_bytes(&layout.iter().flat_map(|node| node.to_le_bytes()).collect_vec())
}

/// The index in `node_order` of each rank's host. Hostnames need not be Slurm's node names; unless
/// all are, nodes are numbered by their lowest rank, which is the order in which mpirun takes them.
fn compute_layout(hostnames: &[String], node_order: Option<&Hosts>) -> Vec<u32> {
    let find_indexes = |nodes: Vec<&str>| {
        let indexes: FxHashMap<_, _> = nodes.into_iter().map(short_name).zip(0..).collect();
        hostnames.iter().map(|name| indexes.get(short_name(name)).copied()).collect::<Option<Vec<u32>>>()
    };
    node_order
        .and_then(|nodes| find_indexes(nodes.iter().collect()))
        .or_else(|| find_indexes(hostnames.iter().map(String::as_str).unique().collect()))
        .unwrap_or_default()
}
