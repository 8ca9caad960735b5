//! How Slurm is configured to see and confine the processors of some nodes.

use anyhow::{Context, Result};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Controller;
use super::config_file::{ConfigText, find_value};
use super::fields::{field, value};
use crate::hostlist::Hosts;

/// The parameters that describe a node's processors in slurm.conf.
const SHAPE_KEYS: [&str; 7] =
    ["ThreadsPerCore", "CoresPerSocket", "SocketsPerBoard", "Boards", "Sockets", "CPUs", "Procs"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    socket_count: u32,
    cores_per_socket: u32,
    pub threads_per_core: u32,
    /// The CPUs of a job that has the whole node. A CPU is a thread, a core or a socket.
    pub cpu_count: u32,
}

impl Shape {
    /// Takes the value of each of [`SHAPE_KEYS`], and infers the missing ones as Slurm does.
    fn from_parameters(values: [Option<u32>; SHAPE_KEYS.len()]) -> Self {
        let [threads, cores, sockets_per_board, boards, sockets, cpus, procs] = values;
        let [threads_per_core, cores_per_socket, board_count] =
            [threads, cores, boards].map(|count| count.unwrap_or(1).max(1));
        let (cpus, threads_per_socket) = (cpus.or(procs), threads_per_core.saturating_mul(cores_per_socket));
        let socket_count = sockets_per_board
            .map(|count| count.saturating_mul(board_count))
            .or(sockets)
            .or(cpus.filter(|count| count % threads_per_socket == 0).map(|count| count / threads_per_socket))
            .unwrap_or(board_count)
            .max(1);
        let valid_counts =
            [threads_per_socket, cores_per_socket, 1].map(|count| count.saturating_mul(socket_count));
        let cpu_count = cpus.filter(|count| valid_counts.contains(count)).unwrap_or(valid_counts[0]);
        Self { socket_count, cores_per_socket, threads_per_core, cpu_count }
    }

    pub fn get_core_count(self) -> u32 {
        self.socket_count.saturating_mul(self.cores_per_socket)
    }
}

pub type Shapes<'a> = FxHashMap<&'a str, Shape>;

pub struct NodeConfig<'a> {
    /// Whether a cpuset cgroup confines each job to its cores.
    pub is_confined: bool,
    /// One entry for each requested node.
    pub shapes: Shapes<'a>,
}

impl<'a> NodeConfig<'a> {
    /// Asks the controller only for what this host's files lack. A login node needs no cgroup.conf.
    pub fn load(hosts: &'a Hosts, controller: &Controller) -> Result<Self> {
        let local_confinement = controller.get_local_config().and_then(|conf| {
            if !has_cgroup_plugin(&conf.text) {
                return Some(false);
            }
            Some(conf.read_sibling("cgroup.conf").ok()?.is_enabled("ConstrainCores"))
        });
        if local_confinement.is_none() {
            controller.prefetch(&["config"]);
        }
        Ok(Self {
            shapes: load_shapes(hosts, controller)?,
            is_confined: local_confinement.map_or_else(|| query_confinement(controller), Ok)?,
        })
    }
}

/// Asks the controller unless slurm.conf lists all of `hosts`, which it does not for dynamic nodes.
pub(super) fn load_shapes<'a>(hosts: &'a Hosts, controller: &Controller) -> Result<Shapes<'a>> {
    controller
        .get_local_config()
        .and_then(|conf| find_shapes(&conf.text, hosts))
        .map_or_else(|| query_shapes(controller, hosts), Ok)
}

fn has_cgroup_plugin(config: &ConfigText) -> bool {
    config.get_value("TaskPlugin").is_some_and(|list| list.contains("cgroup"))
}

fn query_confinement(controller: &Controller) -> Result<bool> {
    let config = ConfigText::parse(&controller.show(&["config"])?);
    Ok(has_cgroup_plugin(&config) && config.is_enabled("ConstrainCores"))
}

