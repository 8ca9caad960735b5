//! Where a topology comes from.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;

use super::Controller;
use crate::input::InputReader;
use crate::topology::{Catalog, Topology};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Source {
    #[default]
    Controller,
    /// No switches: all nodes are equally near.
    Flat,
    File(PathBuf),
}

impl Source {
    /// `name` picks one of several topologies. Without it, that of `partition` or the default holds.
    pub fn load(
        &self,
        controller: &Controller,
        reader: &dyn InputReader,
        partition: Option<&str>,
        name: Option<&str>,
    ) -> Result<Topology> {
        match self {
            Self::Controller => controller.get_topology(reader, partition, name),
            Self::Flat => Ok(Topology::default()),
            Self::File(path) => {
                let topology = controller.resolve(reader.read_catalog(path)?, partition, name)?;
                if topology.lacks_names() {
                    log::warn!(
                        "{} has instance ids, and no Slurm node has one as its InstanceId",
                        path.display()
                    );
                }
                Ok(topology)
            }
        }
    }
}

impl Controller {
    /// Picks one of a file's topologies, and gives a cloud's instances the names of their nodes.
    pub fn resolve(&self, catalog: Catalog, partition: Option<&str>, name: Option<&str>) -> Result<Topology> {
        let mut topology = self.select_topology(catalog, partition, name)?;
        if topology.has_instances() {
            match self.instances() {
                Ok(nodes) => topology.name_instances(&nodes),
                Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::NotFound) => {}
                Err(error) => {
                    topology.add_note(format!("cannot read the nodes' InstanceId from Slurm: {error:#}"))
                }
            }
        }
        Ok(topology)
    }
}

impl FromStr for Source {
    type Err = Infallible;

    fn from_str(source: &str) -> Result<Self, Infallible> {
        Ok(match source {
            "controller" => Self::Controller,
            "flat" => Self::Flat,
            path => Self::File(path.into()),
        })
    }
}
