//! `--topo-pattern=auto` and `--topo-record`. All but [`warn_if_not_learned`] runs as the user: in srun,
//! in salloc or in a task.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use rustix::fs::{AtFlags, statat};
use slurm_spank::SpankHandle;
use topo_order_core::internal::CommandRequest;
use topo_order_core::job::{Flag, JobOrder, Options, PlannedJob, Settings, StepId};
use topo_order_core::launch::TaskEnvironment;
use topo_order_core::packing::pack;
use topo_order_core::placement::{Pattern, Request};
use topo_order_core::recording::{
    self, Invocation, NO_COUNTS_CAUSE, NOT_LEARNED_FILE, PLANNED_VARIABLE, PRELOAD, RECORDING_VARIABLE,
    Recall, Recording, Workload, nccl,
};
use topo_order_core::slurm::{Environment, gpus, process_environment};
use topo_order_core::timeout::run_with_timeout;
use topo_order_core::topology::Tree;

use crate::job::JobStart;
use crate::{command, ffi};

/// In the job's directory: the plan, for the report that mpirun prints when it exits.
const PLAN_FILE: &str = ".planned-1";

pub fn validate_output_file(file: &Path, timeout: Duration) -> Result<()> {
    let (description, file) = (format!("writing {}", file.display()), file.to_owned());
    run_with_timeout(&description, timeout, move || recording::check_writable(&file))
}

/// The recording of a job's plain mpiruns, and the source of the job's order under `auto`.
pub struct JobRecording {
    recording: Option<Recording>,
    recall: Option<Recall>,
    has_report: bool,
}

impl JobRecording {
    pub fn begin(job: &JobStart, pattern: &Pattern, request: &Request) -> Self {
        let create_workload = || {
            // SPANK does not show salloc's command, so its whole command line stands for that.
            let command =
                if job.command.is_empty() { env::args_os().skip(1).collect() } else { job.command.clone() };
            let invocation = Invocation {
                pattern,
                command: &command,
                directory: &env::current_dir().unwrap_or_default(),
                task_count: request.original_layout().len(),
                environment: job.environment,
            };
            // slurmd's copy of the script is on the node's own disk.
            let script = command
                .first()
                .filter(|_| job.step.step == StepId::BATCH)
                .and_then(|path| fs::read(path).ok());
            script.map_or_else(
                || Workload::from_allocation(invocation),
                |script| Workload::from_script(invocation, &script),
            )
        };
        let is_in_salloc = job.command.is_empty();
        let has_layout_option = is_in_salloc && sets_layout_option()
            || (job.environment)("SLURM_DISTRIBUTION").is_some()
            || gpus::are_requested(job.environment);
        let recording = create_recording(
            pattern,
            job.options,
            job.settings,
            job.environment,
            has_layout_option,
            create_workload,
        );
        Self { recording, recall: None, has_report: job.options.has(Flag::Report) }
    }

    pub fn resolve_pattern(&mut self, pattern: Pattern, request: &Request, tree: &Tree) -> Pattern {
        self.recall =
            self.recording.as_ref().and_then(|recording| recording.recall(&pattern, request, tree, None));
        self.recording.take_if(|_| self.recall.is_none());
        self.recall.as_ref().map_or(pattern, |recall| recall.pattern.clone())
    }

    /// Passes the recording on to the script's mpiruns and, through `directory`, to its steps.
    pub fn export(
        mut self,
        [by_node, by_rank]: [&PlannedJob; 2],
        directory: Option<&Path>,
        environment: &mut TaskEnvironment,
    ) {
        if self.has_report {
            print_report_line(self.recall.as_ref(), by_node);
        }
        environment.remove(PLANNED_VARIABLE);
        let Some(recording) = &mut self.recording else { return prepare_task(None, false, environment) };
        recording.set_planned_layout(by_rank.plan.node_of_rank());
        let write_files = |directory: &Path| {
            recording.get_workload().save(directory)?;
            if recording.is_explicit() {
                fs::write(directory.join(NOT_LEARNED_FILE), "")?;
            }
            if self.has_report {
                fs::write(
                    directory.join(PLAN_FILE),
                    pack(&(&by_node.request, &by_node.tree, &by_node.plan))?,
                )?;
                environment.set(PLANNED_VARIABLE, directory.join(PLAN_FILE).display().to_string());
            }
            anyhow::Ok(())
        };
        if let Some(Err(error)) = directory.map(write_files) {
            log::warn!("the traffic of this job's steps is not learned: {error:#}");
        }
        // Without the command, a later run merges mpirun's counts.
        let merger = ffi::get_plugin_path().and_then(|plugin| recording::command_beside(&plugin)).ok();
        prepare_task(Some(&recording.make_recorder_config(merger).encode()), false, environment);
    }
}

