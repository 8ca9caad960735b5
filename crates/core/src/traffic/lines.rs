//! The lines of a file of traffic.

/// What stands further down a file does not tell its format.
const MAX_PREAMBLE_LINES: usize = 1000;

/// The lines that are not empty, and their numbers.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    text.lines().map(str::trim_ascii).zip(1..).filter(|(line, _)| !line.is_empty())
}

/// The non-empty lines that can identify the format.
pub fn first_lines(text: &str) -> impl Iterator<Item = &str> {
    lines(text).take(MAX_PREAMBLE_LINES).map(|(line, _)| line)
}
