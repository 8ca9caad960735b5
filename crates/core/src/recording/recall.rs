//! Resolves `auto` to the pattern that earlier runs predict.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::active::{Recording, warn_not_learned};
use super::forecast::forecast_pattern;
use super::history::{History, find_history};
use super::store::{DEFAULT_TIMEOUT, Store, scale_timeout};
use super::workload::{Scope, Workload};
use crate::placement::{Pattern, Plan, Request};
use crate::slurm::Environment;
use crate::text::quoted;
use crate::topology::Tree;

/// The result of a lookup.
#[derive(Debug, Clone)]
pub struct Recall {
    /// The pattern to plan by. If it is still `auto`, it plans as `ring`.
    pub pattern: Pattern,
    /// Under `auto`: which recording matched.
    pub(super) description: Option<String>,
}

impl Recall {
    /// The result without a lookup.
    pub fn from_pattern(pattern: Pattern) -> Self {
        Self { pattern, description: None }
    }

    /// The report's line on which recording, or else which order, `plan` is based. Empty unless `auto`.
    pub fn format_report_line(&self, plan: &Plan) -> String {
        let Some(description) = &self.description else { return String::new() };
        let consequence = match self.pattern {
            Pattern::Auto(_) if plan.score().after == plan.score().before => ", so Slurm's order is kept",
            Pattern::Auto(_) => ", so the nodes are ordered by switch, as under ring",
            _ => "",
        };
        format!("{description}{consequence}.\n")
    }
}

impl Recording {
    /// Checks the store, and resolves `pattern` if it is `auto`. Logs the cause and returns `None` if
    /// the store is unusable; the launch must then not be recorded.
    ///
    /// The first step of a job with each rank count saves what it found in `job_directory`, and the
    /// later ones read that, so that all get one placement.
    pub fn recall(
        &self,
        pattern: &Pattern,
        request: &Request,
        tree: &Tree,
        job_directory: Option<&Path>,
    ) -> Option<Recall> {
        let is_auto = matches!(pattern, Pattern::Auto(_));
        let cache_name = format!(".history.{}", self.get_workload().task_count);
        let cache_file = job_directory.filter(|_| is_auto).map(|directory| directory.join(cache_name));
        // The step that saved it has checked the store, and an access costs srun a child process.
        let history = cache_file.as_deref().and_then(|file| load_history(file).ok()).map(Ok);
        let history = history.unwrap_or_else(|| {
            let (workload, request) = (self.get_workload().clone(), request.clone());
            self.access_store(move |store, warnings| {
                let history = is_auto.then(|| find_history(store, &workload, &request, warnings)).flatten();
                match cache_file {
                    Some(file) => save_history(&file, history),
                    None => Ok(history),
                }
            })
        });
        let history = history.inspect_err(|error| warn_not_learned(self.is_explicit(), error)).ok()?;
        if !is_auto {
            return Some(Recall::from_pattern(pattern.clone()));
        }
        Some(resolve_auto(pattern, history, Some(self), request, tree))
    }
}

/// Resolves `auto:NAME` for a plan that starts no program. Other patterns are returned unchanged.
pub fn recall_by_name(
    pattern: Pattern,
    request: &Request,
    tree: &Tree,
    environment: Environment,
) -> Result<Pattern> {
    let Pattern::Auto(name) = &pattern else { return Ok(pattern) };
    let Some(name) = name else {
        log::warn!("placing as ring: with no program, auto needs a NAME that `topo-order traffic` lists");
        return Ok(pattern);
    };
    let (workload, request_copy) =
        (Workload::from_name(name, request.original_layout().len()), request.clone());
    let timeout = scale_timeout(DEFAULT_TIMEOUT, workload.task_count);
    let history = Store::open(environment)?.access(timeout, true, move |store, warnings| {
        let history = find_history(store, &workload, &request_copy, warnings);
        if history.is_none() && warnings.is_empty() {
            warnings.push(format!("placing as ring: auto:{} has no recorded run", workload.name));
        }
        Ok(history)
    })?;
    Ok(resolve_auto(&pattern, history, None, request, tree).pattern)
}

fn resolve_auto(
    auto: &Pattern,
    history: Option<History>,
    recording: Option<&Recording>,
    request: &Request,
    tree: &Tree,
) -> Recall {
    let keep_auto = |description: String| Recall { pattern: auto.clone(), description: Some(description) };
    let Some(History { key_kind, samples }) = history else {
        return keep_auto("No recording matched".into());
    };
    let newest = &samples[0];
    let keeps_nodes_whole = recording.is_some_and(|recording| {
        let workload = recording.get_workload();
        let is_required_by_history =
            newest.uses_mpirun || newest.has_layout_option && !recording.is_explicit();
        match workload.scope {
            Scope::Launch => workload.keeps_nodes_whole,
            Scope::Step => workload.keeps_nodes_whole || is_required_by_history,
            // Its order moves whole nodes anyway, and only a user who asks for a rankfile gets more.
            Scope::Job => false,
        }
    });
    let matched = format!(
        "The recording {} of {} matched by {}{}",
        newest.name,
        quoted(&newest.command),
        key_kind.describe(),
        if keeps_nodes_whole { "; only whole nodes move, for mpirun, GPUs or --distribution" } else { "" }
    );
    let variant =
        if newest.uses_nccl || keeps_nodes_whole { Pattern::LearnedNodes } else { Pattern::Learned };
    let samples = samples.into_iter().map(|sample| sample.traffic).collect();
    match forecast_pattern(samples, |traffic| variant(auto.to_string(), traffic), request, tree) {
        Some(pattern) => Recall { pattern, description: Some(matched) },
        None => keep_auto(format!("{matched}, but its runs vary")),
    }
}

fn load_history(file: &Path) -> Result<Option<History>> {
    Ok(postcard::from_bytes(&fs::read(file)?)?)
}

/// Returns the history in `file`. Of concurrent steps, the first to create that decides.
fn save_history(file: &Path, history: Option<History>) -> Result<Option<History>> {
    let save = || {
        let mut temporary = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        temporary.write_all(&postcard::to_vec(&history)?)?;
        match temporary.persist_noclobber(file) {
            Ok(_) => Ok(history),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => load_history(file),
            Err(failure) => Err(failure.error.into()),
        }
    };
    save().with_context(|| format!("cannot use {}", file.display()))
}
