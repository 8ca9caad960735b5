//! Names for GUIDs: infiniband-diags' `0x0002c90300080e84 "n01"`, or `H-0002c90300080e84 n01`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use topo_order_core::text::{self, quoted};

/// Names for InfiniBand adapters and switches, by GUID.
#[derive(Debug, Default)]
pub struct NameMap(FxHashMap<u64, String>);

impl NameMap {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::read(path)?).with_context(|| path.display().to_string())
    }

    /// Parses lines of a GUID and a name.
    pub fn parse(text: &str) -> Result<Self> {
        let mut names = FxHashMap::default();
        for (line, number) in text.lines().zip(1..) {
            let line = line.trim_matches(is_separator);
            let (first, rest) = line.split_once(is_separator).unwrap_or((line, ""));
            match (guid(first), name(rest)) {
                (Some(guid), Some(name)) => {
                    let known = names.entry(guid).or_insert_with(|| name.to_owned());
                    ensure!(known == name, "line {number}: {first} is already named {}", quoted(known));
                }
                // Before the first entry it is a title.
                (None, _) if line.is_empty() || line.starts_with('#') || names.is_empty() => {}
                _ => bail!("line {number}: expected a GUID and a name, but found {}", quoted(line)),
            }
        }
        ensure!(!names.is_empty(), "no names found: expected lines such as 0x0002c90300080e84 \"n01\"");
        Ok(Self(names))
    }

    pub(super) fn get(&self, guid: u64) -> Option<&str> {
        self.0.get(&guid).map(String::as_str)
    }

    /// Whether the map has no names.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || ",;|".contains(character)
}

fn guid(word: &str) -> Option<u64> {
    let word = word.trim_matches('"').to_ascii_lowercase().replace(':', "");
    let prefixed = ["0x", "h-", "s-"].iter().find_map(|prefix| word.strip_prefix(prefix));
    u64::from_str_radix(prefixed.or((word.len() == 16).then_some(&word))?, 16).ok()
}

fn name(rest: &str) -> Option<&str> {
    let rest = rest.trim_start_matches(is_separator);
    let name = match rest.strip_prefix('"') {
        Some(in_quotes) => in_quotes.split_once('"')?.0,
        None => rest.split('#').next()?,
    };
    Some(name.trim()).filter(|name| !name.is_empty())
}
