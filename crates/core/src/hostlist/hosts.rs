//! A list of names.

use std::fmt;
use std::ops::Index;

use serde::{Deserialize, Serialize};

use super::fold::fold;

/// Names in order, repeats included. They share one buffer, since there can be millions.
///
/// It parses from a hostlist expression and displays as one.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hosts {
    /// Each name followed by a newline.
    pub(super) lines: String,
    pub(super) ends: Vec<usize>,
}

impl Hosts {
    /// The number of names.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether the list has no names.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The names in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| &self[index])
    }

    /// The names, one a line.
    pub fn lines(&self) -> &str {
        &self.lines
    }

    /// Appends one name, without expanding it.
    pub fn push(&mut self, name: &str) {
        self.lines.push_str(name);
        self.end_name();
    }

    pub(super) fn end_name(&mut self) {
        self.ends.push(self.lines.len());
        self.lines.push('\n');
    }
}

impl Index<usize> for Hosts {
    type Output = str;

    fn index(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        &self.lines[start..self.ends[index]]
    }
}

impl<S: AsRef<str>> FromIterator<S> for Hosts {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut hosts = Self::default();
        names.into_iter().for_each(|name| hosts.push(name.as_ref()));
        hosts
    }
}

impl fmt::Display for Hosts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&fold(self.iter()))
    }
}

impl fmt::Debug for Hosts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}
