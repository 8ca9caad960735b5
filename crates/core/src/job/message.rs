//! The one message that srun sends to a step's nodes, in the step's environment.

use std::fmt;
use std::marker::PhantomData;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::order::JobOrder;
use crate::binding::{LocalTraffic, Mode};
use crate::hostlist::Hosts;
use crate::launch::JobCores;
use crate::packing::{PART_BYTES, compress, decompress, part_names};
use crate::placement::{Plan, Pmi};
use crate::slurm::Environment;

/// Under `--export=NONE`, only variables named `SLURM*` travel.
const VARIABLE: &str = "SLURM_TOPO_ORDER_MESSAGE";
const FORMAT_VERSION: u8 = 1;
const MAX_PART_COUNT: usize = 1000;

/// It displays as squeue shows it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct StepId {
    pub job: u32,
    pub step: u32,
}

impl StepId {
    pub const BATCH: u32 = 0xffff_fffb;
    pub const INTERACTIVE: u32 = 0xffff_fffa;

    /// A batch script, or salloc's shell under `use_interactive_step`: one task that represents the job.
    pub fn is_script(self) -> bool {
        [Self::BATCH, Self::INTERACTIVE].contains(&self.step)
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.step {
            Self::BATCH => write!(out, "{}.batch", self.job),
            Self::INTERACTIVE => write!(out, "{}.interactive", self.job),
            step => write!(out, "{}.{step}", self.job),
        }
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// `None` if it was sent before the step had an id.
    pub step: Option<StepId>,
    /// Whether the user asked for ordering, and so sees the nodes' warnings.
    pub is_explicit: bool,
    pub binding: Option<BindingRequest>,
    /// The recorder's configuration, for a step that is recorded.
    pub recording: Option<String>,
    /// Under `--export=NONE`, only srun sees the options of pyxis.
    pub uses_pyxis: bool,
    /// The pattern and the scores, for slurmd's log.
    pub summary: Option<String>,
    pub action: Action,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// The ranks stay in Slurm's order.
    #[default]
    Keep,
    /// The user's options are wrong, and the program must not start.
    Refuse,
    /// The tasks are an MPI launcher's daemons.
    NumberDaemons(Packed<DaemonOrder>),
    Order {
        plan: Packed<StepPlan>,
        /// Replaces the map of ranks that srun computes for this PMI.
        process_map: Option<(Pmi, String)>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BindingRequest {
    pub mode: Mode,
    /// Whether the user gave `--cpu-bind`; `None` if srun's options cannot be read.
    pub has_cpu_bind: Option<bool>,
    pub has_gpu_bind: bool,
    /// Whether the user gave `--topo-bind` or `--topo-report`, and so sees why a task is not bound.
    pub is_explicit: bool,
    pub has_report: bool,
    /// Set if `-c` limits the step's cores and no other step holds the job's: the job's GPUs on each node.
    /// Tasks that have this many between them may move to the job's other cores.
    pub job_gpu_count: Option<u32>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct StepPlan {
    pub plan: Plan,
    pub job_order: JobOrder,
    /// Only for a step that is bound.
    pub local_traffic: LocalTraffic,
    /// Only for a step inside an ordered job.
    pub job_cores: Option<JobCores>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct DaemonOrder {
    /// The launcher's own list of the step's nodes, if it gave one.
    pub hosts: Option<Hosts>,
    pub job_order: Option<JobOrder>,
}

/// A part of the message that slurmstepd, which is root, passes to the tasks without decoding it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Packed<T>(Vec<u8>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Packed<T> {
    pub fn new(value: &T) -> Result<Self> {
        Ok(Self(compress(value)?, PhantomData))
    }

    pub fn unpack(&self) -> Result<T> {
        decompress(&self.0)
    }
}

impl Message {
    /// The names of the variables in `environment` that hold a message.
    pub fn list_variables(environment: Environment) -> Vec<String> {
        part_names(VARIABLE).take_while(|name| environment(name).is_some()).collect()
    }

    pub fn encode_variables(&self) -> Result<Vec<(String, String)>> {
        let text = BASE64_STANDARD.encode(postcard::to_vec(&(FORMAT_VERSION, self))?);
        let max_bytes = MAX_PART_COUNT * PART_BYTES;
        ensure!(
            text.len() <= max_bytes,
            "the plan has {} bytes, more than the limit of {max_bytes}",
            text.len()
        );
        let parts = text.as_bytes().chunks(PART_BYTES).map(|part| String::from_utf8_lossy(part).into());
        Ok(part_names(VARIABLE).zip(parts).collect())
    }

    /// Returns the default unless `environment` has a message for `step`.
    pub fn decode_variables(environment: Environment, step: StepId) -> Result<Self> {
        let text: String =
            part_names(VARIABLE).take(MAX_PART_COUNT).map_while(|name| environment(&name)).collect();
        let bytes = BASE64_STANDARD.decode(text).context(VARIABLE)?;
        let Some((&version, bytes)) = bytes.split_first() else { return Ok(Self::default()) };
        ensure!(
            version == FORMAT_VERSION,
            "{VARIABLE} has format version {version}, expected {FORMAT_VERSION}"
        );
        let message: Self = postcard::from_bytes(bytes).context(VARIABLE)?;
        Ok(if message.step.is_none_or(|id| id == step) { message } else { Self::default() })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const STEP: StepId = StepId { job: 7, step: 1 };

    fn decode(variables: &BTreeMap<String, String>, step: StepId) -> Result<Message> {
        Message::decode_variables(&|name| variables.get(name).cloned(), step)
    }

    fn make_large_message() -> (Message, DaemonOrder) {
        let mut random = fastrand::Rng::with_seed(1);
        let hosts = (0..40_000).map(|_| format!("n{}", random.u64(..))).collect();
        let order = DaemonOrder { hosts: Some(hosts), job_order: None };
        let action = Action::NumberDaemons(Packed::new(&order).unwrap());
        (Message { step: Some(STEP), action, ..Message::default() }, order)
    }

    #[test]
    fn a_message_larger_than_a_variable_arrives_whole_and_only_at_its_step() {
        let (message, order) = make_large_message();
        let variables = BTreeMap::from_iter(message.encode_variables().unwrap());
        assert!(variables.len() > 2);
        assert!(
            variables
                .iter()
                .all(|(name, value)| name.starts_with("SLURM") && name.len() + value.len() < 128 << 10)
        );
        assert_eq!(decode(&variables, StepId { step: 10, ..STEP }).unwrap(), Message::default());
        let Action::NumberDaemons(received) = decode(&variables, STEP).unwrap().action else { panic!() };
        assert_eq!(received.unpack().unwrap(), order);
    }

    #[test]
    fn a_truncated_message_or_another_version_is_an_error() {
        let mut variables = BTreeMap::from_iter(make_large_message().0.encode_variables().unwrap());
        variables.pop_last();
        assert!(decode(&variables, STEP).is_err());
        let future = BTreeMap::from([(format!("{VARIABLE}_0"), BASE64_STANDARD.encode([2, 0]))]);
        assert!(decode(&future, STEP).unwrap_err().to_string().contains("format version 2"));
    }
}
