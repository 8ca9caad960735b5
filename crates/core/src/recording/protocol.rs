//! The interface between the recorder and the code that reads its counts. The recorder's crate
//! compiles this file too, so it uses only the standard library.
//!
//! A run has a directory in the store. The ranks of one host and one world size share a file
//! there, `counts2.WORLD_SIZE.HOST`, which is an unordered sequence of [`Record`]s.

#![allow(dead_code, reason = "the recorder uses the writer's half, and this crate the reader's")]

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

/// Holds an encoded [`RecorderConfig`].
pub const RECORDING_VARIABLE: &str = "TOPO_ORDER_RECORDING";
/// The file in a run's directory that has [`RecorderConfig::metadata`].
pub const METADATA_FILE: &str = "about";
/// Precedes the format version in the name of a counts file.
pub const COUNTS_FILE_PREFIX: &str = "counts";
/// Version 1 has the same records, but never marks one as modelled.
pub const FORMAT_VERSION: u32 = 2;

/// Everything that the recorder needs to know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecorderConfig {
    /// `STORE/runs-UID/active/RUN`. The first rank that writes creates it and its ancestors.
    pub directory: PathBuf,
    /// The path of `topo-order`, if mpirun is to call `run --as-merger` when it exits.
    pub merger: Option<PathBuf>,
    /// Opaque. Rank 0 copies it to [`METADATA_FILE`], for a merge after the launcher has died.
    pub metadata: Vec<u8>,
    /// Whether a missing `STORE` is created with mode 1777, for other users too, instead of 0700.
    pub is_store_shared: bool,
}

impl RecorderConfig {
    /// Returns `DIRECTORY:MERGER:METADATA:SHARED`, each percent-encoded: one ASCII word that no shell or
    /// launcher splits or expands.
    pub fn encode(&self) -> String {
        let merger = self.merger.as_deref().map_or(&[][..], |path| path.as_os_str().as_bytes());
        let shared = if self.is_store_shared { &b"shared"[..] } else { b"" };
        [self.directory.as_os_str().as_bytes(), merger, &self.metadata, shared].map(percent_encode).join(":")
    }

    pub fn decode(text: &str) -> Option<Self> {
        let fields: Vec<_> = text.split(':').map(percent_decode).collect::<Option<_>>()?;
        let [directory, merger, metadata, shared] = fields.try_into().ok()?;
        let to_path = |bytes: Vec<u8>| (!bytes.is_empty()).then(|| OsString::from_vec(bytes).into());
        Some(Self {
            directory: to_path(directory)?,
            merger: to_path(merger),
            metadata,
            is_store_shared: !shared.is_empty(),
        })
    }

    pub fn from_process_environment() -> Option<Self> {
        Self::decode(&std::env::var(RECORDING_VARIABLE).ok()?)
    }
}

fn percent_encode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            text.push(byte.into());
        } else {
            text += &format!("%{byte:02x}");
        }
    }
    text
}

fn percent_decode(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, literal) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(literal.as_bytes());
    }
    Some(bytes)
}

/// One entry of a counts file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Record {
    /// Each rank writes one, with the number of its `Flow` records.
    Status { rank: u32, is_finished: bool, flow_count: u64 },
    /// `is_modelled` marks bytes that were derived from a collective's algorithm.
    Flow { from: u32, to: u32, bytes: u64, is_modelled: bool },
    /// The program finalized MPI without passing through the recorder, so its counts are incomplete.
    Bypassed { rank: u32 },
}

/// Values of a record's second field that are no rank.
const RUNNING: u32 = u32::MAX;
const FINISHED: u32 = u32::MAX - 1;
const BYPASSED: u32 = u32::MAX - 2;
/// A flag in a record's first field.
const MODELLED: u32 = 1 << 31;

impl Record {
    /// Three little-endian fields of 4, 4 and 8 bytes.
    pub const SIZE: usize = 16;

    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        let (first, second, third) = match self {
            Self::Status { rank, is_finished, flow_count } => {
                (rank, if is_finished { FINISHED } else { RUNNING }, flow_count)
            }
            Self::Bypassed { rank } => (rank, BYPASSED, 0),
            Self::Flow { from, to, bytes, is_modelled } => {
                (if is_modelled { from | MODELLED } else { from }, to, bytes)
            }
        };
        (u128::from(first) | u128::from(second) << 32 | u128::from(third) << 64).to_le_bytes()
    }

    pub fn from_bytes(bytes: [u8; Self::SIZE]) -> Self {
        let fields = u128::from_le_bytes(bytes);
        let (first, second, third) = (fields as u32, (fields >> 32) as u32, (fields >> 64) as u64);
        match second {
            RUNNING | FINISHED => {
                Self::Status { rank: first, is_finished: second == FINISHED, flow_count: third }
            }
            BYPASSED => Self::Bypassed { rank: first },
            to => {
                Self::Flow { from: first & !MODELLED, to, bytes: third, is_modelled: first & MODELLED != 0 }
            }
        }
    }
}

pub fn format_counts_file_name(world_size: usize, hostname: &str) -> String {
    format!("{COUNTS_FILE_PREFIX}{FORMAT_VERSION}.{world_size}.{hostname}")
}

/// The interval between two writes of a rank that has run for `elapsed`. A run that is killed loses
/// no more than this, and a whole job writes no more than 1,000 times a second.
pub fn get_write_interval(elapsed: Duration, world_size: usize) -> Duration {
    (elapsed / 8).min(Duration::from_secs(60)).max(Duration::from_millis(world_size.max(250) as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn config_round_trips_any_bytes_as_one_word() {
        let bytes: Vec<u8> = (0..=255).collect();
        let path = PathBuf::from(OsString::from_vec(bytes.clone()));
        for merger in [None, Some(path.clone())] {
            let config = RecorderConfig {
                directory: path.clone(),
                is_store_shared: merger.is_some(),
                merger,
                metadata: bytes.clone(),
            };
            let text = config.encode();
            assert!(text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-%:".contains(&byte)));
            assert_eq!(RecorderConfig::decode(&text), Some(config));
        }
    }

    #[test]
    fn malformed_config_is_rejected() {
        for text in ["", "/run", ":::", "/run::::", "/run%2:::", "/run%zz:::", "/run%\u{20ac}:::"] {
            assert_eq!(RecorderConfig::decode(text), None, "{text}");
        }
    }
}
