//! The parts of a hostlist expression.

use anyhow::{Context, Result, bail, ensure};
use nom::bytes::complete::take_till;
use nom::character::complete::{char, space0, u64 as number};
use nom::combinator::{consumed, opt};
use nom::multi::{many_m_n, separated_list1};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use crate::limits;
use crate::text::{check_decoded, quoted};

/// `08-100`: every number is at least as wide as the low bound was written.
pub(crate) struct Span {
    pub(crate) low: u64,
    pub(crate) high: u64,
    pub(crate) width: usize,
}

/// `[1-3,7]` and the text that follows it.
pub(crate) struct Bracket<'a> {
    pub(crate) spans: Vec<Span>,
    pub(crate) after: &'a str,
}

/// One item of an expression, such as `rack[1-2]n[01-16]`.
pub(crate) struct Term<'a> {
    pub(crate) prefix: &'a str,
    pub(crate) brackets: Vec<Bracket<'a>>,
}

/// Whether `text` has only the characters of host names and of their ranges.
pub fn is_hostlist(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-[],".contains(&byte))
}

/// What comes before the first number in a name or a hostlist, if it has one. Hosts of one kind share it.
pub fn stem(name: &str) -> Option<&str> {
    name.find(|any: char| any.is_ascii_digit() || any == '[').map(|end| &name[..end])
}

/// An error, whether of the expression or of `visit`, names its place in the expression.
pub(crate) fn for_each_term(expression: &str, mut visit: impl FnMut(&Term) -> Result<()>) -> Result<()> {
    check_decoded(expression)?;
    // The ranges of a term are parsed before its names are counted.
    let is_too_long = expression.len() > limits::HOSTS && expression.matches(',').count() > limits::HOSTS;
    ensure!(!is_too_long, "more than {} names", limits::HOSTS);
    let mut read = |input| {
        let Some((rest, term)) = term(input).ok().filter(|(rest, _)| !rest.starts_with(['[', ']'])) else {
            bail!("brackets must come in pairs and hold numbers or ranges, as in n[1-3,7]");
        };
        visit(&term).map(|()| rest)
    };
    let mut rest = expression.trim_start_matches(is_separator);
    while !rest.is_empty() {
        let after = read(rest).with_context(|| format!("hostlist at {}", quoted(rest)))?;
        rest = after.trim_start_matches(is_separator);
    }
    Ok(())
}

impl Bracket<'_> {
    pub(crate) fn numbers(&self) -> impl Iterator<Item = (u64, usize)> {
        self.spans.iter().flat_map(|span| (span.low..=span.high).map(|number| (number, span.width)))
    }
}

impl Term<'_> {
    /// How many names there are, and how long the longest is.
    pub(crate) fn size(&self) -> Result<(usize, usize)> {
        let (mut count, mut longest) = (1usize, self.prefix.len());
        for bracket in &self.brackets {
            let (mut numbers, mut widest) = (0usize, 0);
            for Span { low, high, width } in &bracket.spans {
                ensure!(low <= high, "the range {low}-{high} is descending");
                numbers = numbers.saturating_add((high - low) as usize).saturating_add(1);
                widest = widest.max(*width).max(high.checked_ilog10().unwrap_or(0) as usize + 1);
            }
            count = count.saturating_mul(numbers);
            longest += widest + bracket.after.len();
        }
        Ok((count, longest))
    }
}

fn is_separator(character: char) -> bool {
    character == ',' || character.is_whitespace()
}

fn literal(input: &str) -> IResult<&str, &str> {
    take_till(|character| is_separator(character) || character == '[' || character == ']')(input)
}

fn span(input: &str) -> IResult<&str, Span> {
    (preceded(space0, consumed(number)), opt(preceded(char('-'), number)))
        .map(|((written, low), high): ((&str, _), _)| Span {
            low,
            high: high.unwrap_or(low),
            width: written.len(),
        })
        .parse(input)
}

fn term(input: &str) -> IResult<&str, Term<'_>> {
    let spans = delimited(char('['), separated_list1(char(','), span), char(']'));
    let bracket = (spans, literal).map(|(spans, after)| Bracket { spans, after });
    let (rest, prefix) = literal(input)?;
    // Plain names are the bulk of a fragmented list, and need no allocation.
    let (rest, brackets) = if rest.starts_with('[') {
        many_m_n(0, limits::NAME_BYTES, bracket).parse(rest)?
    } else {
        (rest, Vec::new())
    };
    Ok((rest, Term { prefix, brackets }))
}
