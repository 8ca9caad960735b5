//! The programs that can start the ranks.

use std::ffi::OsStr;

use clap::builder::{EnumValueParser, PossibleValue, TypedValueParser};
use clap::error::{ContextKind, ContextValue};
use clap::{Arg, Command, ValueEnum};
use serde::{Deserialize, Serialize};
use topo_order_core::placement::LauncherConstraint;
use topo_order_core::slurm::{Controller, pmi, process_environment, step};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ValueEnum)]
#[value(rename_all = "lower")]
pub enum Launcher {
    /// One process, pinned as by taskset
    #[default]
    Direct,
    /// Slurm's srun
    Srun,
    /// Open MPI's mpirun, version 4 or later
    OpenMpi,
    /// Intel MPI's mpiexec
    IntelMpi,
    /// MPICH's mpiexec
    Mpich,
}

/// Suggests the MPI for the name of its command, which clap's comparison of spellings cannot.
#[derive(Clone)]
pub struct LauncherParser;

impl TypedValueParser for LauncherParser {
    type Value = Launcher;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Launcher, clap::Error> {
        EnumValueParser::<Launcher>::new().parse_ref(command, arg, value).map_err(|mut error| {
            let suggestion = match value.to_str() {
                Some("mpirun" | "mpirun.openmpi" | "orterun" | "prterun" | "ompi") => "openmpi",
                Some("mpiexec" | "mpiexec.mpich" | "mpiexec.hydra" | "hydra") => "mpich",
                _ => return error,
            };
            error.insert(ContextKind::SuggestedValue, ContextValue::String(suggestion.into()));
            error
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Launcher::value_variants().iter().filter_map(Launcher::to_possible_value)))
    }
}

impl Launcher {
    pub(super) fn reader(self) -> LauncherConstraint {
        match self {
            Self::Direct | Self::OpenMpi => LauncherConstraint::Rankfile,
            Self::IntelMpi | Self::Mpich => LauncherConstraint::Machinefile,
            Self::Srun => LauncherConstraint::Hostfile(pmi::in_use(&process_environment, || {
                Controller::default().setting("MpiDefault").unwrap_or_else(|_| Some("pmi2".into()))
            })),
        }
    }

    /// Where it tells a process its rank.
    pub(super) fn rank_variable(self) -> Option<&'static str> {
        match self {
            Self::Direct => None,
            Self::Srun => Some(step::RANK),
            Self::OpenMpi => Some("OMPI_COMM_WORLD_RANK"),
            Self::IntelMpi | Self::Mpich => Some("PMI_RANK"),
        }
    }

    /// Whether its own environment replaces the one that Slurm gives each node.
    pub(super) fn copies_environment(self) -> bool {
        matches!(self, Self::IntelMpi | Self::Mpich)
    }
}
