//! The output of ibnetdiscover, in its default form or that of `-p`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till};
use nom::character::complete::{anychar, char, digit1, space0, space1, u16 as port_number};
use nom::combinator::{fail, opt, value};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};
use rustc_hash::FxHashMap;
use topo_order_core::limits;
use topo_order_core::text::quoted;

use super::fabric::{Adapter, Fabric, Medium, PhysicalSwitch};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Switch,
    Adapter,
    Router,
}

/// One end of a cable.
#[derive(Debug, Clone, Copy)]
struct End<'a> {
    kind: Kind,
    /// The `-p` form does not give that of an adapter.
    node_guid: Option<u64>,
    port_guid: u64,
    port: u16,
    description: &'a str,
}

#[derive(Default)]
struct Reader<'a> {
    switches: FxHashMap<u64, Cabling<'a>>,
    /// The node whose ports the default form is listing.
    record: Option<End<'a>>,
    /// The default form's header has been read, but none of its `Ca` records.
    awaits_adapters: bool,
}

#[derive(Default)]
struct Cabling<'a> {
    description: &'a str,
    /// Whether the dump lists its ports, and does not only name it as a neighbour.
    is_listed: bool,
    /// By port.
    peers: BTreeMap<u16, End<'a>>,
}

pub(crate) fn recognises(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("# Topology file:") || record_head(line).is_ok() || port_end(line).is_ok()
}

/// Parses the output of ibnetdiscover, plain or with `-p`.
pub fn parse(text: &str) -> Result<Fabric<'_>> {
    let mut reader = Reader::default();
    for (line, number) in text.lines().zip(1..) {
        reader.read_line(line.trim()).with_context(|| format!("line {number}"))?;
    }
    if reader.switches.is_empty() {
        match text.lines().find(|line| line.contains("iberror") || line.contains("ibwarn")) {
            Some(failure) => bail!("no switches found: ibnetdiscover failed with {}", quoted(failure)),
            None if text.lines().any(recognises) => {
                bail!("no switches found: is the adapter's link down?")
            }
            None => bail!("no switches found: expected the output of ibnetdiscover, plain or with -p"),
        }
    }
    reader.check_whole()?;
    Ok(reader.finish())
}

impl<'a> Reader<'a> {
    /// Lines of no known shape are headers, or ibnetdiscover's own stderr.
    fn read_line(&mut self, line: &'a str) -> Result<()> {
        let broken = || format!("cannot read {}; is the dump truncated?", quoted(line));
        if let (Some(record), Ok((rest, port))) = (self.record, bracketed_port(line)) {
            // An adapter's record only repeats what its switch's has said.
            if record.kind == Kind::Switch {
                self.connect(End { port, ..record }, record_peer(rest).with_context(broken)?)?;
            }
        } else if line.starts_with(|first: char| first.is_ascii_lowercase()) {
            // `vendid=` and its like are a third of the lines.
        } else if let Ok((rest, kind)) = record_head(line) {
            let (rest, (_, guid)) = node_name(rest).ok().with_context(broken)?;
            let description = between(rest, '"').unwrap_or_default();
            let node = End { kind, node_guid: Some(guid), port_guid: guid, port: 0, description };
            self.awaits_adapters &= kind != Kind::Adapter;
            self.record = Some(node);
            self.list(node)?;
        } else if let Ok((rest, near)) = port_end(line) {
            let (near, far) = port_peer(near, rest).with_context(broken)?;
            self.list(near)?;
            far.map_or(Ok(()), |far| self.connect(near, far))?;
        } else {
            self.awaits_adapters |= line.starts_with("# Initiated from node");
            ensure!(!["SW ", "CA "].iter().any(|kind| line.starts_with(kind)), broken());
        }
        Ok(())
    }

    fn list(&mut self, node: End<'a>) -> Result<()> {
        if node.kind == Kind::Switch {
            ensure!(self.switches.len() < limits::HOSTS, "more than {} switches", limits::HOSTS);
            let switch = self.switches.entry(node.port_guid).or_default();
            (switch.description, switch.is_listed) = (node.description, true);
        }
        Ok(())
    }

    /// A cable may be listed from one end or from both.
    fn connect(&mut self, near: End<'a>, far: End<'a>) -> Result<()> {
        for (end, peer) in [(near, far), (far, near)].into_iter().filter(|(end, _)| end.kind == Kind::Switch)
        {
            let named = || Cabling { description: end.description, ..Cabling::default() };
            let peers = &mut self.switches.entry(end.port_guid).or_insert_with(named).peers;
            ensure!(
                peers.entry(end.port).or_insert(peer).identity() == peer.identity(),
                "port {} of switch {:#018x} has two different cables; are there two dumps in this file?",
                end.port,
                end.port_guid
            );
        }
        Ok(())
    }

    /// The default form lists every switch, and then every adapter. `-p` has no such order to check.
    fn check_whole(&self) -> Result<()> {
        let unlisted =
            self.switches.iter().filter(|(_, switch)| !switch.is_listed).map(|(guid, _)| guid).min();
        if let Some(guid) = unlisted {
            ensure!(self.record.is_none(), "switch {guid:#018x} has no record; is the dump truncated?");
            log::warn!("the dump does not list the ports of switch {guid:#018x}; is it truncated?");
        }
        ensure!(!self.awaits_adapters, "the dump has no Ca records; is the file truncated?");
        Ok(())
    }

