//! The outcome of an audit.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use topo_order_core::hostlist::Hosts;
use topo_order_core::placement::SlurmOrder;

use super::ring::Verdict;
use super::totals::Totals;

/// The jobs of a kind that are named. The rest are only counted.
const MOST_NAMED: usize = 100;

/// The results of an audit.
#[derive(Debug, Default)]
pub struct Findings {
    /// The order that the gains are measured from.
    pub(crate) slurm_order: SlurmOrder,
    /// Of all the jobs that were replayed.
    pub(crate) total: Totals,
    /// Partitions and users come with the most node-hours first. There is none if the listing names none.
    pub(crate) partitions: Vec<Group>,
    pub(crate) users: Vec<Group>,
    /// From the smallest jobs up.
    pub(crate) sizes: Vec<Group>,
    /// Those that would gain most come first.
    pub gainers: Vec<Gainer>,
    pub(crate) named: BTreeMap<Kind, Named>,
    /// The jobs' nodes that the topology lacks.
    pub(crate) gone: Hosts,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Group {
    pub(crate) name: String,
    pub(crate) totals: Totals,
}

/// A job that ordering would change.
#[derive(Debug)]
pub struct Gainer {
    pub(crate) id: String,
    pub(crate) user: String,
    pub(crate) partition: String,
    pub(crate) nodelist: String,
    /// The job's scores.
    pub verdict: Verdict,
    pub(crate) totals: Totals,
}

/// Jobs that call for a word. Only the tasks of arrays are replayed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    ArrayTask,
    Heterogeneous,
    OnGoneNodes,
    NeverRan,
    NoRunTime,
    Repeated,
    Unreadable,
}

#[derive(Debug, Default)]
pub(crate) struct Named {
    pub(crate) jobs: usize,
    pub(crate) node_hours: f64,
    /// The first ids: those of the arrays and heterogeneous jobs, and the numbers of unreadable lines.
    pub(crate) names: IndexSet<String>,
    pub(crate) has_more: bool,
}

impl Named {
    pub(super) fn add(&mut self, name: &str, node_hours: f64) {
        self.jobs += 1;
        self.node_hours += node_hours;
        if !self.has_more && !self.names.contains(name) {
            self.has_more = self.names.len() == MOST_NAMED;
            self.names.extend((!self.has_more).then(|| name.to_owned()));
        }
    }
}
