//! One line of a launcher's hostfile: its hosts, and then settings such as `slots=8`.

use std::net::Ipv6Addr;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::hostlist::{Hosts, is_hostlist, stem};
use topo_order_core::limits;
use topo_order_core::text::{check_decoded, quoted};

use crate::table::{is_missing_value, is_total_label, parse_whole_number};

/// Open MPI's names for a host's slots. Each also exists with `max` as a prefix or a suffix.
const COUNT_KEYS: [&str; 3] = ["slots", "cpu", "count"];
const USER_KEYS: [&str; 3] = ["user", "username", "user_name"];
const IGNORED_KEYS: [&str; 3] = ["port", "binding", "ifhn"];
const EXPECTED_FORMS: &str = "expected HOST, HOST:N, HOST*N or HOST slots=N";

/// What a line says about each of some hosts.
pub(crate) struct Entry<'a> {
    pub(crate) hosts: Hosts,
    pub(crate) user: Option<&'a str>,
    pub(crate) slot_count: u32,
    /// Only a rankfile has ranks.
    pub(crate) rank: Option<u32>,
    /// Open MPI's `^HOST`.
    pub(crate) is_excluded: bool,
}

/// Parses `n1`, `n1:8` or `n1 slots=8`, several times as fast as [`parse_line`].
pub(crate) fn parse_common_line(line: &str) -> Option<(&str, u32)> {
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    let (name, rest) = line.split_at(line.bytes().take_while(is_name_byte).count());
    let slot_count = match rest {
        "" => 1,
        _ => rest.strip_prefix(':').or_else(|| rest.strip_prefix(" slots="))?.parse().ok()?,
    };
    // A word without a digit may be a title.
    let is_host = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().any(|byte| byte.is_ascii_digit())
        && name.len() <= limits::NAME_BYTES;
    is_host.then_some((name, slot_count))
}

pub(crate) fn parse_line(line: &str, mut add_entry: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let line = line.split('=').map(str::trim).join("=");
    let words = split_words(&line);
    if let Some((keyword, assignment)) = words.clone().next_tuple()
        && keyword.eq_ignore_ascii_case("rank")
        && let Some((rank, host)) = assignment.split_once('=')
        && let Ok(rank) = rank.parse()
    {
        return add_entry(Entry { rank: Some(rank), ..parse_entry(host, Some(1))? });
    }
    let has_settings = line.contains('=');
    let hosts = words.clone().take_while(|word| !word.contains('='));
    let (mut slot_count, user) =
        parse_settings(words.take_while(|_| has_settings).skip_while(|word| !word.contains('=')))?;
    let first_host = hosts.clone().next().with_context(|| format!("no host; {EXPECTED_FORMS}"))?;
    let mut add_word = |word: &str, slot_count: Option<u32>| {
        ensure!(
            slot_count.is_some() || word.contains('*') || !is_total_label(word),
            "{} labels a total; for a host of that name, write HOST*N",
            quoted(word)
        );
        let entry = parse_entry(word, slot_count)?;
        add_entry(Entry { user: user.or(entry.user), ..entry })
    };
    if let Some(count) = hosts.clone().nth(1).filter(|word| is_number(word)) {
        // Grid Engine adds a queue instance, such as all.q@n01, and a range of processors.
        if let Some(surplus) = hosts.clone().nth(2).filter(|word| !word.contains('@')) {
            bail!("unexpected {} after the slot count; {EXPECTED_FORMS}", quoted(surplus));
        }
        slot_count = Some(merge_counts(parse_slot_count(count)?, slot_count)?);
        return add_word(first_host.trim_end_matches([':', '*']), slot_count);
    }
    // Without commas, only a common prefix tells further hosts from a remark about the first.
    let is_remark = |word: &&str| stem(word).is_none() || stem(word) != stem(first_host);
    if !line.contains(',')
        && let Some(remark) = hosts.clone().skip(1).find(is_remark)
    {
        bail!("{} is neither a count nor a setting; {EXPECTED_FORMS}", quoted(remark));
    }
    hosts.into_iter().try_for_each(|word| add_word(word, slot_count))
}

