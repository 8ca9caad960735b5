//! What srun, pdsh, mpirun, grep or a logger has put in front of a line.

use itertools::Itertools;

/// The part that all lines of a run share. It lacks stamps, such as `2026-01-02`, `10:11:12` or
/// `[1767348672.5]`, and its last colon, or the dash that grep puts in its place.
pub(crate) fn plain(label: &str) -> String {
    let is_stamp = |word: &str| {
        let word = word.trim_matches(['[', ']', ':', ',']);
        let parts = |separator| word.split(separator).count();
        word.bytes().all(|byte| byte.is_ascii_digit() || b"-+:.,/TZ".contains(&byte))
            && (parts(':') > 2 || parts('-') == 3 || parts('/') == 3 || parts('.') == 2)
    };
    let label = label.split_whitespace().filter(|word| !is_stamp(word)).join(" ");
    // grep writes `FILE-12-` for a line around a match, and `FILE:12:` for the match.
    let numbered = label.strip_suffix('-').and_then(|rest| rest.rsplit_once('-'));
    match numbered.filter(|(_, number)| is_counter(number)) {
        Some((file, number)) => format!("{file}:{number}"),
        None => label.trim_end_matches([':', '-']).replace("<stderr>", "<stdout>"),
    }
}

/// Leaves out what may be a line's number or the seconds gone by. A name such as `n2` stays.
pub(crate) fn without_counters(label: &str) -> String {
    label.split([' ', ':']).filter(|field| !field.is_empty() && !is_counter(field)).join(" ")
}

/// The labels that a line about a crash may belong to, as in `n2: sh: ` and `srun: error: task 2: `.
pub(crate) fn owners(label: &str) -> impl Iterator<Item = &str> {
    let words = || label.split(' ').map(|word| word.trim_end_matches(':'));
    [Some(label), words().next(), words().next_back()].into_iter().flatten()
}

/// No line has the number 0, so that is a rank.
fn is_counter(field: &str) -> bool {
    let number = field.trim_matches(['[', ']', '(', ')', '+']).trim_end_matches(['m', 's']);
    number != "0" && number.starts_with(|first: char| first.is_ascii_digit()) && number.parse::<f64>().is_ok()
}
