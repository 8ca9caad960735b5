//! The variables that tell a program and its libraries about its binding.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::nic_variables::list_nic_variables;
use super::task::Binding;
use crate::machine::{Gpu, HIERARCHY_VARIABLE, Tiles, Vendor};
use crate::slurm::Environment;
use crate::text::quoted;

/// The variable that lists a task's GPUs.
pub(crate) const GPUS: &str = "TOPO_ORDER_GPUS";
const NICS: &str = "TOPO_ORDER_NICS";
pub(crate) const BIND_LIST: &str = "MUSCLE_BIND_LIST";
pub(crate) const BIND_MASK: &str = "MUSCLE_BIND_MASK";
/// The variable that has a task's thread count.
pub const THREADS: &str = "MUSCLE_THREADS";

/// These choose again among the GPUs that ROCr shows, and Slurm sets some of them.
const AFTER_ROCR: [&str; 3] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
/// Where one of these is set, it is Slurm that has set the vendors' lists of GPUs.
const FROM_SLURM: [&str; 3] = ["SLURM_GPUS_ON_NODE", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"];

/// Which devices a bound task can see.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// A task runs beside its devices, and sees the others too.
    #[default]
    Near,
    /// It sees only its own.
    Own,
}

pub(super) type VariableList = Vec<(&'static str, String)>;

impl Binding {
    /// All that a bound task is told. What the user has set in `environment` is left out.
    ///
    /// It omits `OMP_PLACES` and `OMP_PROC_BIND`: with those, every child process inherits a single core.
    pub fn variables(&self, mode: Mode, environment: Environment) -> VariableList {
        let mut all = self.cpu_variables(environment);
        all.extend(self.device_variables(mode, environment));
        all
    }

    /// The task's GPUs and NICs.
    pub(crate) fn device_variables(&self, mode: Mode, environment: Environment) -> VariableList {
        let mut all = vec![(GPUS, self.gpu_numbers().iter().join(",")), (NICS, self.nic_names().join(","))];
        if self.gpus.iter().any(|gpu| gpu.vendor == Vendor::Nvidia) {
            all.extend(unless_set(vec![("CUDA_DEVICE_ORDER", "PCI_BUS_ID".into())], environment));
        }
        if mode == Mode::Own {
            all.extend(list_nic_variables(self, environment));
            let gpu_lists = self.gpu_lists(environment);
            // The mask means other tiles under another hierarchy, and the default depends on the driver.
            if let Some(Gpu { vendor: Vendor::Intel, tiles, .. }) =
                self.gpus.first().filter(|_| !gpu_lists.is_empty())
            {
                let hierarchy = if *tiles == Tiles::Flat { "FLAT" } else { "COMPOSITE" };
                all.extend(unless_set(vec![(HIERARCHY_VARIABLE, hierarchy.into())], environment));
            }
            all.extend(gpu_lists);
        }
        all
    }

    /// The task's CPUs and its count of threads.
    pub(crate) fn cpu_variables(&self, environment: Environment) -> VariableList {
        let chosen =
            environment("OMP_NUM_THREADS").and_then(|list| list.split(',').next()?.trim().parse().ok());
        let threads = chosen.unwrap_or(self.threads).to_string();
        let counts = vec![("OMP_NUM_THREADS", threads.clone()), (THREADS, threads)];
        let cpus = [(BIND_LIST, self.cpus.list()), (BIND_MASK, self.cpus.mask())];
        cpus.into_iter().chain(unless_set(counts, environment)).collect()
    }

    /// The vendor's lists of visible GPUs, narrowed. Unlike the others, these replace what Slurm has set.
    pub(crate) fn gpu_lists(&self, environment: Environment) -> VariableList {
        let Some(vendor) = self.gpus.first().map(|gpu| gpu.vendor) else { return Vec::new() };
        let mut lists =
            vec![(vendor.visibility_variable(), self.gpus.iter().map(Gpu::format_selector).join(","))];
        if vendor == Vendor::Amd {
            let present = AFTER_ROCR.into_iter().filter(|name| environment(name).is_some());
            lists.extend(present.map(|name| (name, (0..self.gpus.len()).join(","))));
        }
        let is_set = |name| environment(name).is_some();
        let is_the_users = lists.iter().any(|&(name, _)| is_set(name)) && !FROM_SLURM.into_iter().any(is_set);
        if is_the_users { Vec::new() } else { lists }
    }
}

fn unless_set(
    defaults: VariableList,
    environment: Environment,
) -> impl Iterator<Item = (&'static str, String)> {
    defaults.into_iter().filter(|(name, _)| environment(name).is_none())
}

impl FromStr for Mode {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_lowercase().as_str() {
            "" | "near" => Ok(Self::Near),
            "own" => Ok(Self::Own),
            _ => bail!("unknown binding {}; use near or own", quoted(name)),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if *self == Self::Near { "near" } else { "own" })
    }
}
