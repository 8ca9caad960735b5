//! topology.conf, and the text of `scontrol show topology`, which has the same form.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use nom::branch::alt;
use nom::bytes::complete::take_till;
use nom::character::complete::{alphanumeric1, char, one_of, space0, space1};
use nom::combinator::{all_consuming, not, opt, success};
use nom::multi::many_m_n;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::blocks::Blocks;
use super::torus::Torus;
use super::{Builder, LinkCounter, Topology};
use crate::hostlist::{Hosts, is_hostlist, stem};
use crate::limits;
use crate::text::{self, quoted};

/// The keys that start a line.
const KINDS: [&str; 7] =
    ["SwitchName", "BlockName", "BlockSizes", "RingName", "AggregatedBlock", "TorusName", FLAT_KEY];
/// All that the controller prints for topology/flat, from Slurm 26.11.
const FLAT_KEY: &str = "AlphaStepRank";
/// Settings in one line.
const MAX_SETTING_COUNT: usize = 1000;
/// Titles and comments above the data are far shorter.
const MAX_PREAMBLE_BYTES: usize = 1 << 20;
const ATTRIBUTES: [&str; 4] = ["Nodes", "Switches", "LinkSpeed", "BlockSizes"];
const LISTS: [&str; 2] = ["Nodes", "Switches"];
/// Keys that only the controller writes. Its later releases may add more.
const CONTROLLERS: [&str; 5] = ["Level", "BlockIndex", "RingSize", "Dims", "PlacementDims"];

#[derive(Default)]
struct Reader {
    switches: Builder,
    blocks: Blocks,
    block_sizes: Vec<usize>,
    /// The controller lists the larger blocks itself.
    from_controller: bool,
    is_flat: bool,
}

/// Calls `visit` for the settings of each line, and follows `Include`.
struct LineVisitor<'a, F> {
    directory: Option<&'a Path>,
    included_paths: Vec<PathBuf>,
    visit: F,
}

struct Settings<'a>(Vec<(&'a str, &'a str)>);

/// Whether `text` is a topology.conf or the output of `scontrol show topology`.
pub fn is_slurm_format(text: &str) -> bool {
    text[..text.floor_char_boundary(MAX_PREAMBLE_BYTES)].lines().any(is_slurm_line)
}

fn is_slurm_line(line: &str) -> bool {
    let key = key(line.trim_start()).map(|(_, key)| key);
    key.is_ok_and(|key| is_among(key, &KINDS) || sets_a_list(line)) || included_file(line).is_some()
}

/// Whether a line has the shape of a setting or an `Include`, even if it is misspelt.
fn looks_like_data(line: &str) -> bool {
    let words = line
        .split_whitespace()
        .take(MAX_SETTING_COUNT)
        .map(|word| word.trim_matches([':', ',', ';', '"']))
        .collect_vec();
    let first = line.trim_start().split(|character: char| !character.is_ascii_alphabetic()).next();
    let is_like_include = |word: &str| word.to_ascii_lowercase().starts_with("in");
    is_slurm_line(line)
        || key(line.trim_start()).is_ok()
        || sets_a_list(line)
        || first.is_some_and(|word| resembles(word, &KINDS))
        || lists_names(&words)
        || matches!(words[..], [word, file] if is_like_include(word) && file.contains(['.', '/']))
        || matches!(words[..], [word, ..] if word.eq_ignore_ascii_case("include"))
}

/// Whether the words give nodes or switches without `=`, as in `l1 n[1-2]` or `Name: l1 Nodes: n1`.
fn lists_names(words: &[&str]) -> bool {
    let is_key = |word: &str| is_among(word, &ATTRIBUTES) && word.starts_with(char::is_uppercase);
    let is_numbered = |word: &str| is_hostlist(word) && stem(word).is_some_and(|stem| !stem.is_empty());
    let is_list =
        |word: &str| is_hostlist(word) && word.contains(['[', ',']) && word.contains(char::is_numeric);
    matches!(words, [_, _, key, _] if is_key(key))
        || matches!(words, [list] | [_, list] if is_list(list))
        || words.len() > 1 && words.iter().all(|word| is_numbered(word))
        || words.iter().tuple_windows().any(|(key, value)| is_key(key) && is_numbered(value))
}

/// Whether one of the words is like `Nodes=n1`. Prose may speak of "the Switches= lines".
fn sets_a_list(line: &str) -> bool {
    let mut settings = line.split_whitespace().filter_map(|word| word.split_once('='));
    settings.any(|(key, value)| is_among(key, &ATTRIBUTES) && !value.is_empty())
}

