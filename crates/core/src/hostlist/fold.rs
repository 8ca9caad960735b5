//! From names to the hostlist expression that expands to them, in the same order.

use itertools::Itertools;

/// libslurm refuses a longer range.
const LONGEST_RANGE: u64 = 1 << 16;
/// The most digits that always fit in a `u64`.
const MOST_DIGITS: usize = 19;

/// Names that count upwards, or one name that does not end in a number.
struct Run<'a> {
    prefix: &'a str,
    /// The digits of the first name; empty if it has none.
    first: &'a str,
    low: u64,
    high: u64,
}

/// Writes names as a hostlist expression, and keeps their order, repeats and padding.
pub fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut runs = names.into_iter().map(Run::of).coalesce(Run::join).peekable();
    let (mut expression, mut in_brackets) = (String::new(), false);
    while let Some(run) = runs.next() {
        let more = runs.peek().is_some_and(|next| run.shares_brackets_with(next));
        if !expression.is_empty() {
            expression.push(',');
        }
        if !in_brackets {
            expression.push_str(run.prefix);
            in_brackets = more || run.high > run.low;
            expression.extend(in_brackets.then_some('['));
        }
        expression.push_str(run.first);
        if run.high > run.low {
            expression.push('-');
            push_padded(&mut expression, run.high, run.first.len());
        }
        if in_brackets && !more {
            expression.push(']');
            in_brackets = false;
        }
    }
    expression
}

/// Whether a range that has `name` in it goes on with `next`.
pub(super) fn follows(name: &str, next: &str) -> bool {
    Run::of(name).join(Run::of(next)).is_ok()
}

/// Appends a number with leading zeros up to `width`.
pub(super) fn push_padded(text: &mut String, number: u64, width: usize) {
    let mut buffer = std::fmt::NumBuffer::new();
    let digits = number.format_into(&mut buffer);
    (digits.len()..width).for_each(|_| text.push('0'));
    text.push_str(digits);
}

impl<'a> Run<'a> {
    fn of(name: &'a str) -> Self {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        let (prefix, first) = name.split_at(name.len() - if digits <= MOST_DIGITS { digits } else { 0 });
        let number = first.parse().unwrap_or(0);
        Self { prefix, first, low: number, high: number }
    }

    fn shares_brackets_with(&self, other: &Self) -> bool {
        !self.first.is_empty() && !other.first.is_empty() && self.prefix == other.prefix
    }

    fn join(self, next: Self) -> Result<Self, (Self, Self)> {
        let (width, next_width) = (self.first.len(), next.first.len());
        let joins = next.low == self.high + 1
            && (next_width == width || next_width > width && !next.first.starts_with('0'))
            && next.low - self.low < LONGEST_RANGE
            && self.shares_brackets_with(&next);
        if joins { Ok(Self { high: next.low, ..self }) } else { Err((self, next)) }
    }
}
