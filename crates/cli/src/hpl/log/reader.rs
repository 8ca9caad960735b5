//! A whole log, which may hold many runs and anything else.

use console::strip_ansi_codes;
use indexmap::IndexMap;
use itertools::Itertools;
use memchr::{memchr2, memchr3_iter, memmem, memrchr2};

use super::label;
use super::line::{COMPLAINT, Line, SIGNALS};
use super::solve::{Gap, Solve};
use super::stream::Stream;

/// Slurm's words for why it ended a step, and ours. The first that is in a log counts.
const KILLS: [(&str, &str); 7] = [
    (" DUE TO TIME LIMIT", "time limit"),
    (" DUE TO NODE FAILURE", "node failure"),
    (" DUE TO PREEMPTION", "preempted"),
    (": Out Of Memory", "out of memory"),
    (" oom-kill event", "out of memory"),
    (" oom_kill event", "out of memory"),
    (" CANCELLED AT ", CANCELLED),
];
/// Slurm also says this of the other ranks when one has failed.
pub(crate) const CANCELLED: &str = "cancelled";

/// The results and failures in one log.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Log {
    pub(crate) solves: Vec<Solve>,
    pub(crate) gaps: Vec<Gap>,
    /// Why Slurm ended the run, if the log tells.
    pub(crate) kill: Option<&'static str>,
    /// If there is no result, HPL's own error message.
    pub(crate) fault: Option<String>,
    /// If there is no result, the first line that speaks of an error.
    pub(crate) hint: Option<String>,
}

impl Log {
    /// Parses a log. Unknown lines are ignored.
    pub fn parse(text: &str) -> Self {
        let has = |words: &str| memmem::find(text.as_bytes(), words.as_bytes()).is_some();
        let kill = KILLS.iter().find(|(words, _)| has(words)).map(|&(_, cause)| cause);
        let mut log = Self { kill, ..Self::default() };
        let streams = streams(text);
        let has_several = streams.len() > 1;
        for (label, stream) in streams {
            let (solves, gaps) =
                stream.finish(Some(shorten(&label)).filter(|label| has_several && !label.is_empty()));
            log.solves.extend(solves);
            log.gaps
                .extend(gaps.into_iter().map(|gap| Gap { crash: gap.crash.as_deref().map(shorten), ..gap }));
        }
        if log.solves.is_empty() {
            log.fault = own_error(text);
            log.hint = text.lines().find(|line| line.to_ascii_lowercase().contains("error")).map(shorten);
        }
        log
    }

    /// Why a result that it has cannot be read.
    pub(crate) fn damage(&self) -> Option<&str> {
        self.gaps.iter().find_map(|gap| gap.damage.as_deref())
    }
}

/// Sorts the lines by the labels that srun, pdsh, mpirun or grep have put in front of them.
fn streams(text: &str) -> IndexMap<String, Stream> {
    let plain = candidate_lines(text).map(strip_ansi_codes).collect_vec();
    let lines = plain.iter().filter_map(|line| Line::parse(line));
    let lines = lines.map(|(label, line)| (label::plain(label), line)).collect_vec();
    // In labels that never repeat, the numbers count lines and do not tell runs apart.
    let has_checks = lines.iter().any(|(_, line)| matches!(line, Line::Check(_)));
    let own_lines = lines.iter().filter(|(_, line)| !line.is_aside());
    let are_counted = has_checks && own_lines.map(|(label, _)| label).all_unique();
    let mut streams = IndexMap::<String, Stream>::new();
    for (label, line) in lines {
        let label = if are_counted { label::without_counters(&label) } else { label };
        if line.is_aside() {
            let owner = label::owners(&label).find_map(|owner| streams.get_index_of(owner));
            if let Some(owner) = owner.or((streams.len() == 1).then_some(0)) {
                streams[owner].add(line);
            }
        } else {
            streams.entry(label).or_default().add(line);
        }
    }
    streams
}

/// The lines with a `W`, `/` or `L`, and those about a crash. Lines of progress, the bulk of a long
/// log, are neither.
fn candidate_lines(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let crashes = SIGNALS.iter().chain([&COMPLAINT]).map(|words| memmem::find_iter(bytes, words)).kmerge();
    let mut end = 0;
    memchr3_iter(b'W', b'/', b'L', bytes).merge(crashes).filter_map(move |found| {
        if found < end {
            return None;
        }
        let start = memrchr2(b'\n', b'\r', &bytes[..found]).map_or(0, |newline| newline + 1);
        end = memchr2(b'\n', b'\r', &bytes[found..]).map_or(bytes.len(), |length| found + length);
        Some(&text[start..end])
    })
}

fn own_error(text: &str) -> Option<String> {
    let (_, after) = text.split_once("HPL ERROR")?;
    after.lines().find_map(|line| Some(shorten(line.split_once(COMPLAINT)?.1.split_once("<<<")?.0)))
}

fn shorten(line: &str) -> String {
    line.trim().chars().take(160).collect()
}