/// Parses a topology. An `Include` is resolved in `include_directory`, and refused without one.
pub fn parse(text: &str, include_directory: Option<&Path>) -> Result<Topology> {
    let (mut link_counter, mut reader) = (LinkCounter::default(), Reader::default());
    LineVisitor::visit_text(text, include_directory, |settings: &Settings| {
        LISTS.iter().try_for_each(|key| link_counter.add_hostlist(settings.get_expression(key)))
    })?;
    LineVisitor::visit_text(text, include_directory, |settings: &Settings| reader.add_line(settings))?;
    if !reader.from_controller {
        reader.blocks.aggregate_by_size(&reader.block_sizes)?;
    }
    let form = reader.blocks.form(&reader.block_sizes);
    reader.blocks.add_to(&mut reader.switches)?;
    let topology = reader.switches.finish_as(form)?;
    if reader.is_flat && topology.switches().is_empty() {
        return Ok(Topology::flat());
    }
    ensure!(!topology.switches().is_empty(), "no switches or blocks are defined");
    Ok(topology)
}

impl Reader {
    fn add_line(&mut self, settings: &Settings) -> Result<()> {
        let Some(&(kind, name)) = settings.0.first() else { return Ok(()) };
        ensure!(!name.is_empty() && !name.contains('='), "{kind} needs one value, but has {}", quoted(name));
        self.is_flat |= kind == FLAT_KEY;
        self.from_controller |= settings.get("BlockIndex").is_some();
        if let Some(sizes) = settings.get("BlockSizes") {
            let size = |size: &str| size.parse().with_context(|| format!("the block size {}", quoted(size)));
            self.block_sizes = sizes.split(',').map(str::trim).map(size).try_collect()?;
        }
        let shown_size = settings.get("BlockSize").and_then(|size| size.parse().ok());
        self.block_sizes.extend(shown_size.filter(|size| Some(size) > self.block_sizes.last()));
        match kind.to_ascii_lowercase().as_str() {
            "switchname" => self.switches.add(name, settings.list("Nodes")?, settings.list("Switches")?),
            "blockname" => self.blocks.add(name, settings.list("Nodes")?),
            "aggregatedblock" => self.blocks.aggregate(&name.parse()?),
            "ringname" => self.switches.add_torus(name, Torus::ring(&settings.list("Nodes")?)?),
            "torusname" if settings.get("Dims").is_some() => self.add_torus(name, settings),
            _ => Ok(()),
        }
    }

    fn add_torus(&mut self, name: &str, settings: &Settings) -> Result<()> {
        let (dims_text, nodes) = (settings.get("Dims").unwrap_or_default(), settings.list("Nodes")?);
        let dims = dims_text
            .split('x')
            .map(str::parse)
            .collect_array()
            .and_then(|[x, y, z]| Some([x.ok()?, y.ok()?, z.ok()?]));
        let mut torus = Torus::new(
            dims.with_context(|| format!("Dims is {}, expected the form 4x4x2", quoted(dims_text)))?,
        )?;
        log::warn!("torus {name} has no node coordinates; `scontrol show topoconf` prints them");
        match torus.fill([0; 3], torus.dims(), &nodes) {
            Ok(()) => self.switches.add_torus(name, torus),
            Err(_) => self.switches.add(name, nodes, Hosts::default()),
        }
    }
}

impl<F: FnMut(&Settings) -> Result<()>> LineVisitor<'_, F> {
    fn visit_text(text: &str, directory: Option<&Path>, visit: F) -> Result<()> {
        let mut visitor = LineVisitor { directory, included_paths: Vec::new(), visit };
        // A title, a prompt or a script's banner may stand above the data.
        logical_lines(text).skip_while(|(line, _)| !looks_like_data(line)).try_for_each(|(line, number)| {
            visitor.visit_line(&line, 0).with_context(|| format!("line {number}"))
        })
    }

    fn visit_line(&mut self, line: &str, depth: usize) -> Result<()> {
        let Some(file) = included_file(line) else { return (self.visit)(&Settings::parse(line.trim())?) };
        let path = self
            .directory
            .with_context(|| format!("cannot include {}: Include works only in a file", quoted(file)))?
            .join(file);
        ensure!(depth < limits::INCLUDE_DEPTH, "more than {} levels of Include", limits::INCLUDE_DEPTH);
        ensure!(!self.included_paths.contains(&path), "{} is included twice", path.display());
        self.included_paths.push(path.clone());
        let text = String::from_utf8_lossy_owned(text::read_bytes(&path)?);
        for (line, number) in logical_lines(text.trim_start_matches('\u{feff}')) {
            self.visit_line(&line, depth + 1)
                .with_context(|| format!("{}: line {number}", path.display()))?;
        }
        Ok(())
    }
}

