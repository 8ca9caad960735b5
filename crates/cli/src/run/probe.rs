//! Learns what the job really has on each node.

use std::env;
use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use topo_order_core::hostlist::Hosts;
use topo_order_core::machine::Machine;
use topo_order_core::packing::{pack, unpack};
use topo_order_core::slurm::{Allocation, Controller, gpus, job, process_environment, step};

use crate::installation::read_excluded_nics;

/// Sets a report apart from what a site's TaskProlog prints.
const MARK: &str = "topo-order-probe";
/// srun mixes lines of more than 1 KiB from different nodes.
const PART_BYTES: usize = 400;

/// What the probe's task finds on its node.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub machine: Machine,
    /// Whether it can run on every CPU: the job has them all, or Slurm does not confine it.
    pub is_unconfined: bool,
    pub gpu_variables: gpus::OfNode,
}

/// The answers of some nodes.
pub struct Survey {
    pub hosts: Hosts,
    /// One for each host.
    pub nodes: Vec<Answer>,
    /// Each only once, since most nodes are alike.
    pub machines: IndexSet<Machine>,
}

pub struct Answer {
    /// The kernel's name for the node, which need not be Slurm's.
    pub hostname: String,
    /// An index into [`Survey::machines`].
    pub machine: usize,
    pub gpu_variables: gpus::OfNode,
    is_unconfined: bool,
}

impl Report {
    pub fn here(excluded_nics: Option<&[String]>) -> Result<Self> {
        let machine = read_machine(excluded_nics)?;
        let is_unconfined = machine.cpus() == Machine::cores_from_sysfs(Path::new("/"))?.cpus();
        Ok(Self { machine, is_unconfined, gpu_variables: gpus::of_node(&process_environment) })
    }

    /// What the task prints.
    pub fn lines(&self, node: &str, hostname: &str) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        for part in pack(self)?.chunks(PART_BYTES) {
            writeln!(lines, "{MARK} {node} {hostname} {}", part.escape_ascii())?;
        }
        Ok(lines)
    }
}

impl Survey {
    /// Asks all of `hosts` in one step.
    pub(super) fn take(hosts: &Hosts, excluded_nics: Option<&[String]>) -> Result<Self> {
        let program = env::current_exe()?;
        let option =
            excluded_nics.map_or("--as-probe".into(), |names| format!("--as-probe={}", names.join(",")));
        let output = step::on_each_node(hosts, &[program.as_os_str(), "run".as_ref(), OsStr::new(&option)]);
        output.and_then(|output| Self::parse(hosts, &output)).context("cannot learn the nodes' CPUs")
    }

    /// This machine alone, which needs no step.
    pub(super) fn here(node: &str, excluded_nics: Option<&[String]>) -> Result<Self> {
        let lines = Report::here(excluded_nics)?.lines(node, &hostname())?;
        Self::parse(&Hosts::from_iter([node]), str::from_utf8(&lines)?)
    }

    /// Reads the [`Report::lines`] of each of `hosts`.
    pub fn parse(hosts: &Hosts, output: &str) -> Result<Self> {
        let mut texts = FxHashMap::<&str, (&str, String)>::default();
        for line in output.lines() {
            if let Some((MARK, node, hostname, part)) = line.split(' ').collect_tuple() {
                texts.entry(node).or_insert((hostname, String::new())).1.push_str(part);
            }
        }
        let mut packed = IndexSet::new();
        let answer = |node| {
            let (hostname, text) =
                texts.remove(node).with_context(|| format!("the probe on {node} printed no report"))?;
            anyhow::Ok((hostname, packed.insert_full(text).0))
        };
        let answers: Vec<_> = hosts.iter().map(answer).try_collect()?;
        let reports: Vec<Report> = packed.iter().map(|text| unpack(text.as_bytes())).try_collect()?;
        let mut machines = IndexSet::new();
        let places =
            reports.iter().map(|report| machines.insert_full(report.machine.clone()).0).collect_vec();
        let nodes = answers.into_iter().map(|(hostname, index)| Answer {
            hostname: hostname.into(),
            machine: places[index],
            gpu_variables: reports[index].gpu_variables.clone(),
            is_unconfined: reports[index].is_unconfined,
        });
        Ok(Self { hosts: hosts.clone(), nodes: nodes.collect(), machines })
    }

    /// Where Slurm confines no task, the probe has seen other jobs' CPUs too, and the controller must tell.
    pub(super) fn keep_the_jobs_cpus(&mut self, allocation: &Allocation) -> Result<()> {
        let cpus = allocation
            .cpus_on(&self.hosts)
            .with_context(|| format!("the allocation lacks a node of {}", self.hosts))?;
        let sizes =
            self.machines.iter().map(|machine| (machine.cores.len(), machine.cpus().len())).collect_vec();
        let sees_more = |(node, cpus): (&Answer, u32)| {
            let (cores, threads) = sizes[node.machine];
            (cpus as usize) < if node.is_unconfined { threads } else { cores }
        };
        let shared = self.nodes.iter().zip(cpus).positions(sees_more).collect_vec();
        let Some(job) = job::id(&process_environment).filter(|_| !shared.is_empty()) else { return Ok(()) };
        let given =
            Controller::default().given_cpus(job, &shared.iter().map(|&node| &self.hosts[node]).collect());
        for (node, given) in shared.into_iter().zip(given.context("cannot learn the job's CPUs")?) {
            let mut machine = self.machines[self.nodes[node].machine].clone();
            machine.confine(&given.on(&machine));
            self.nodes[node].machine = self.machines.insert_full(machine).0;
        }
        Ok(())
    }

    /// Likewise for the nodes on which the job has no GPU.
    pub(super) fn keep_the_jobs_gpus(&mut self) -> Result<()> {
        let sees_unlisted = |node: &Answer, machines: &IndexSet<Machine>| {
            !machines[node.machine].gpus.is_empty() && gpus::are_unlisted(&node.gpu_variables)
        };
        if !self.nodes.iter().any(|node| sees_unlisted(node, &self.machines)) {
            return Ok(());
        }
        let types = Controller::default().setting("GresTypes").context("cannot learn the job's GPUs")?;
        for node in self.nodes.iter_mut().filter(|_| gpus::are_allocated(types.as_deref())) {
            if sees_unlisted(node, &self.machines) {
                let machine = Machine { gpus: Vec::new(), ..self.machines[node.machine].clone() };
                node.machine = self.machines.insert_full(machine).0;
            }
        }
        Ok(())
    }
}

/// What the probe's task prints on its node.
pub fn report_here(excluded_nics: Option<&[String]>) -> Result<Vec<u8>> {
    let node = process_environment(step::NODE_NAME).context("the probe must run in a job step")?;
    Report::here(excluded_nics)?.lines(&node, &hostname())
}

/// `excluded_nics` defaults to this node's plugstack.conf.
pub(super) fn read_machine(excluded_nics: Option<&[String]>) -> Result<Machine> {
    let read_default = || {
        let names = read_excluded_nics();
        names
            .inspect_err(|error| log::warn!("cannot read exclude_nics from plugstack.conf: {error:#}"))
            .unwrap_or_default()
    };
    Machine::here(&excluded_nics.map_or_else(read_default, <[_]>::to_vec))
}

pub(super) fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
