//! One recorded run, and its file format.
//!
//! A file has a line with the format version, a line of JSON, the flows, and an 8-byte checksum of
//! all that. A flow is three LEB128 numbers: the sender minus the previous sender, the receiver, and
//! the bytes. Formats 1 and 2 differ only in the JSON.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::nccl::Communicators;
use super::workload::{Scope, Workload, hash_bytes};
use crate::traffic::Traffic;

const MAGIC: &str = "topo-order recording ";

/// The traffic of one launch, or of one script's launches with the same rank count.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub(super) header: Header,
    pub(super) mpi_traffic: Traffic,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    pub workload: Workload,
    pub rank_count: usize,
    /// False if the run was killed, or is still running.
    pub is_finished: bool,
    /// For mpirun and for a step of consecutive ranks: the index of each rank's node in the job's order.
    pub layout: Vec<u32>,
    pub communicators: Option<Communicators>,
}

#[derive(Deserialize)]
struct HeaderVersion1 {
    about: MetadataVersion1,
    ranks: usize,
    finished: bool,
}

#[derive(Default, Deserialize)]
struct MetadataVersion1 {
    command: String,
    folder: String,
}

impl From<HeaderVersion1> for Header {
    fn from(HeaderVersion1 { about, ranks, finished }: HeaderVersion1) -> Self {
        let workload = Workload {
            keys: Vec::new(),
            scope: if about.command.starts_with("sbatch ") { Scope::Job } else { Scope::Launch },
            command: about.command,
            directory: about.folder,
            ..Workload::from_name("", ranks)
        };
        Self { workload, rank_count: ranks, is_finished: finished, layout: Vec::new(), communicators: None }
    }
}

impl Run {
    pub(super) fn from_version_1_counts(Counts { traffic, is_finished, .. }: Counts) -> Self {
        let header =
            HeaderVersion1 { about: Default::default(), ranks: traffic.ranks(), finished: is_finished };
        Self { header: header.into(), mpi_traffic: traffic }
    }

    /// The bytes that MPI and NCCL sent between the ranks.
    pub fn get_traffic(&self) -> Result<Traffic> {
        let nccl_traffic = self.get_communicators().map(Communicators::get_task_traffic).transpose()?;
        sum_traffic(self.header.rank_count, nccl_traffic.iter().chain([&self.mpi_traffic]))
    }

    /// `None` if the run did not use NCCL.
    pub fn get_communicators(&self) -> Option<&Communicators> {
        self.header.communicators.as_ref()
    }

    /// Adds the traffic of an `earlier` launch with the same rank count.
    pub(super) fn add(mut self, earlier: &Self) -> Result<Self> {
        self.mpi_traffic = sum_traffic(self.header.rank_count, [&earlier.mpi_traffic, &self.mpi_traffic])?;
        if let Some(earlier) = earlier.get_communicators() {
            let own = self.header.communicators.take();
            self.header.communicators = Some(own.map_or_else(|| earlier.clone(), |own| own.add(earlier)));
        }
        Ok(self)
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = format!("{MAGIC}2\n{}\n", serde_json::to_string(&self.header)?).into_bytes();
        let mut previous = 0;
        for &(from, to, amount) in self.mpi_traffic.flows() {
            for number in [u64::from(from - previous), to.into(), amount] {
                push_leb128(&mut bytes, number);
            }
            previous = from;
        }
        bytes.extend(hash_bytes(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let (content, checksum) = bytes.split_last_chunk().context("the file is truncated")?;
        let mut parts = content.splitn(3, |&byte| byte == b'\n');
        let [magic, header, flows] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let version = magic.strip_prefix(MAGIC.as_bytes()).context("the file is not a recording")?;
        ensure!(hash_bytes(content) == u64::from_le_bytes(*checksum), "the checksum does not match");
        let header: Header = match version {
            b"1" => serde_json::from_slice::<HeaderVersion1>(header)?.into(),
            b"2" => serde_json::from_slice(header)?,
            _ => bail!("format version {} is not 1 or 2", version.escape_ascii()),
        };
        header.communicators.iter().try_for_each(|all| all.validate(header.rank_count))?;
        ensure!(
            [0, header.rank_count].contains(&header.layout.len()),
            "the layout has {} ranks, expected {}",
            header.layout.len(),
            header.rank_count
        );

        let mut numbers = flows.split_inclusive(|byte| byte & 0x80 == 0).map(parse_leb128);
        let (mut flows, mut from) = (Vec::new(), 0u32);
        while let (Some(delta), Some(to), Some(amount)) = (numbers.next(), numbers.next(), numbers.next()) {
            from = from.wrapping_add(delta as u32);
            flows.push((from, to as u32, amount));
        }
        Ok(Self { mpi_traffic: Traffic::new(header.rank_count, flows)?, header })
    }
}

pub(super) fn sum_traffic<'a>(
    rank_count: usize,
    parts: impl IntoIterator<Item = &'a Traffic>,
) -> Result<Traffic> {
    Traffic::new(rank_count, parts.into_iter().flat_map(Traffic::flows).copied().collect())
}

fn push_leb128(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn parse_leb128(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f))
}
