//! What separates the cells of a row.

/// The later of two wins a tie, since numbers and hostlists can contain commas.
const SEPARATOR_BYTES: [u8; 4] = *b",|;\t";
const MAX_SAMPLE_LINE_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Separator {
    /// A comma, semicolon or tab, with CSV quoting.
    Csv(u8),
    /// `|` or another of sacct's delimiters, without quoting.
    Literal(String),
    /// Any run of whitespace.
    Spaces,
    /// The width in bytes of each column. One space follows each.
    Aligned(Vec<usize>),
}

impl Separator {
    pub(crate) fn from_delimiter(delimiter: &str) -> Self {
        match *delimiter.as_bytes() {
            [byte @ (b',' | b';' | b'\t')] => Self::Csv(byte),
            _ => Self::Literal(delimiter.to_owned()),
        }
    }

    /// The separator that most `lines` contain. Spaces count only in a line that has a digit and
    /// no other separator, which keeps most titles out of the vote.
    pub(crate) fn detect<'a>(lines: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut line_counts, mut spaced_line_count) = ([0; 4], 0);
        for line in lines {
            let line = &line[..line.floor_char_boundary(MAX_SAMPLE_LINE_BYTES)];
            let is_present = find_separators(line);
            line_counts.iter_mut().zip(is_present).for_each(|(count, found)| *count += usize::from(found));
            let is_spaced = is_present == [false; 4] && line.trim().contains(' ') && super::has_digit(line);
            spaced_line_count += usize::from(is_spaced);
        }
        match SEPARATOR_BYTES.into_iter().zip(line_counts).max_by_key(|&(_, count)| count) {
            Some((byte, count)) if count >= spaced_line_count.max(1) => {
                Self::from_delimiter(&char::from(byte).to_string())
            }
            _ => Self::Spaces,
        }
    }
}

/// Which of `SEPARATOR_BYTES` occur outside quotes and a hostlist's brackets.
fn find_separators(line: &str) -> [bool; 4] {
    let (mut is_present, mut in_quotes, mut in_brackets) = ([false; 4], false, false);
    for byte in line.bytes() {
        in_quotes ^= byte == b'"';
        in_brackets = byte == b'[' || in_brackets && byte != b']';
        if let Some(index) = SEPARATOR_BYTES.iter().position(|&separator| separator == byte) {
            is_present[index] |= !in_quotes && !in_brackets;
        }
    }
    is_present
}
