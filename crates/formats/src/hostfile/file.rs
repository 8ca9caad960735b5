//! A launcher's hostfile: its comments, its title, and the checks that span lines.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::hostlist::Hosts;
use topo_order_core::text::quoted;
use topo_order_core::topology::some_of;

use super::Builder;
use super::line::{self, is_number, split_words};
use crate::table::{find_error_value, get_host_priority, has_digit, is_rule, is_total_row, normalize_name};

/// The start of a line shows whether it is a title or a row of a table.
const MAX_SAMPLE_BYTES: usize = 4096;

pub(crate) fn read_lines(text: &str, builder: &mut Builder) -> Result<()> {
    let text = remove_block_comments(text)?;
    let (possible_title, header, first_rows, unlike_names) = Default::default();
    let mut file = File { builder, possible_title, header, first_rows, unlike_names };
    for (line, line_number) in text.lines().zip(1..) {
        file.add_line(line, line_number).with_context(|| format!("line {line_number}: {}", quoted(line)))?;
    }
    file.finish()
}

struct File<'a> {
    builder: &'a mut Builder,
    /// The first host and its line, if it stands alone and could also be a title.
    possible_title: Option<(&'a str, usize)>,
    /// The header of the only column, which joined files repeat.
    header: Option<&'a str>,
    /// The first row such as `n1,8`, and the first such as `n2,` or `n2,n3`.
    first_rows: [Option<&'a str>; 2],
    /// For each line that lists names of different forms, the first name that differs, and the line.
    unlike_names: Vec<(&'a str, usize)>,
}

impl<'a> File<'a> {
    fn add_line(&mut self, line: &'a str, line_number: usize) -> Result<()> {
        if let Some((name, slot_count)) = line::parse_common_line(line) {
            return self.builder.add_slots(name, slot_count).map(drop);
        }
        let line = remove_comment(line)?;
        let Some(first_word) = split_words(line).next() else { return Ok(()) };
        if self.header == Some(line) || is_rule(line.as_bytes()) || is_total_row(split_words(line)) {
            return Ok(());
        }
        let sample = &line[..line.floor_char_boundary(MAX_SAMPLE_BYTES)];
        if self.builder.hosts.is_empty() && !sample.contains(['=', '*']) {
            let name = normalize_name(line);
            // `node` is a plausible name of a host, and so are `server` and `machine`.
            if get_host_priority(&name).is_some_and(|priority| priority <= 2) && name != "node" {
                self.header = Some(line);
                return Ok(());
            }
            let word_count = split_words(line).take(3).count();
            let is_capitalized = !first_word.starts_with(|first: char| first.is_ascii_lowercase());
            let has_count = word_count == 2 && split_words(line).any(|word| word.parse::<u32>().is_ok());
            if first_word.contains('@') && line.contains(['$', '~'])
                || is_capitalized
                    && !has_digit(first_word)
                    && word_count > 1
                    && line.contains(' ')
                    && !has_count
            {
                log::warn!("line {line_number}: skipped {} as a title", quoted(line));
                return Ok(());
            }
            if word_count == 1 && !has_digit(line) && (is_capitalized || get_host_priority(&name).is_some()) {
                self.possible_title = Some((first_word.trim_end_matches(':'), line_number));
            }
        }
        self.check_row_form(sample, line_number)?;
        line::parse_line(line, |entry| self.builder.add_entry(entry))
    }

    /// srun's list of hosts `n1,n2` looks like a row of a table that lacks its header.
    fn check_row_form(&mut self, line: &'a str, line_number: usize) -> Result<()> {
        if line.contains(['=', ':', '*', '@']) {
            return Ok(());
        }
        let (mut words, first_word) = (split_words(line), split_words(line).next().unwrap_or_default());
        let has_count = words.nth(1).is_some_and(is_number);
        if line[line.rfind(']').unwrap_or(0)..].contains([',', ';', '|']) {
            self.first_rows[usize::from(!has_count)].get_or_insert(line);
        }
        if let [Some(with_count), Some(without_count)] = self.first_rows.map(|row| row.map(quoted)) {
            bail!(
                "{with_count} has a count, but {without_count} has none and is no header such as host,slots"
            );
        }
        let get_form =
            |name: &'a str| name.bytes().filter(|byte| byte.is_ascii_alphabetic() || *byte == b'.');
        let unlike_name = split_words(line).find(|&word| !get_form(word).eq(get_form(first_word)));
        self.unlike_names.extend(unlike_name.filter(|_| !has_count).map(|name| (name, line_number)));
        Ok(())
    }

    fn finish(self) -> Result<()> {
        if let [(_, line_number), _, ..] = self.unlike_names[..] {
            let names: Hosts = self.unlike_names.iter().map(|&(name, _)| name).unique().collect();
            bail!(
                "line {line_number}: {} may be hosts or a column that describes the hosts; add a header such as \
                 host,rack, or put each host on its own line",
                some_of(&names)
            );
        }
        let hosts = &mut self.builder.hosts;
        if let Some((word, line_number)) = self.possible_title
            && hosts.len() > 1
            && hosts.get(word).is_some_and(|host| host.slot_count == 1)
            && hosts.keys().skip(1).all(|name| has_digit(name))
        {
            ensure!(
                word.contains(char::is_uppercase) && get_host_priority(&normalize_name(word)).is_some(),
                "line {line_number}: {} may be a title or a host; write \"# {word}\" for a title, or \"{word}*1\" \
                 for a host",
                quoted(word)
            );
            hosts.shift_remove(word);
        }
        Ok(())
    }
}

/// Every launcher has `#` comments, and Open MPI has `//` too.
fn remove_comment(line: &str) -> Result<&str> {
    let start = line.find('#').into_iter().chain(line.find("//")).min().unwrap_or(line.len());
    if let Some(value) = find_error_value(&line.as_bytes()[start..]) {
        bail!("{value} is a spreadsheet's error value, expected a host or a count");
    }
    Ok(line[..start].trim())
}

/// Removes Open MPI's `/* comments */`, except for their line breaks.
fn remove_block_comments(text: &str) -> Result<Cow<'_, str>> {
    if !text.contains("/*") {
        return Ok(text.into());
    }
    let (mut output, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['#', '/']) {
        output += &rest[..start];
        rest = &rest[start..];
        if let Some(inside) = rest.strip_prefix("/*") {
            let describe = || format!("line {}: \"/*\" has no \"*/\"", output.matches('\n').count() + 1);
            let (comment, tail) = inside.split_once("*/").with_context(describe)?;
            output.extend(comment.matches('\n').chain([" "]));
            rest = tail;
        } else {
            let is_line_comment = rest.starts_with('#') || rest.starts_with("//");
            let length = if is_line_comment { rest.find('\n').unwrap_or(rest.len()) } else { 1 };
            output += &rest[..length];
            rest = &rest[length..];
        }
    }
    Ok((output + rest).into())
}