/// Returns the slot count and the user.
fn parse_settings<'a>(words: impl Iterator<Item = &'a str>) -> Result<(Option<u32>, Option<&'a str>)> {
    let (mut slot_count, mut max_slot_count, mut user, mut key) = (None, None, None, String::new());
    for word in words {
        let Some((original_key, value)) = word.split_once('=') else {
            // Hydra's bindings contain commas, and DeepSpeed lets anything follow the slots.
            ensure!(
                key == "binding" || slot_count.is_some() && !is_number(word),
                "{} is not a setting; {EXPECTED_FORMS}",
                quoted(word)
            );
            continue;
        };
        key = original_key.to_ascii_lowercase().replace('-', "_");
        let bounded_key = key.strip_prefix("max_").or(key.strip_suffix("_max"));
        if COUNT_KEYS.contains(&&*key) {
            ensure!(
                slot_count.replace(parse_slot_count(value)?).is_none(),
                "{} is a second count",
                quoted(word)
            );
        } else if bounded_key.is_some_and(|key| COUNT_KEYS.contains(&key)) {
            max_slot_count = Some(parse_slot_count(value)?);
        } else if USER_KEYS.contains(&&*key) {
            user = Some(check_user(value)?);
        } else if !IGNORED_KEYS.contains(&&*key) && slot_count.is_none() {
            bail!("{} is not a hostfile setting; {EXPECTED_FORMS}", quoted(original_key));
        }
    }
    Ok((slot_count.or(max_slot_count), user))
}

/// Parses `[^][USER@]HOSTS[:N|*N]`. `slot_count` is what the rest of the line gives.
pub(crate) fn parse_entry(word: &str, slot_count: Option<u32>) -> Result<Entry<'_>> {
    check_decoded(word)?;
    ensure!(
        !word.starts_with('+'),
        "{} has a meaning only inside an allocation: name the host",
        quoted(word)
    );
    let (is_excluded, word) = word.strip_prefix('^').map_or((false, word), |word| (true, word));
    let (user, word) = word.split_once('@').map_or((None, word), |(user, word)| (Some(user), word));
    let (hosts, own_count) = if word.parse::<Ipv6Addr>().is_ok() {
        (Hosts::from_iter([word]), None)
    } else {
        // Hydra ignores a third part, in which MVAPICH names an adapter.
        let mut parts = word.split([':', '*']);
        (parse_hosts(parts.next().unwrap_or_default())?, parts.next().filter(|count| !count.is_empty()))
    };
    let slot_count = match own_count {
        Some(count) => merge_counts(parse_slot_count(count)?, slot_count)?,
        None => slot_count.unwrap_or(1),
    };
    Ok(Entry { hosts, user: user.map(check_user).transpose()?, slot_count, rank: None, is_excluded })
}

fn parse_hosts(list: &str) -> Result<Hosts> {
    ensure!(!is_missing_value(list), "{} marks a missing value, expected a host", quoted(list));
    ensure!(
        is_hostlist(list) && !list.is_empty() && !list.starts_with('-'),
        "{} is not a host; {EXPECTED_FORMS}",
        quoted(list)
    );
    let hosts: Hosts = list.parse()?;
    if let Some(number) = hosts.iter().find(|host| is_number(host)) {
        bail!("the number {number} is not a host; {EXPECTED_FORMS}");
    }
    Ok(hosts)
}

fn check_user(user: &str) -> Result<&str> {
    let is_valid = user.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    ensure!(is_valid, "{} is not a valid user name", quoted(user));
    Ok(user)
}

fn merge_counts(count: u32, other: Option<u32>) -> Result<u32> {
    match other {
        Some(other) if other != count => bail!("the host has two slot counts, {count} and {other}"),
        _ => Ok(count),
    }
}

pub(crate) fn parse_slot_count(word: &str) -> Result<u32> {
    let count = parse_whole_number(word).and_then(|count| count.try_into().ok());
    count.with_context(|| format!("the slot count {} is not a whole number", quoted(word)))
}

/// An IPv4 address is not a number. `8e+00` is one, and the host `8e00` is not.
pub(crate) fn is_number(word: &str) -> bool {
    let is_number_byte = |byte: u8| byte.is_ascii_digit() || b".-".contains(&byte);
    !word.is_empty() && word.bytes().all(is_number_byte) && word.matches('.').count() < 3
        || word.contains(['e', 'E']) && word.contains('+') && parse_whole_number(word).is_some()
}

/// Launchers mix spaces and commas in one line. A hostlist's brackets hold its commas together.
pub(crate) fn split_words(line: &str) -> impl Iterator<Item = &str> + Clone {
    let mut in_brackets = false;
    let is_separator = move |character: char| {
        in_brackets = character == '[' || in_brackets && character != ']';
        !in_brackets && (character.is_whitespace() || "\",;|".contains(character))
    };
    line.split(is_separator).filter(|word| !word.is_empty())
}
