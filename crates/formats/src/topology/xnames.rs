//! HPE Cray's xnames, which say where a node is: `x1000c2s3b0n1` is in chassis 2 of cabinet 1000.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use nom::character::complete::{digit1, one_of};
use nom::combinator::{all_consuming, recognize};
use nom::{IResult, Parser};
use topo_order_core::hostlist::Hosts;
use topo_order_core::limits;
use topo_order_core::text::quoted;
use topo_order_core::topology::{Topology, is_address, is_number, short_name};

use super::gathered::{self, Line, Lines};
use super::paths::Paths;

/// What the system's hardware state manager prints beside an xname.
const STATES: [&str; 8] = ["Ready", "On", "Off", "Standby", "Halt", "Empty", "Populated", "Unknown"];

/// The cabinet and the chassis of a node's xname, which may have a domain.
pub fn parse_location(name: &str) -> Option<[&str; 2]> {
    let part = |letters: &'static str| recognize((one_of(letters), digit1));
    let parts: IResult<_, _> =
        all_consuming((part("xX"), part("cC"), part("sS"), part("bB"), part("nN"))).parse(short_name(name));
    let (_, (cabinet, chassis, ..)) = parts.ok()?;
    Some([cabinet, &name[..cabinet.len() + chassis.len()]])
}

/// A table may have xnames for hosts too, but then it has a name on several rows, or more columns.
pub(super) fn recognises(head: &str) -> bool {
    let rows = Lines::new(head).filter_map(|line| Some((Row::of(&line)?, line.text))).collect_vec();
    let is_wide = |(row, text): &(Row, &str)| row.names.len() > 1 && text.contains([',', ';', '|']);
    let later_names = rows.iter().filter(|(row, _)| row.starts_with_xname).map(|(row, _)| row);
    let pairs = later_names.filter_map(|row| Some((*row.names.first()?, row.xnames[0]))).unique();
    !rows.is_empty() && !rows.iter().any(is_wide) && pairs.map(|(name, _)| name).all_unique()
}

pub(super) fn parse(text: &str) -> Result<Topology> {
    let (mut hosts, mut xnames, mut unread) = (Hosts::default(), Hosts::default(), Vec::new());
    for line in Lines::new(text) {
        match Row::of(&line) {
            Some(row) => {
                row.add_to(&mut hosts, &mut xnames).with_context(|| format!("line {}", line.number))?
            }
            None if line.text.starts_with('#') || words(line.text).next().is_none() => {}
            None => unread.extend((!hosts.is_empty() || line.hosts.is_some()).then_some(line.number)),
        }
    }
    let xnames = xnames.lines().to_ascii_lowercase();
    let mut topology = topology(hosts.iter().zip(xnames.lines()).map(Into::into))?;
    if let Some(first) = unread.first() {
        topology.add_note(format!("lines without an xname left out: {}, from line {first}", unread.len()));
    }
    Ok(topology)
}

/// From each host and its xname.
pub(super) fn topology<'a>(hosts: impl Iterator<Item = [&'a str; 2]>) -> Result<Topology> {
    let mut paths = Paths::default();
    for [host, xname] in hosts {
        paths.add(host, parse_location(xname).into_iter().flatten())?;
    }
    paths.finish("an xname")
}

/// A line with xnames.
struct Row<'a> {
    /// Each may be a hostlist.
    xnames: Vec<&'a str>,
    /// The other words that could be a host's name.
    names: Vec<&'a str>,
    starts_with_xname: bool,
}

impl<'a> Row<'a> {
    fn of(line: &Line<'a>) -> Option<Self> {
        let text = line.text.split('#').next()?;
        line.hosts.into_iter().chain(words(text)).find(|word| is_like_xname(word))?;
        let is_state = |word: &str| STATES.iter().any(|state| word.eq_ignore_ascii_case(state));
        let may_be_name = |word: &&str| !is_number(word) && !is_address(word) && !is_state(word);
        let all = line.hosts.into_iter().chain(words(text)).filter(may_be_name);
        let (xnames, names): (Vec<_>, Vec<_>) = all.clone().partition(|word| is_like_xname(word));
        let starts_with_xname = all.take(1).all(is_like_xname);
        (!xnames.is_empty()).then_some(Self { xnames, names, starts_with_xname })
    }

    fn add_to(&self, hosts: &mut Hosts, xnames: &mut Hosts) -> Result<()> {
        let own: Hosts = self.xnames.iter().map(|xname| short_name(xname)).dedup().join(",").parse()?;
        if let Some(other) = own.iter().find(|xname| parse_location(xname).is_none()) {
            bail!("expected a node's xname, such as x1000c2s3b0n1, but found {}", quoted(other));
        }
        let named = self.names.first().map(|name| gathered::expand(name)).transpose()?;
        let named = named.as_ref().unwrap_or(&own);
        ensure!(named.len() == own.len(), "{} hosts have {} xnames", named.len(), own.len());
        ensure!(hosts.len() + own.len() <= limits::HOSTS, "more than {} hosts", limits::HOSTS);
        named.iter().for_each(|host| hosts.push(host));
        own.iter().for_each(|xname| xnames.push(xname));
        Ok(())
    }
}

/// A comma between brackets is part of a hostlist.
fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    let mut in_brackets = false;
    let is_separator = move |character: char| {
        in_brackets = character == '[' || in_brackets && character != ']';
        character.is_whitespace() || ";|\"'".contains(character) || character == ',' && !in_brackets
    };
    text.split(is_separator).filter(|word| !word.is_empty())
}

/// Whether a word starts as an xname or a hostlist of them does: with a cabinet, a chassis and a slot.
fn is_like_xname(word: &str) -> bool {
    let letters = word.split(|character: char| character.is_ascii_digit() || "[],-".contains(character));
    let mut letters = letters.filter(|letters| !letters.is_empty());
    ["x", "c", "s"].iter().all(|letter| letters.next().is_some_and(|own| own.eq_ignore_ascii_case(letter)))
}
