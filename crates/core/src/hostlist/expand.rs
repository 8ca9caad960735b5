//! From a hostlist expression to its names, in the order that libslurm gives them.

use std::str::FromStr;

use anyhow::{Result, ensure};

use super::fold::push_padded;
use super::hosts::Hosts;
use super::syntax::{Bracket, Term, for_each_term};
use crate::limits;

impl FromStr for Hosts {
    type Err = anyhow::Error;

    fn from_str(expression: &str) -> Result<Self> {
        let mut hosts = Self::default();
        hosts.push_expression(expression)?;
        Ok(hosts)
    }
}

impl Hosts {
    /// Appends the names of a hostlist expression.
    pub fn push_expression(&mut self, expression: &str) -> Result<()> {
        for_each_term(expression, |term| self.push_term(term))
    }

    pub(super) fn push_term(&mut self, term: &Term) -> Result<()> {
        let (count, longest) = term.size()?;
        ensure!(
            longest <= limits::NAME_BYTES,
            "a name of {longest} bytes is longer than {} bytes",
            limits::NAME_BYTES
        );
        ensure!(count <= limits::HOSTS.saturating_sub(self.len()), "more than {} names", limits::HOSTS);
        ensure!(
            self.lines.len() + count * longest <= limits::HOSTLIST_BYTES,
            "the names take more than {} MiB",
            limits::HOSTLIST_BYTES >> 20
        );
        self.lines.reserve(count * (longest + 1));
        self.ends.reserve(count);
        match term.brackets.split_last() {
            None => self.push(term.prefix),
            Some((last, outer)) => self.push_product(term.prefix, outer, "", last),
        }
        Ok(())
    }

    /// The last bracket varies fastest. Of the others, the first varies fastest, as in libslurm.
    fn push_product(&mut self, prefix: &str, outer: &[Bracket], middle: &str, last: &Bracket) {
        let Some((slowest, outer)) = outer.split_last() else {
            let start = [prefix, middle].concat();
            for (number, width) in last.numbers() {
                self.lines.push_str(&start);
                push_padded(&mut self.lines, number, width);
                self.lines.push_str(last.after);
                self.end_name();
            }
            return;
        };
        for (number, width) in slowest.numbers() {
            let middle = format!("{number:0width$}{}{middle}", slowest.after);
            self.push_product(prefix, outer, &middle, last);
        }
    }
}