/// At the end of a job whose directory is `directory`. It may run as root, and so opens nothing.
pub fn warn_if_not_learned(directory: impl AsFd) {
    if statat(directory, NOT_LEARNED_FILE, AtFlags::SYMLINK_NOFOLLOW).is_ok() {
        log::warn!("this job's traffic is not learned: {NO_COUNTS_CAUSE} the store");
    }
}

/// For salloc's interactive step, which has a directory of its own for its steps, and warns by itself.
pub fn cancel_not_learned_warning(job_directory: &Path) {
    _ = fs::remove_file(job_directory.join(NOT_LEARNED_FILE));
}

/// The recording of srun's step.
#[derive(Default)]
pub struct StepRecording {
    recording: Option<Recording>,
    recall: Option<Recall>,
    job_directory: Option<PathBuf>,
    /// Whether the step shares its placement with the job's other steps.
    is_inherited: bool,
    /// Whether the job's workload was available.
    has_job: bool,
    planned: Option<PlannedJob>,
}

impl StepRecording {
    pub fn begin(
        spank: &SpankHandle,
        options: &Options,
        settings: &Settings,
        pattern: &Pattern,
        job_order: Option<&JobOrder>,
    ) -> Result<Self> {
        let step = crate::slurmstepd::get_step_id(spank)?;
        let job_directory = job_order.and_then(|order| order.directory.clone());
        if !Recording::is_requested(pattern, options.get_path(Flag::Record)) {
            return Ok(Self::default());
        }
        let is_inherited = job_order.is_some() && !options.is_own(Flag::Pattern);
        let job = job_directory.as_deref().filter(|_| is_inherited).and_then(Workload::load);
        // The job's start found the store unusable, or this srun runs on another host.
        if is_inherited && job.is_none() && options.get_path(Flag::Record).is_none() {
            return Ok(Self::default());
        }

        let environment = |name: &str| match name {
            "SLURM_JOB_ID" => Some(step.job.to_string()),
            "SLURM_STEP_ID" => Some(step.step.to_string()),
            _ => process_environment(name),
        };
        let invocation = Invocation {
            pattern,
            command: &get_step_command(spank)?,
            directory: &get_step_directory(),
            task_count: spank.job_total_task_count()? as usize,
            environment: &environment,
        };
        let has_layout_option = sets_layout_option() || gpus::are_requested(&environment);
        let recording =
            create_recording(pattern, options, settings, &environment, has_layout_option, || match &job {
                Some(job) => Workload::from_step(invocation, job),
                None => Workload::from_launch(invocation),
            });
        Ok(Self { recording, job_directory, is_inherited, has_job: job.is_some(), ..Self::default() })
    }

    pub fn get_recorder_config(&self) -> Option<String> {
        self.recording.as_ref().map(|recording| recording.make_recorder_config(None).encode())
    }

    pub fn resolve_pattern(&mut self, pattern: Pattern, request: &Request, tree: &Tree) -> Pattern {
        // Without the job's workload, a recall of its own would set the step apart from the others.
        if self.is_inherited && !self.has_job {
            return pattern;
        }
        let shared_directory = self.job_directory.as_deref().filter(|_| self.is_inherited);
        self.recall =
            self.recording.as_ref().and_then(|it| it.recall(&pattern, request, tree, shared_directory));
        self.recording.take_if(|_| self.recall.is_none());
        self.recall.as_ref().map_or(pattern, |recall| recall.pattern.clone())
    }

