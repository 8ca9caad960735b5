//! How many training processes, or workers, each task starts. Under torchrun one task starts several.

use anyhow::{Result, ensure};

use super::shape::check_ranks;
use crate::placement::request::Request;
use crate::sorting::OrderedByKey;

/// The GPUs of the usual training node.
const USUAL_GPUS: usize = 8;
/// More workers on a node are a mistake in the sizes, unless Slurm says that it has so many GPUs.
const MOST_UNSEEN_GPUS: usize = 16;

/// What a job has for workers to run on.
#[derive(Clone, Copy)]
pub struct WorkerResources {
    pub ranks: usize,
    /// The tasks of the fullest node.
    pub most_tasks: usize,
    pub gpus_per_node: Option<usize>,
}

impl WorkerResources {
    pub fn of(request: &Request) -> Self {
        Self {
            ranks: request.original_layout().len(),
            most_tasks: request.tasks().iter().max().map_or(1, |&most| most as usize),
            gpus_per_node: request.gpus_per_node().filter(|&gpus| gpus > 0).map(|gpus| gpus as usize),
        }
    }

    /// The workers of each task, where the sizes give so many in all. A worker of a framework, or of a
    /// tensor group, has exactly one GPU; another may have any number.
    pub fn share_out(self, workers: usize, have_one_gpu: bool) -> Result<usize> {
        if !workers.is_multiple_of(self.ranks) {
            check_ranks(workers, self.ranks)?;
        }
        let each = workers / self.ranks;
        let on_node = each * self.most_tasks;
        let Some(gpus) = self.gpus_per_node else {
            ensure!(
                each == 1 || on_node <= MOST_UNSEEN_GPUS,
                "the pattern has {workers} workers, or {on_node} on a node, and the job has {} tasks and no GPU count",
                self.ranks
            );
            return Ok(each);
        };
        // Several tasks on a node, one for each worker, say clearly that some GPUs are to stay idle.
        let is_meant = each == 1 && (!have_one_gpu || (2..gpus).contains(&on_node));
        ensure!(
            on_node == gpus || is_meant,
            "the pattern has {workers} workers, or {on_node} on a node, and the job has {} GPUs, or {gpus} on a node",
            self.ranks.div_ceil(self.most_tasks) * gpus
        );
        Ok(each)
    }

    /// Whether nothing tells how many workers a task starts.
    pub fn are_unknown(self) -> bool {
        self.most_tasks == 1 && self.gpus_per_node.is_none()
    }

    /// The workers that each task may start where a size is `*`, the likeliest first.
    pub fn likely_shares(self, tensor_size: usize) -> Vec<usize> {
        let Self { most_tasks, gpus_per_node, .. } = self;
        match gpus_per_node {
            Some(gpus) if most_tasks == 1 => vec![gpus],
            Some(gpus) if gpus.is_multiple_of(most_tasks) => {
                // Tasks that can hold a tensor group among them are most likely the workers themselves.
                let each = gpus / most_tasks;
                if most_tasks < tensor_size { vec![each, 1] } else { vec![1, each] }
            }
            _ if self.are_unknown() => {
                let least = (1..=USUAL_GPUS).rfind(|&part| tensor_size.is_multiple_of(part)).unwrap_or(1);
                (least..=USUAL_GPUS)
                    .step_by(least)
                    .ordered_by_key(|each| !(each / least).is_power_of_two())
                    .collect()
            }
            _ => vec![1],
        }
    }
}
