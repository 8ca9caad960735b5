//! Finds the names of hostlist expressions in one long list, a whole range at a time.

use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::fold::{follows, push_padded};
use super::hosts::Hosts;
use super::syntax::{Span, Term, for_each_term};
use crate::limits;

/// Finds the names of a hostlist expression in a known list, without expanding the expression.
pub struct NameIndex {
    positions: FxHashMap<Box<str>, u32>,
    /// For each name, how many from it on count upwards, as in one range.
    range_lengths: Vec<u32>,
}

/// The result for a part of an expression.
#[derive(Debug, PartialEq)]
pub enum Found<'a> {
    /// Positions in the list.
    Known(Range<usize>),
    Unknown(&'a str),
}

impl NameIndex {
    /// It is fastest if `hosts` are sorted by their numbers. They must not repeat a name.
    pub fn new(hosts: &Hosts) -> Self {
        let mut range_lengths = vec![1; hosts.len()];
        for next in (1..hosts.len()).rev().filter(|&next| follows(&hosts[next - 1], &hosts[next])) {
            range_lengths[next - 1] += range_lengths[next];
        }
        Self { positions: hosts.iter().map(Box::from).zip(0..).collect(), range_lengths }
    }

    /// The index of `name` in the known list.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).map(|&position| position as usize)
    }

    /// Calls `visit` for all the names of `expression`, in their order.
    pub fn find(&self, expression: &str, mut visit: impl FnMut(Found)) -> Result<()> {
        let (mut name, mut room) = (String::new(), limits::HOSTS);
        for_each_term(expression, |term @ Term { prefix, brackets }| {
            let (count, _) = term.size()?;
            ensure!(count <= room, "more than {} names", limits::HOSTS);
            room -= count;
            match &brackets[..] {
                [] => visit(self.find_name(prefix, 1)),
                [only] if only.after.is_empty() && !prefix.ends_with(|last: char| last.is_ascii_digit()) => {
                    only.spans.iter().for_each(|span| self.find_span(prefix, span, &mut name, &mut visit));
                }
                _ => {
                    let mut names = Hosts::default();
                    names.push_term(term)?;
                    names.iter().for_each(|name| visit(self.find_name(name, 1)));
                }
            }
            Ok(())
        })
    }

    /// `name` is room to write in.
    fn find_span(&self, prefix: &str, span: &Span, name: &mut String, visit: &mut impl FnMut(Found)) {
        let mut left = (span.high - span.low) as usize + 1;
        while left > 0 {
            prefix.clone_into(name);
            push_padded(name, span.high - (left as u64 - 1), span.width);
            let found = self.find_name(name, left);
            left -= if let Found::Known(positions) = &found { positions.len() } else { 1 };
            visit(found);
        }
    }

    /// The name, and those that count up from it: `most` in all, or as many as the list has.
    fn find_name<'a>(&self, name: &'a str, most: usize) -> Found<'a> {
        match self.position(name) {
            Some(first) => Found::Known(first..first + most.min(self.range_lengths[first] as usize)),
            None => Found::Unknown(name),
        }
    }
}
