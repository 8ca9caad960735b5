//! The logs that the batch script leaves in `output/<case>.<attempt>/<order>.log`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use topo_order_core::text;

use super::log::Log;
use super::problem::Problem;
use super::record::Record;
use super::row::Order;
use super::sweep::{self, Sweep};

/// One start of HPL.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) attempt: u32,
    pub(crate) order: Order,
    pub(crate) path: PathBuf,
    pub(crate) record: Record,
    pub(crate) log: Log,
}

impl Run {
    fn read(path: PathBuf, attempt: u32, order: Order) -> Result<Self> {
        let text = text::read(&path)?;
        Ok(Self { attempt, order, record: Record::of_log(&path, &text)?, log: Log::parse(&text), path })
    }
}

/// The runs of each case, oldest first.
pub(crate) fn read(sweep: &Sweep) -> Result<FxHashMap<Problem, Vec<Run>>> {
    let cases: FxHashMap<String, Problem> =
        sweep.manifest.cases.iter().map(|case| (case.problem.to_string(), case.problem)).collect();
    let attempt = |folder: &Path| -> Option<(u32, Problem)> {
        let (case, number) = folder.file_name()?.to_str()?.split_once('.')?;
        Some((number.parse().ok()?, *cases.get(case)?))
    };
    let folders = sweep::entries(&sweep.folder.join(sweep::OUTPUT))?;
    let attempts = folders.iter().filter_map(|folder| Some((attempt(folder)?, folder)));
    let mut runs: FxHashMap<Problem, Vec<Run>> = FxHashMap::default();
    for ((attempt, problem), folder) in attempts.sorted_by_key(|&((attempt, _), _)| attempt) {
        for order in Order::ALL {
            let path = folder.join(format!("{}.log", order.name()));
            if path.exists() {
                runs.entry(problem).or_default().push(Run::read(path, attempt, order)?);
            }
        }
    }
    Ok(runs)
}
