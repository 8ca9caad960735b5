//! The values in scontrol's text.

use std::str::FromStr;

/// From `Key=Value` words. The first match counts, since free text such as `Reason` comes last.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

pub fn value<T: FromStr>(text: &str, key: &str) -> Option<T> {
    field(text, key)?.parse().ok()
}

/// From the `Key = Value` lines of `scontrol show config`, if it is set.
pub fn setting<'a>(config: &'a str, key: &str) -> Option<&'a str> {
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, value) = settings.find(|(name, _)| name.trim() == key)?;
    Some(value.trim()).filter(|value| !["(null)", ""].contains(value))
}
