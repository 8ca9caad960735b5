//! Requests to slurmctld, through scontrol.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::config_file::SlurmConf;
use super::environment::process_environment;
use super::fields::{field, setting};
use crate::input::InputReader;
use crate::subprocess::Running;
use crate::topology::{Catalog, Topology};

/// A prefetched response is stale after this, as when srun has waited for its nodes.
const MAX_PREFETCH_AGE: Duration = Duration::from_secs(5);
/// Without `--all`, users cannot see a hidden partition.
const PARTITIONS_REQUEST: [&str; 3] = ["--all", "--oneliner", "partition"];

#[derive(Debug)]
pub struct Controller {
    scontrol: PathBuf,
    /// Another cluster than the local one, as for `-M`.
    pub cluster: Option<String>,
    /// For each request.
    pub timeout: Duration,
    /// False if Slurm is known to be older than 25.05, where all partitions have one topology.
    has_named_topologies: bool,
    prefetched: RefCell<BTreeMap<String, (Instant, Running)>>,
    local_config: OnceCell<Option<SlurmConf>>,
}

impl Default for Controller {
    /// The local cluster, through the scontrol on `PATH`.
    fn default() -> Self {
        Self::new("scontrol".into(), None, Duration::from_secs(10), true)
    }
}

impl Controller {
    pub fn new(
        scontrol: PathBuf,
        cluster: Option<String>,
        timeout: Duration,
        has_named_topologies: bool,
    ) -> Self {
        Self {
            scontrol,
            cluster,
            timeout,
            has_named_topologies,
            prefetched: RefCell::default(),
            local_config: OnceCell::new(),
        }
    }

    /// The output of `scontrol show`.
    pub fn show(&self, request: &[&str]) -> Result<String> {
        let prefetched = self.prefetched.borrow_mut().remove(&request.join(" "));
        let running = match prefetched.filter(|(start, _)| start.elapsed() < MAX_PREFETCH_AGE) {
            Some((_, running)) => running,
            None => self.start_request(request)?,
        };
        running.output(self.timeout)
    }

    /// A setting of slurm.conf, such as `MpiDefault`.
    pub fn setting(&self, name: &str) -> Result<Option<String>> {
        Ok(setting(&self.show(&["config"])?, name).map(str::to_owned))
    }

    /// `None` if this host has no slurm.conf, or that of another cluster.
    pub(super) fn get_local_config(&self) -> Option<&SlurmConf> {
        self.local_config
            .get_or_init(|| self.cluster.is_none().then(|| SlurmConf::read(&process_environment).ok())?)
            .as_ref()
    }

    /// Whether a request for `keyword`, as in `PrivateData`, would be denied.
    pub(super) fn is_private(&self, keyword: &str) -> bool {
        self.get_local_config().is_some_and(|config| config.is_private(keyword))
    }

    /// Whether this host's slurm.conf puts a step on as few nodes as possible.
    pub fn packs_nodes(&self) -> bool {
        self.get_local_config()
            .is_some_and(|config| config.text.has_keyword("SelectTypeParameters", "cr_pack_nodes"))
    }

    /// A line for each partition.
    pub fn show_partitions(&self) -> Result<String> {
        self.show(&PARTITIONS_REQUEST)
    }

    /// The version of scontrol, such as `24.11.5`.
    pub fn get_version(&self) -> Result<String> {
        let output = Running::start(Command::new(&self.scontrol).arg("--version"))?.output(self.timeout)?;
        Ok(output.split_whitespace().last().context("`scontrol --version` printed nothing")?.into())
    }

    /// Starts the requests for the topology without waiting for them.
    pub fn prefetch_topology(&self) {
        self.prefetch(&["topology"]);
        if self.has_named_topologies && !self.is_private("partition") {
            self.prefetch(&PARTITIONS_REQUEST);
        }
    }

    /// A failure shows when [`Controller::show`] repeats the request.
    pub(crate) fn prefetch(&self, request: &[&str]) {
        if let Ok(running) = self.start_request(request) {
            self.prefetched.borrow_mut().insert(request.join(" "), (Instant::now(), running));
        }
    }

    /// The topology called `name`, else that of `partition`, else the default.
    pub(super) fn get_topology(
        &self,
        reader: &dyn InputReader,
        partition: Option<&str>,
        name: Option<&str>,
    ) -> Result<Topology> {
        let parse = |text: &str| reader.parse_catalog(text).context("the controller's topology");
        // Before 25.05, `show topology` would take the name for a switch's, and `show topoconf` fails.
        if name.is_some()
            && let Ok(yaml) = self.show(&["topoconf"])
            && !yaml.trim().is_empty()
        {
            return parse(&yaml)?.pick(name);
        }
        let partition_topology = self.get_partition_topology(partition)?;
        let request = Vec::from_iter(["topology"].into_iter().chain(partition_topology.as_deref()));
        let text = match self.show(&request) {
            Err(error) if error.to_string().contains("No topology information available") => String::new(),
            response => response?,
        };
        // Only topology.yaml has the coordinates of a torus's nodes.
        if text.contains("TorusName=") {
            return parse(&self.show(&["topoconf"])?)?.pick(partition_topology.as_deref());
        }
        let topology = if text.trim().is_empty() { Topology::default() } else { parse(&text)?.pick(name)? };
        if topology.switches().is_empty() {
            log::warn!("the controller has no topology, so all nodes count as equally near");
        }
        Ok(topology)
    }

    /// The topology in `catalog` called `name`, else that of `partition`, else the default.
    pub(super) fn select_topology(
        &self,
        catalog: Catalog,
        partition: Option<&str>,
        name: Option<&str>,
    ) -> Result<Topology> {
        let partition = partition.filter(|_| name.is_none() && catalog.has_several());
        catalog.pick(name.or(self.get_partition_topology(partition)?.as_deref()))
    }

    /// The name of a partition's topology, unless it has the default.
    fn get_partition_topology(&self, partition: Option<&str>) -> Result<Option<String>> {
        let Some(partition) = partition.filter(|name| self.has_named_topologies && !name.is_empty()) else {
            return Ok(None);
        };
        if self.is_private("partition")
            && let Some(topology) =
                self.get_local_config().and_then(|config| config.find_partition_topology(partition))
        {
            return Ok(topology.map(str::to_owned));
        }
        let partitions = self.show_partitions()?;
        let line = partitions.lines().find(|line| field(line, "PartitionName") == Some(partition));
        let line = line.with_context(|| format!("the controller does not list partition {partition}"))?;
        Ok(field(line, "Topology").map(str::to_owned))
    }

    fn start_request(&self, request: &[&str]) -> Result<Running> {
        let mut command = Command::new(&self.scontrol);
        // The first would truncate lines silently; the others change the format or the cluster.
        for name in ["SLURM_TOPO_LEN", "SLURM_JSON", "SLURM_YAML", "SLURM_CLUSTERS"] {
            command.env_remove(name);
        }
        // srun sets this on a configless login node, and scontrol would wait a minute for that file.
        if std::env::var_os("SLURM_CONF").is_some_and(|path| path == "(null)") {
            command.env_remove("SLURM_CONF");
        }
        command.args(self.cluster.iter().map(|name| format!("--clusters={name}")));
        Running::start(command.arg("show").args(request))
    }
}
