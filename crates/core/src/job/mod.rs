//! From a job's options to its plan: what srun, the batch script, `plan` and `run` have in common.

mod baseline;
mod message;
mod node_selection;
mod options;
mod order;
mod planning;
mod settings;

pub use message::{Action, BindingRequest, DaemonOrder, Message, Packed, StepId, StepPlan};
pub use node_selection::{NodeUsage, StepShape, select_nodes};
pub use options::{Flag, Options};
pub use order::JobOrder;
pub use planning::{PatternMismatch, PatternOrigin, PlannedJob, Scope, plan_job};
pub use settings::{OrderingMode, Policy, Settings};
