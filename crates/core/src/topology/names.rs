//! The names of hosts and switches.

use std::net::IpAddr;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::hostlist::Hosts;
use crate::limits;

/// Slurm allows 64 bytes. This leaves room for a suffix.
pub const MAX_SWITCH_NAME_BYTES: usize = 54;
/// A longer number at the end of a name overflows in Slurm's hostlists.
pub const MAX_SUFFIX_DIGITS: usize = 9;

/// Whether `name` is one host's name, and safe in any configuration file.
pub fn is_host_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.len() <= limits::NAME_BYTES
        && name.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}

/// Whether `word` has only digits.
pub fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `word` is an IP address, with or without a prefix length.
pub fn is_address(word: &str) -> bool {
    word.split('/').next().is_some_and(|address| address.parse::<IpAddr>().is_ok())
}

/// A host's name without its domain. An IP address stays whole.
pub fn short_name(name: &str) -> &str {
    match name.split_once('.') {
        Some((short, _)) if !is_number(short) => short,
        _ => name,
    }
}

/// Each name once, with n9 before n10, so that they fold well.
pub fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Hosts {
    names.sorted_by_cached_key(|name| natural(name)).dedup().collect()
}

/// A sort key that puts n9 before n10.
pub fn natural(name: &str) -> (&str, usize, &str) {
    (name.trim_end_matches(|last: char| last.is_ascii_digit()), name.len(), name)
}

/// The number of digits at the end of `name`.
pub fn final_digits(name: &str) -> usize {
    name.len() - natural(name).0.len()
}

/// A hostlist that is short enough for a note.
pub fn some_of(hosts: &Hosts) -> String {
    let list = hosts.to_string();
    if list.len() <= 200 {
        return list;
    }
    let first: Hosts = hosts.iter().take(4).collect();
    format!("{first} and {} more", hosts.len() - first.len())
}

/// Gives out names that Slurm accepts for a switch, each only once.
#[derive(Default)]
pub struct SwitchNames(FxHashSet<String>);

impl SwitchNames {
    /// `name`, changed if need be so that no other switch has it.
    pub fn unused(&mut self, name: &str) -> String {
        let numbered = (self.0.len()..).map(|number| format!("{name}_{number}"));
        let mut choices = ["", "_"].into_iter().map(|end| format!("{name}{end}")).chain(numbered);
        choices.find(|choice| self.0.insert(choice.clone())).expect("the numbers do not run out")
    }

    /// The nearest to `name` that Slurm accepts. Of a long one it keeps the end, where ids differ.
    pub fn acceptable(name: &str) -> String {
        let words = name.split(|character| !is_name_character(character)).filter(|word| !word.is_empty());
        let name = words.collect_vec().join("-");
        let end = &name[name.len().saturating_sub(MAX_SWITCH_NAME_BYTES)..];
        let prefix = if is_host_name(end) && !is_number(end) { "" } else { "sw" };
        format!("{prefix}{end}{}", if final_digits(end) > MAX_SUFFIX_DIGITS { "_" } else { "" })
    }
}