    pub fn set_plan(&mut self, planned: PlannedJob, has_report: bool) {
        self.planned = has_report.then_some(planned);
        self.planned.iter().for_each(|planned| print_report_line(self.recall.as_ref(), planned));
    }

    /// After the step has ended.
    pub fn finish(self) {
        let measurement =
            self.recording.and_then(|recording| recording.finish(None, self.job_directory.as_deref()));
        let Some((measurement, planned)) = measurement.zip(self.planned) else { return };
        match command::send_request::<String>(&CommandRequest::FormatMeasuredReport(
            planned.into(),
            measurement,
        )) {
            Ok(text) => command::print_text(&format!("\n{text}")),
            Err(error) => log::warn!("no report on the measured traffic: {error:#}"),
        }
    }
}

/// Gives a task its step's recording, and removes any other unless the task `is_launcher`.
pub fn prepare_task(config: Option<&str>, is_launcher: bool, environment: &mut TaskEnvironment) {
    let inherited = environment.get(PRELOAD);
    if config.is_none() && (is_launcher || environment.get(RECORDING_VARIABLE).is_none()) {
        return;
    }
    // The end of the step reports missing counts, once for all tasks.
    let recorder = ffi::get_plugin_path().and_then(|plugin| recording::recorder_beside(&plugin)).ok();
    let preload =
        recorder.as_ref().and_then(|recorder| recording::preloading(recorder, inherited.as_deref()).ok());
    let profiler_variables =
        recorder.iter().flat_map(|recorder| nccl::get_profiler_variables(recorder, &|_| None));
    if let Some((config, preload)) = config.zip(preload) {
        environment.set(PRELOAD, preload);
        environment.set(RECORDING_VARIABLE, config);
        for (name, value) in profiler_variables {
            if environment.get(&name).is_none() {
                environment.set(&name, value);
            }
        }
        return;
    }
    environment.remove(RECORDING_VARIABLE);
    match recording::without_recorder(&inherited.unwrap_or_default()) {
        preload if preload.is_empty() => environment.remove(PRELOAD),
        preload => environment.set(PRELOAD, preload),
    }
    for (name, value) in profiler_variables {
        if environment.get(&name) == Some(value) {
            environment.remove(&name);
        }
    }
}

/// `None` unless `pattern` or `options` ask for a recording.
fn create_recording(
    pattern: &Pattern,
    options: &Options,
    settings: &Settings,
    environment: Environment,
    has_layout_option: bool,
    create_workload: impl FnOnce() -> Workload,
) -> Option<Recording> {
    let output_file = options.get_path(Flag::Record);
    let is_explicit = options.has(Flag::Pattern) || output_file.is_some();
    let workload = Recording::is_requested(pattern, output_file).then(create_workload)?;
    let workload = workload.with_layout_option(has_layout_option && !is_explicit);
    Some(Recording::new(workload, output_file, is_explicit, environment)?.with_timeout(settings.timeout))
}

/// In srun or salloc: whether it has a distribution or GPUs.
fn sets_layout_option() -> bool {
    let options = ffi::SrunOptions::find();
    let names =
        ["distribution", "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task", "ntasks-per-gpu"];
    names.into_iter().any(|name| options.is_set(name))
        || options.get("gres").is_some_and(|list| list.contains("gpu"))
}

fn print_report_line(recall: Option<&Recall>, planned: &PlannedJob) {
    recall.iter().for_each(|recall| command::print_text(&recall.format_report_line(&planned.plan)));
}

fn get_step_command(spank: &SpankHandle) -> Result<Vec<OsString>> {
    let command = spank.job_argv_os()?;
    // srun has replaced the program by the destination of the broadcast.
    if ffi::SrunOptions::find().is_set("bcast") {
        return Ok(env::args_os().tail(command.len()).collect());
    }
    Ok(command.into_iter().map(Into::into).collect())
}

/// It resolves no link, since that could block.
fn get_step_directory() -> PathBuf {
    let chdir = ffi::SrunOptions::find().get("chdir").unwrap_or_default();
    env::current_dir().unwrap_or_default().join(chdir).components().collect()
}
