//! `topo-order bind`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;
use comfy_table::{Table, presets};
use itertools::Itertools;
use serde::Serialize;
use topo_order_core::binding::{self, Binding, LocalTraffic, Mode, Tasks};
use topo_order_core::hostlist::Hosts;
use topo_order_core::machine::{CpuSet, Machine, Nic};
use topo_order_core::placement::{self, Pattern, Request};
use topo_order_core::slurm::process_environment;
use topo_order_core::topology::{Start, Topology, Tree};
use topo_order_core::traffic::Traffic;
use topo_order_core::{recording, text};
use topo_order_formats::hwloc::parse_machine;
use topo_order_formats::load_pattern;

use super::output::print;

/// Show the cores, GPUs and NICs that each task of one node would get, and start nothing
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A node as `lstopo FILE.xml` describes it, or - for stdin [default: what this process may use]
    #[arg(long, value_name = "HWLOC.xml")]
    machine: Option<PathBuf>,

    /// The tasks on the node
    #[arg(long, value_name = "N", value_parser = count())]
    tasks: usize,

    /// The CPUs of each task, as srun's --cpus-per-task [default: an equal share]
    #[arg(long, value_name = "N", value_parser = count())]
    threads: Option<usize>,

    /// The communication pattern, as for `plan`. Applies only to a node without GPUs
    #[arg(long, default_value = "ring")]
    pattern: String,

    /// As --topo-bind: near or own
    #[arg(long, value_name = "MODE", default_value_t)]
    bind: Mode,

    /// Never choose these NICs or ports, as exclude_nics in plugstack.conf: mlx5_1,mlx5_2:1
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    exclude_nics: Vec<String>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// A table
    #[default]
    Text,
    /// An object for each task
    Json,
    /// A line for each task, with the variables that it would get
    Env,
}

#[derive(Serialize)]
struct Row<'a> {
    task: usize,
    cpus: &'a CpuSet,
    numa: &'a CpuSet,
    gpus: Vec<u32>,
    nics: Vec<&'a str>,
}

fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=1 << 16)
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut machine = self.read_machine()?;
        if self.machine.is_some() && self.bind == Mode::Near {
            assume_ports_are_up(&mut machine);
        }
        if let Err(error) = machine.check_locality() {
            log::warn!("{error}, so --topo-bind would leave the CPUs as Slurm binds them");
        }
        let pattern = load_pattern(&self.pattern).context("--pattern")?;
        let traffic = traffic_of_one_node(pattern.clone(), self.tasks).context("--pattern")?;
        let tasks =
            Tasks { count: self.tasks, cpus: self.threads, traffic: traffic.as_ref(), ..Tasks::default() };
        let bindings = binding::bind(&machine, &tasks)?;
        match binding::gain(&machine, &tasks, &bindings)? {
            _ if matches!(pattern, Pattern::Ring) => {}
            _ if !machine.gpus.is_empty() => {
                log::info!("--pattern {pattern} has no effect: the tasks are bound by their GPUs")
            }
            Some(gain) => log::info!("{gain}"),
            None => log::info!("{pattern} leaves the tasks of a node in order"),
        }
        print(|out| match self.format {
            Format::Text => write_table(&bindings, out),
            Format::Json => {
                let rows: Vec<_> = rows(&bindings).map(|row| serde_json::to_string(&row)).try_collect()?;
                writeln!(out, "[{}]", rows.join(",\n "))
            }
            Format::Env => bindings.iter().try_for_each(|binding| write_variables(binding, self.bind, out)),
        })
    }

    fn read_machine(&self) -> Result<Machine> {
        let file = self.machine.as_deref().map(|path| text::read(path).map(|xml| (path, xml))).transpose()?;
        let read = |excluded_nics: &[String]| match &file {
            Some((path, xml)) => {
                parse_machine(xml, excluded_nics).with_context(|| path.display().to_string())
            }
            None => Machine::from_sysfs(Path::new("/"), excluded_nics),
        };
        let unrestricted_nics = if self.exclude_nics.is_empty() { Vec::new() } else { read(&[])?.nics };
        for name in &self.exclude_nics {
            let others = self.exclude_nics.iter().filter(|other| *other != name).cloned().collect_vec();
            if !unrestricted_nics.iter().chain(&read(&others)?.nics).any(|nic| nic.has_name(name)) {
                log::warn!("--exclude-nics: {} is not a NIC of the node's fabric", text::quoted(name));
            }
        }
        let mut machine = read(&self.exclude_nics)?;
        match file {
            Some(_) => machine.apply_gpu_hierarchy(&process_environment),
            None => machine.restrict_to_process()?,
        }
        Ok(machine)
    }
}

/// What the plugin and `run` would bind by, in a job of one node.
fn traffic_of_one_node(pattern: Pattern, tasks: usize) -> Result<Option<Traffic>> {
    let request = Request::in_blocks(Hosts::from_iter(["node"]), &[tasks as u32])?;
    let tree = Tree::new(&Topology::default(), request.hosts(), Start::FirstNode);
    let pattern = recording::recall_by_name(pattern, &request, &tree, &process_environment)?;
    let plan = placement::place_ranks(&request, &tree, &pattern)?;
    let flows = LocalTraffic::new(&plan, &pattern)?.on(&plan, 0)?;
    (!flows.is_empty()).then(|| Traffic::new(tasks, flows)).transpose()
}

/// A file shows how a kind of node is built, but its ports' states are those of one node at one moment.
fn assume_ports_are_up(machine: &mut Machine) {
    let card = |nic: &Nic| nic.location.slot().to_owned();
    let cabled = machine.nics.iter().filter(|nic| nic.is_up).map(card).collect_vec();
    let mut down = machine.nics.iter_mut().filter(|nic| !cabled.contains(&card(nic))).collect_vec();
    if !down.is_empty() {
        let names = down.iter().map(|nic| &nic.name).dedup().join(", ");
        log::warn!(
            "down when the file was made: {names}. A job gets no such port; --bind own shows what it gets"
        );
    }
    down.iter_mut().for_each(|nic| nic.is_up = true);
}

fn rows(bindings: &[Binding]) -> impl Iterator<Item = Row<'_>> {
    bindings.iter().enumerate().map(|(task, binding)| Row {
        task,
        cpus: &binding.cpus,
        numa: &binding.numa,
        gpus: binding.gpu_numbers(),
        nics: binding.nic_names(),
    })
}

fn write_table(bindings: &[Binding], out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["task", "CPUs", "NUMA", "GPUs", "NICs"]);
    for Row { task, cpus, numa, gpus, nics } in rows(bindings) {
        let cells =
            [task.to_string(), cpus.to_string(), numa.to_string(), gpus.iter().join(","), nics.join(",")];
        table.add_row(
            cells.map(|cell| if cell.is_empty() { "-".into() } else { cell.escape_debug().to_string() }),
        );
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    writeln!(out, "{}", table.trim_fmt())
}

fn write_variables(binding: &Binding, mode: Mode, out: &mut dyn Write) -> io::Result<()> {
    let variables = binding.variables(mode, &|_| None).into_iter();
    let word =
        |(name, value): (&str, String)| shlex::try_quote(&value).map(|value| format!("{name}={value}"));
    writeln!(
        out,
        "{}",
        variables.map(word).collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?.join(" ")
    )
}
