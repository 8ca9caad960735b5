//! What many hosts printed, as pdsh, clush or dshbak gathered it.

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use topo_order_core::hostlist::Hosts;
use topo_order_core::limits;
use topo_order_core::text::quoted;
use topo_order_core::topology::{is_host_name, is_number};

use super::json;

pub(crate) struct Line<'a> {
    /// The hostlist of those that printed it. A title or a message of the tool itself has none.
    pub(crate) hosts: Option<&'a str>,
    pub(crate) text: &'a str,
    pub(crate) number: usize,
}

/// Lines have `HOSTS: ` before them, or stand below a heading of HOSTS between two rows of dashes.
pub(crate) struct Lines<'a> {
    rest: &'a str,
    number: usize,
    heading: Option<&'a str>,
    /// The last `HOSTS: `, which the next line most likely has too.
    prefix: &'a str,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { rest: text, number: 0, heading: None, prefix: "" }
    }

    fn take_line(&mut self) -> &'a str {
        let end = memchr::memchr(b'\n', self.rest.as_bytes()).map_or(self.rest.len(), |newline| newline + 1);
        let line;
        (line, self.rest) = self.rest.split_at(end);
        self.number += 1;
        line
    }

    /// Passes `-----`, `n[1-3] (3)`, `-----`, if they come next.
    fn take_heading(&mut self) -> Option<&'a str> {
        let is_rule = |line: &str| line.starts_with("--------");
        let mut lines = Some(self.rest).filter(|rest| is_rule(rest))?.lines().skip(1);
        let (hosts, count) = lines.next().map(|line| line.split_once(" (").unwrap_or((line.trim(), ")")))?;
        let is_heading = is_hostlist(hosts) && count.trim().ends_with(')') && is_rule(lines.next()?);
        is_heading.then(|| (0..3).for_each(|_| _ = self.take_line()))?;
        Some(hosts)
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        while let Some(hosts) = self.take_heading() {
            self.heading = Some(hosts);
        }
        let line = Some(self.take_line()).filter(|line| !line.is_empty())?;
        if self.prefix.is_empty() || !line.starts_with(self.prefix) {
            let split = line.split_once(':').filter(|(hosts, _)| is_hostlist(hosts.trim_start()));
            self.prefix = split.map_or("", |(hosts, _)| &line[..=hosts.len()]);
        }
        let hosts = self.prefix.strip_suffix(':').map(str::trim_ascii_start).or(self.heading);
        Some(Line { hosts, text: line[self.prefix.len()..].trim_ascii(), number: self.number })
    }
}

fn is_hostlist(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-[],".contains(&byte))
}

/// The names of a line's hostlist.
pub(crate) fn expand(hostlist: &str) -> Result<Hosts> {
    let hosts: Hosts = hostlist.parse()?;
    if let Some(name) = hosts.iter().find(|name| is_number(name) || !is_host_name(name)) {
        bail!(
            "expected a host's name before the colon, as pdsh and clush put it, but found {}",
            quoted(name)
        );
    }
    Ok(hosts)
}

/// Calls `read` with each JSON object and the hosts that printed it. Lines of hosts may be mixed.
/// Returns a note on the hosts that printed something else, and no object.
pub(crate) fn each_object(
    text: &str,
    mut read: impl FnMut(&Hosts, &str) -> serde_json::Result<()>,
) -> Result<Option<String>> {
    let mut answers = Answers::default();
    let mut listed = 0;
    for Line { hosts, text, number } in Lines::new(text) {
        let Some(hostlist) = hosts else {
            ensure!(
                !json::starts_document(text),
                "line {number}: the line has no HOST: prefix; gather the output with pdsh or clush"
            );
            continue;
        };
        let answer = answers.of(hostlist);
        if answer.json.is_empty() && !text.starts_with('{') {
            answer.complaint = answer.complaint.or(Some(text).filter(|text| !text.is_empty()));
            continue;
        }
        if answer.push(text) {
            let place = || format!("line {number}: the response of {hostlist}");
            let hosts = expand(hostlist).with_context(place)?;
            listed += hosts.len();
            ensure!(listed <= limits::HOSTS, "more than {} hosts", limits::HOSTS);
            let json = std::mem::take(&mut answer.json);
            read(&hosts, &json).or_else(|error| bail!(json::without_place(&error))).with_context(place)?;
            answer.is_read = true;
        }
    }
    answers.finish()
}

#[derive(Default)]
struct Answers<'a> {
    all: Vec<Answer<'a>>,
    index: FxHashMap<&'a str, usize>,
    last: usize,
}

#[derive(Default)]
struct Answer<'a> {
    hosts: &'a str,
    /// The lines so far of an object that is not yet whole.
    json: String,
    depth: isize,
    is_read: bool,
    complaint: Option<&'a str>,
}

impl<'a> Answers<'a> {
    fn of(&mut self, hosts: &'a str) -> &mut Answer<'a> {
        if self.all.get(self.last).is_none_or(|last| last.hosts != hosts) {
            self.last = *self.index.entry(hosts).or_insert(self.all.len());
            if self.last == self.all.len() {
                self.all.push(Answer { hosts, ..Answer::default() });
            }
        }
        &mut self.all[self.last]
    }

    fn finish(self) -> Result<Option<String>> {
        if let Some(open) = self.all.iter().find(|answer| !answer.json.is_empty()) {
            bail!("the response of {} is truncated", open.hosts);
        }
        let mut failed = self.all.iter().filter(|answer| !answer.is_read);
        Ok(failed.next().map(|first| {
            let (complaint, others) = (quoted(first.complaint.unwrap_or_default()), failed.count());
            let others = if others > 0 { format!(", and {others} more gave no JSON") } else { String::new() };
            format!("left out: {} printed {complaint}{others}", first.hosts)
        }))
    }
}

impl Answer<'_> {
    /// Returns whether the object is now whole. It is on one line, or has its braces at lines' ends.
    fn push(&mut self, line: &str) -> bool {
        let (opens, closes) = (line.ends_with('{'), line.starts_with('}'));
        if self.json.is_empty() {
            self.json.reserve(if opens { 1024 } else { 0 });
            self.depth = 0;
        }
        self.json.push_str(line);
        self.depth += isize::from(opens) - isize::from(closes);
        self.depth <= 0
    }
}
