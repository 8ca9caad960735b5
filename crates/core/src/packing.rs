//! Serializes values compactly, for a variable or a line of output.

use anyhow::{Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::{deflate, inflate};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::limits;

/// Linux starts no program with a variable of 128 KiB, and Slurm drops one silently.
pub const PART_BYTES: usize = 120_000;
/// Below this size, setting up the compressor costs more than it saves.
const MIN_DEFLATED_BYTES: usize = 2048;
const STORED: u8 = 0;
const DEFLATED: u8 = 1;

/// Whether a value fits in one variable, with room for its name.
pub fn fits_in_variable(value: &str) -> bool {
    value.len() < 130_000
}

/// The names of the variables that hold the parts of a long value.
pub fn part_names(name: &str) -> impl Iterator<Item = String> {
    (0..).map(move |index: usize| format!("{name}_{index}"))
}

/// Returns ASCII text.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(BASE64_STANDARD.encode(compress(value)?).into_bytes())
}

pub fn unpack<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    decompress(&BASE64_STANDARD.decode(text)?)
}

/// The last byte names the encoding.
pub(crate) fn compress(value: &impl Serialize) -> Result<Vec<u8>> {
    let bytes = postcard::to_vec(value)?;
    let (mut bytes, encoding) = match bytes.len() {
        ..MIN_DEFLATED_BYTES => (bytes, STORED),
        _ => (deflate::compress_to_vec_zlib(&bytes, 1), DEFLATED),
    };
    bytes.push(encoding);
    Ok(bytes)
}

pub(crate) fn decompress<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bytes.split_last() {
        Some((&STORED, bytes)) => Ok(postcard::from_bytes(bytes)?),
        Some((&DEFLATED, bytes)) => {
            let inflated = inflate::decompress_to_vec_zlib_with_limit(bytes, limits::FILE_BYTES as usize);
            Ok(postcard::from_bytes(&inflated.map_err(|error| anyhow!("{error}"))?)?)
        }
        _ => bail!("the packed value of {} bytes has an unknown encoding", bytes.len()),
    }
}