/// `None` unless `slurm_conf` lists all of `hosts`.
pub(crate) fn find_shapes<'a>(slurm_conf: &ConfigText, hosts: &'a Hosts) -> Option<Shapes<'a>> {
    let parse_shape =
        |values: [Option<&str>; _]| Shape::from_parameters(values.map(|value| value?.parse().ok()));
    Some(
        find_parameters(slurm_conf, hosts, SHAPE_KEYS)?
            .into_iter()
            .map(|(host, values)| (host, parse_shape(values)))
            .collect(),
    )
}

impl Controller {
    /// Whether this host's slurm.conf gives `hosts` the same processors, memory and generic resources.
    pub fn are_nodes_alike(&self, hosts: &Hosts) -> bool {
        let compare = |text| {
            let resources = find_parameters(text, hosts, ["RealMemory", "Gres"])?;
            Some(resources.values().all_equal() && find_shapes(text, hosts)?.values().all_equal())
        };
        self.get_local_config().and_then(|config| compare(&config.text)).unwrap_or(false)
    }
}

/// The values of `keys` for each of `hosts`. `None` unless `slurm_conf` lists them all.
fn find_parameters<'a, 'text, const COUNT: usize>(
    slurm_conf: &'text ConfigText,
    hosts: &'a Hosts,
    keys: [&str; COUNT],
) -> Option<FxHashMap<&'a str, [Option<&'text str>; COUNT]>> {
    let mut parameters: FxHashMap<&str, _> = hosts.iter().map(|host| (host, None)).collect();
    let mut defaults = [None; COUNT];
    for line in slurm_conf.lines() {
        let Some(names) = find_value(line, "NodeName") else { continue };
        let find_values = || std::array::from_fn(|index| find_value(line, keys[index]).or(defaults[index]));
        if names.eq_ignore_ascii_case("DEFAULT") {
            defaults = find_values();
            continue;
        }
        let mut line_values = None;
        for name in names.parse::<Hosts>().ok()?.iter() {
            if let Some(values) = parameters.get_mut(name) {
                *values = Some(*line_values.get_or_insert_with(find_values));
            }
        }
    }
    parameters.into_iter().map(|(host, values)| Some((host, values?))).collect()
}

fn query_shapes<'a>(controller: &Controller, hosts: &'a Hosts) -> Result<Shapes<'a>> {
    let response = controller.show(&["--all", "--oneliner", "node", &hosts.to_string()])?;
    let lines: FxHashMap<_, _> =
        response.lines().filter_map(|line| Some((field(line, "NodeName")?, line))).collect();
    let parse_shape = |host| {
        let line = lines.get(host).with_context(|| format!("scontrol does not list the node {host}"))?;
        let [threads, cores, sockets, cpus] =
            ["ThreadsPerCore", "CoresPerSocket", "Sockets", "CPUTot"].map(|key| value(line, key));
        Ok((host, Shape::from_parameters([threads, cores, None, None, sockets, cpus, None])))
    };
    hosts.iter().map(parse_shape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_parameters_are_inferred_as_slurm_does() {
        let hosts = "a".parse().unwrap();
        for (parameters, expected) in [
            ("", (1, 1, 1)),
            ("CPUs=8", (8, 8, 1)),
            ("Procs=8 ThreadsPerCore=2", (8, 4, 2)),
            ("CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", (8, 8, 2)),
            ("CPUs=7 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", (16, 8, 2)),
            ("Boards=2 SocketsPerBoard=2 CoresPerSocket=3", (12, 12, 1)),
            ("Boards=2 Sockets=4 CoresPerSocket=3", (12, 12, 1)),
        ] {
            let shape =
                find_shapes(&ConfigText::parse(&format!("NodeName=a {parameters}")), &hosts).unwrap()["a"];
            assert_eq!(
                (shape.cpu_count, shape.get_core_count(), shape.threads_per_core),
                expected,
                "{parameters}"
            );
        }
        assert!(find_shapes(&ConfigText::parse("NodeName=b"), &hosts).is_none());
    }
}
