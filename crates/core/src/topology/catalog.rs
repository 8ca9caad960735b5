//! The topologies of one source: a single one, or several with names.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::graph::{Form, Topology};
use crate::text::quoted;

/// What Slurm calls the one topology of a topology.conf.
const UNNAMED: &str = "default";

/// The named topologies of one source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// The default comes first. A flat topology has no switches.
    topologies: Vec<(String, Topology)>,
}

impl From<Topology> for Catalog {
    fn from(topology: Topology) -> Self {
        Self::new(vec![(UNNAMED.to_owned(), topology)])
    }
}

impl Catalog {
    /// The first of `topologies` is the default.
    pub fn new(topologies: Vec<(String, Topology)>) -> Self {
        Self { topologies }
    }

    /// Whether a partition or a name must choose among the topologies.
    pub fn has_several(&self) -> bool {
        self.topologies.len() > 1
    }

    /// Whether there is no switch in any topology.
    pub fn is_empty(&self) -> bool {
        self.topologies.iter().all(|(_, topology)| topology.switches().is_empty())
    }

    /// The topology of that name, or the default.
    pub fn pick(mut self, requested: Option<&str>) -> Result<Topology> {
        let names = || self.topologies.iter().map(|(name, _)| name);
        let Some(index) = names().position(|name| requested.is_none_or(|requested| requested == name)) else {
            bail!(
                "no topology is named {}, only {}",
                quoted(requested.unwrap_or(UNNAMED)),
                names().join(", ")
            );
        };
        let (name, topology) = self.topologies.swap_remove(index);
        ensure!(
            *topology.form() == Form::Flat || !topology.switches().is_empty(),
            "the topology {name} lists no switches, and does not have flat: true"
        );
        Ok(topology)
    }
}