    fn finish(self) -> Fabric<'a> {
        let cablings = self.switches.into_iter().sorted_unstable_by_key(|&(guid, _)| guid).collect_vec();
        let index: FxHashMap<u64, usize> = cablings.iter().map(|&(guid, _)| guid).zip(0..).collect();
        let switch = |(guid, cabling): (u64, Cabling<'a>)| {
            let peers = |kind| cabling.peers.values().copied().filter(move |peer| peer.kind == kind);
            let others = peers(Kind::Switch).filter(|peer| peer.port_guid != guid);
            PhysicalSwitch {
                guid,
                description: cabling.description.into(),
                links: others.map(|peer| index[&peer.port_guid]).sorted_unstable().collect(),
                adapters: peers(Kind::Adapter).map(End::adapter).collect(),
            }
        };
        Fabric {
            medium: Medium::InfiniBand,
            switches: cablings.into_iter().map(switch).collect(),
            notes: Vec::new(),
        }
    }
}

impl<'a> End<'a> {
    fn adapter(self) -> Adapter<'a> {
        let Self { node_guid, port_guid, port, description, .. } = self;
        Adapter { node_guid, port_guid, port, description: description.into() }
    }

    fn identity(&self) -> (u64, u16) {
        (self.node_guid.unwrap_or(self.port_guid), self.port)
    }
}

fn guid(input: &str) -> IResult<&str, u64> {
    let digits = input.bytes().map_while(|byte| char::from(byte).to_digit(16));
    match digits.fold((0, 0u64), |(length, guid), digit| (length + 1, guid << 4 | u64::from(digit))) {
        (length @ 1..=16, guid) => Ok((&input[length..], guid)),
        _ => fail().parse(input),
    }
}

fn kind<'a>(
    [switch, adapter, router]: [&'static str; 3],
) -> impl Parser<&'a str, Output = Kind, Error = nom::error::Error<&'a str>> {
    alt((
        value(Kind::Switch, tag(switch)),
        value(Kind::Adapter, tag(adapter)),
        value(Kind::Router, tag(router)),
    ))
}

/// `Switch 36 `
fn record_head(input: &str) -> IResult<&str, Kind> {
    (kind(["Switch", "Ca", "Rt"]), space1, digit1, space1).map(|(kind, ..)| kind).parse(input)
}

/// `"S-0002c90200417670"`
fn node_name(input: &str) -> IResult<&str, (Kind, u64)> {
    delimited(char('"'), (kind(["S-", "H-", "R-"]), guid), char('"')).parse(input)
}

fn bracketed_port(input: &str) -> IResult<&str, u16> {
    delimited(char('['), port_number, char(']')).parse(input)
}

/// `"H-0002c903003421b0"[2](2c903003421b2) # "n01 HCA-1" lid 3 4xFDR`
fn record_peer(input: &str) -> Option<End<'_>> {
    let external_port = opt((char('['), take_till(|character| character == ']'), anychar));
    let port_guid = opt(delimited((space0, char('(')), guid, char(')')));
    let (rest, ((kind, node_guid), port, _, port_guid)) =
        (node_name, bracketed_port, external_port, port_guid).parse(&input[input.find('"')?..]).ok()?;
    let (port_guid, description) = (port_guid.unwrap_or(node_guid), between(rest, '"')?);
    Some(End { kind, node_guid: Some(node_guid), port_guid, port, description })
}

/// A description may itself hold the quotes that surround it.
fn between(text: &str, quote: char) -> Option<&str> {
    Some(text.split_once(quote)?.1.rsplit_once(quote)?.0)
}

/// `SW 1719 10 0x7cfe9003009ce5b0`
fn port_end(input: &str) -> IResult<&str, End<'_>> {
    (
        kind(["SW", "CA", "RT"]),
        preceded((space1, digit1, space1), port_number),
        preceded((space1, tag("0x")), guid),
    )
        .map(|(kind, port, port_guid)| End { kind, node_guid: None, port_guid, port, description: "" })
        .parse(input)
}

/// `4x EDR - CA 134 1 0x7cfe9003003b4bde ( 'leaf' - 'n01 HCA-1' )`, or `4x SDR 'leaf'` for a port that is down.
fn port_peer<'a>(near: End<'a>, rest: &'a str) -> Option<(End<'a>, Option<End<'a>>)> {
    let descriptions = between(rest, '\'')?;
    let Some((_, far)) = rest.split_once('\'')?.0.split_once('-') else {
        return Some((End { description: descriptions, ..near }, None));
    };
    let (_, far) = port_end(far.trim_start()).ok().filter(|_| rest.ends_with(')'))?;
    // Any host's root can set its description, so it is the one that may hold the separator.
    let separator = "' - '";
    let (own, other) = match near.kind {
        Kind::Switch => descriptions.split_once(separator)?,
        _ => descriptions.rsplit_once(separator)?,
    };
    Some((End { description: own, ..near }, Some(End { description: other, ..far })))
}
