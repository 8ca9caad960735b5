//! All that a rank is told, and the file that tells a launcher where the ranks go.

use std::io::{self, Write};
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use topo_order_core::binding::Mode;
use topo_order_core::launch::files::{File, Hardware};
use topo_order_core::launch::rankfile;
use topo_order_core::placement::Plan;

use super::launcher::Launcher;
use super::pinning::Pinning;
use crate::report::Placed;

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub launcher: Launcher,
    pub plan: Plan,
    /// `None` outside an allocation.
    pub pinning: Option<Pinning>,
    /// Set if the ranks are bound to devices too.
    pub bind: Option<Mode>,
    pub excluded_nics: Option<Vec<String>>,
    /// Whether the ranks' one node is the one that runs the script.
    pub is_local: bool,
    /// The cores of each rank, if the user chose them.
    pub threads: Option<u32>,
    /// What the ranks should see as Slurm's count.
    pub cpus_per_task: Option<u32>,
    /// The job's request for GPUs, which the script hides from the launcher.
    pub gpu_request: Vec<(String, String)>,
    /// The variables that describe the recording, if there is one.
    pub recording: Option<[(String, String); 1]>,
    /// For the report on a recorded run. The ranks need none.
    #[serde(skip)]
    pub placed: Option<Placed>,
    pub verbose: bool,
}

impl Launch {
    /// The launcher's host or rank file, which is also `MUSCLE_RANKFILE`.
    pub fn write_rankfile(&self, out: &mut dyn Write) -> io::Result<()> {
        match (self.launcher, &self.pinning) {
            (Launcher::Direct | Launcher::Srun, _) => self.write(File::Srun, out),
            (Launcher::OpenMpi, None) => self.write(File::OpenMpi, out),
            (Launcher::IntelMpi, _) | (Launcher::Mpich, None) => self.write(File::IntelMpi, out),
            (Launcher::OpenMpi, Some(pinning)) => {
                let slots = pinning.format_slots();
                let slots = pinning.nodes.iter().map(|node| &slots[node.division][..]).collect_vec();
                rankfile::write_ranks(&self.plan, &slots, out)
            }
            (Launcher::Mpich, Some(pinning)) => self.runs().try_for_each(|(node, turns)| {
                let count = turns.len();
                let cpus = turns.map(|turn| pinning.share(node, turn).binding.cpus.iter().join("+"));
                writeln!(out, "{}:{count} binding=user:{}", self.name(node), cpus.format(","))
            }),
        }
    }

    pub(super) fn write(&self, file: File, out: &mut dyn Write) -> io::Result<()> {
        file.write(&self.plan, &Hardware::default(), out)
    }

    /// Each run of consecutive ranks on one node: the node, and which of its ranks they are.
    pub(super) fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut used = vec![0; self.plan.nodes().len()];
        self.plan.node_of_rank().iter().dedup_with_count().map(move |(count, &node)| {
            let node = node as usize;
            used[node] += count;
            (node, used[node] - count..used[node])
        })
    }

    pub(super) fn name(&self, node: usize) -> &str {
        &self.plan.nodes()[node].name
    }

    pub(super) fn ranks(&self) -> usize {
        self.plan.node_of_rank().len()
    }
}
