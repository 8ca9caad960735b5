//! The kinds of pattern, and what the planner needs to know of each.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::flows::{Flows, Links};
use super::framework::Framework;
use super::groups::Groups;
use super::shape::{Shape, check_ranks};
use super::workers::WorkerResources;
use crate::input::{CoreFormats, InputReader};
use crate::placement::request::Request;
use crate::text::quoted;
use crate::traffic::Traffic;

/// It displays in a form that loads again.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub enum Pattern {
    #[default]
    Ring,
    Grid(Shape),
    Torus(Shape),
    Groups(Groups),
    Traffic(PathBuf, Arc<Traffic>),
    /// `auto` or `auto:NAME`, before anything is learned. It plans as a ring.
    Auto(Option<String>),
    /// What `auto` has learned, and the text that it displays as.
    Learned(String, Arc<Traffic>),
    /// As `Learned`, for traffic that holds only while each node's ranks stay together, as NCCL's does.
    LearnedNodes(String, Arc<Traffic>),
}

impl Pattern {
    /// An example of each kind, for help texts.
    pub const EXAMPLES: &str = "ring, auto, grid:16x16, torus:8x8x8, megatron:tp=8,pp=4, \
                                torchtitan:tp=8,pp=4, groups:tp=8,dp=* or traffic:PATH";

    /// As [`Pattern::load_with`], for traffic in Matrix Market format only.
    pub fn load(spec: &str) -> Result<Self> {
        Self::load_with(spec, &CoreFormats)
    }

    /// Parses a pattern and reads any file that it names, so that mistakes show before a job starts.
    pub fn load_with(spec: &str, reader: &dyn InputReader) -> Result<Self> {
        let (kind, rest) = spec.split_once(':').unwrap_or((spec, ""));
        let groups = |framework| Groups::parse(rest, framework).map(Self::Groups);
        let pattern = match (kind.trim().to_lowercase().as_str(), rest.trim()) {
            ("ring", "") => Ok(Self::Ring),
            ("auto", _) if kind == spec => Ok(Self::Auto(None)),
            ("auto", name) => check_name(name).map(|()| Self::Auto(Some(name.into()))),
            ("grid", _) => Shape::parse(rest).map(Self::Grid),
            ("torus", _) => Shape::parse(rest).map(Self::Torus),
            ("groups", _) => groups(None),
            ("megatron", _) => groups(Some(Framework::Megatron)),
            ("torchtitan", _) => groups(Some(Framework::Torchtitan)),
            ("traffic", path) => {
                // Standard input belongs to the job's program.
                ensure!(!matches!(path, "" | "-"), "traffic needs the path of a file, as in traffic:run.mtx");
                return Ok(Self::Traffic(path.into(), reader.read_traffic(Path::new(path))?.into()));
            }
            _ => bail!("unknown pattern {}; use {}", quoted(spec), Self::EXAMPLES),
        };
        pattern.with_context(|| format!("the pattern {}", quoted(spec)))
    }

    /// Whether only the order of the nodes matters, so that the request's distribution is kept.
    pub fn is_ring(&self) -> bool {
        matches!(self, Self::Ring | Self::Auto(_))
    }

    /// Whether each node's ranks must stay consecutive.
    pub(crate) fn moves_whole_nodes(&self) -> bool {
        matches!(self, Self::Groups(_) | Self::LearnedNodes(..))
    }

    /// The training processes that each rank starts, if the pattern tells. `flows` are its own.
    pub(in crate::placement) fn workers_per_rank(&self, flows: &Flows) -> Option<u32> {
        match (self, flows) {
            (Self::Groups(_), Flows::Lattice(lattice)) => Some(lattice.workers_per_rank as u32),
            _ => None,
        }
    }

    /// What the user should know about how it was read for `request`.
    pub(in crate::placement) fn note(&self, request: &Request) -> Option<String> {
        if let Self::Groups(groups) = self { groups.note(request) } else { None }
    }

    /// What the ranks of `request` send each other. It fails if the pattern is for another number of them.
    pub fn flows(&self, request: &Request) -> Result<Flows<'_>> {
        self.flows_for(WorkerResources::of(request))
    }

    /// What `ranks`, which are one node's, send each other. They are numbered anew in their order.
    pub fn among(&self, job_ranks: usize, ranks: &[u32]) -> Result<Traffic> {
        let flows = self.flows_for(WorkerResources {
            ranks: job_ranks,
            most_tasks: ranks.len(),
            gpus_per_node: None,
        })?;
        let elsewhere = ranks.len() as u32;
        let mut numbers = vec![elsewhere; job_ranks];
        for (&rank, number) in ranks.iter().zip(0..) {
            *numbers.get_mut(rank as usize).with_context(|| format!("the job has no rank {rank}"))? = number;
        }
        let mut within = Vec::new();
        flows.between(&numbers, |flow| within.extend((flow.0.max(flow.1) < elsewhere).then_some(flow)));
        Traffic::new(ranks.len(), within)
    }

    fn flows_for(&self, seats: WorkerResources) -> Result<Flows<'_>> {
        let ranks = seats.ranks;
        let flows = match self {
            Self::Ring | Self::Auto(_) => Shape::line().lattice(ranks, Links::Ring).map(Flows::Lattice),
            Self::Grid(shape) => shape.lattice(ranks, Links::Chain).map(Flows::Lattice),
            Self::Torus(shape) => shape.lattice(ranks, Links::Ring).map(Flows::Lattice),
            Self::Groups(groups) => groups.lattice(seats).map(Flows::Lattice),
            Self::Traffic(_, traffic) | Self::Learned(_, traffic) | Self::LearnedNodes(_, traffic) => {
                check_ranks(traffic.ranks(), ranks).map(|()| Flows::Matrix(traffic))
            }
        };
        flows.with_context(|| format!("the pattern {self} does not fit"))
    }
}

/// The name is typed in commands, and may become part of a file's.
fn check_name(name: &str) -> Result<()> {
    const LONGEST: usize = 64;
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter));
    ensure!(
        is_plain && (1..=LONGEST).contains(&name.len()) && !name.starts_with(['.', '-']),
        "a name has 1 to {LONGEST} letters, digits, \"_\", \"-\" and \".\", and starts with neither of the last two"
    );
    Ok(())
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ring => write!(out, "ring"),
            Self::Grid(shape) => write!(out, "grid:{shape}"),
            Self::Torus(shape) => write!(out, "torus:{shape}"),
            Self::Groups(groups) => write!(out, "{groups}"),
            Self::Traffic(path, _) => write!(out, "traffic:{}", path.display()),
            Self::Auto(None) => write!(out, "auto"),
            Self::Auto(Some(name)) => write!(out, "auto:{name}"),
            Self::Learned(text, _) | Self::LearnedNodes(text, _) => write!(out, "{text}"),
        }
    }
}