impl<'a> Settings<'a> {
    fn parse(line: &'a str) -> Result<Self> {
        let Ok((_, pairs)) =
            all_consuming(many_m_n(0, MAX_SETTING_COUNT, terminated((key, value), space0))).parse(line)
        else {
            bail!("expected Key=Value settings, but found {}", quoted(line));
        };
        // Later releases may print more options of topology/flat.
        if matches!(pairs[..], [(FLAT_KEY, _), ..]) {
            return Ok(Self(pairs));
        }
        let mut keys = pairs.iter().map(|&(key, _)| key);
        if let Some(kind) = keys.next().filter(|kind| !is_among(kind, &KINDS)) {
            bail!("expected SwitchName, BlockName or RingName, but found {}", quoted(kind));
        }
        let has = |wanted: &[&str]| keys.clone().any(|key| is_among(key, wanted));
        let (from_controller, needs_no_list) = (has(&CONTROLLERS), has(&["Nodes", "PlacementDims"]));
        // A key that the controller may add is not like a list's, and does not stand in for the nodes.
        let may_be_new = |key: &str| {
            !resembles(key, &LISTS) && (needs_no_list || is_among(key, &CONTROLLERS) || key == "BlockSize")
        };
        let is_allowed = |key: &str| is_among(key, &ATTRIBUTES) || from_controller && may_be_new(key);
        if let Some(unknown) = keys.find(|key| !is_allowed(key)) {
            bail!("expected Nodes, Switches or LinkSpeed, but found {}", quoted(unknown));
        }
        if let Some((key, value)) = pairs.iter().skip(1).find(|(_, value)| value.contains('=')) {
            bail!("{key} runs into the next setting: {}", quoted(value));
        }
        Ok(Self(pairs))
    }

    /// As in Slurm, the last value of a key holds.
    fn get(&self, wanted: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(wanted)).map(|&(_, value)| value)
    }

    /// The hostlist of `key`. The controller repeats every node on each switch above it, which adds no link.
    fn get_expression(&self, key: &str) -> &'a str {
        let is_repeat =
            key == "Nodes" && self.get("Level").is_some() && !self.get_expression("Switches").is_empty();
        self.get(key).filter(|&list| list != "(null)" && !is_repeat).unwrap_or_default()
    }

    fn list(&self, key: &str) -> Result<Hosts> {
        self.get_expression(key).parse()
    }
}

fn is_among(key: &str, known: &[&str]) -> bool {
    known.iter().any(|known| known.eq_ignore_ascii_case(key))
}

/// Whether `word` is a known key but for a slip: at most two letters in one place.
fn resembles(word: &str, known: &[&str]) -> bool {
    let is_same = |(one, other): &(u8, u8)| one.eq_ignore_ascii_case(other);
    known.iter().any(|known| {
        let start = word.bytes().zip(known.bytes()).take_while(is_same).count();
        let end = word.bytes().rev().zip(known.bytes().rev()).take_while(is_same).count();
        word.len().abs_diff(known.len()) <= 2 && start + end + 2 >= word.len().max(known.len())
    })
}

fn key(input: &str) -> IResult<&str, &str> {
    terminated(alphanumeric1, (space0, opt(one_of("+-*/")), char('='))).parse(input)
}

/// The value may be empty, as in `Nodes= Switches=s1`.
fn value(input: &str) -> IResult<&str, &str> {
    let word = || {
        let in_quotes = delimited(char('"'), take_till(|character| character == '"'), char('"'));
        alt((in_quotes, take_till(|character| character == ' ' || character == '\t')))
    };
    alt((preceded((space1, not(key)), word()), word(), success(""))).parse(input)
}

fn included_file(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace();
    words.next().filter(|word| word.eq_ignore_ascii_case("include"))?;
    words.take_while(|word| !word.starts_with('#')).exactly_one().ok()
}

/// Lines without their comments and escapes, joined where they end in `\`, and the number of each.
fn logical_lines(text: &str) -> impl Iterator<Item = (Cow<'_, str>, usize)> {
    text.lines().zip(1..).batching(|lines| {
        let (first, number) = lines.next()?;
        if !first.contains('\\') {
            return Some((first.split('#').next().unwrap_or_default().into(), number));
        }
        let mut joined = String::new();
        let mut continues = unescape(first, &mut joined);
        while continues && let Some((next, _)) = lines.next() {
            // A list that is broken after a comma is often indented.
            continues = unescape(if joined.ends_with(',') { next.trim_start() } else { next }, &mut joined);
        }
        Some((joined.into(), number))
    })
}

/// Appends a line up to its comment, and returns whether the next line continues it.
fn unescape(line: &str, joined: &mut String) -> bool {
    let mut characters = line.chars();
    while let Some(character) = characters.next().filter(|&character| character != '#') {
        let rest = characters.as_str();
        match character {
            '\\' if !rest.starts_with('#')
                && matches!(rest.trim_start().chars().next(), None | Some('#')) =>
            {
                return true;
            }
            '\\' => joined.extend(characters.next()),
            _ => joined.push(character),
        }
    }
    false
}
