//! Finds the runs that began and gave no result, among the lines that have one label.

use std::mem::take;

use super::line::Line;

const ERROR: &str = "HPL ERROR";

#[derive(Default)]
pub(crate) struct Progress {
    /// The cause of each run's end, if the log tells.
    lost: Vec<Option<String>>,
    /// Banners that no result has followed. Runs that print at the same time have one each.
    open: usize,
    latest: Step,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Step {
    #[default]
    None,
    /// With how many of netlib's banners may still follow in the same run.
    Banner(usize),
    Result,
    Crash,
}

impl Progress {
    pub(crate) fn add(&mut self, line: &Line) {
        if let (Line::Banner { is_netlibs: true, .. }, Step::Banner(nested @ 1..)) = (line, self.latest) {
            self.latest = Step::Banner(nested - 1);
            return;
        }
        match *line {
            Line::Banner { nested, .. } => {
                if self.latest == Step::Result {
                    self.give_up();
                }
                (self.open, self.latest) = (self.open + 1, Step::Banner(nested));
            }
            Line::Error { .. } => self.crash(ERROR),
            Line::Signal(signal) => self.crash(signal),
            Line::Complaint(words) => {
                if let Some(Some(cause)) =
                    self.lost.last_mut().filter(|cause| cause.as_deref() == Some(ERROR))
                {
                    words.clone_into(cause);
                }
            }
            Line::Heading(_) | Line::Row(_) | Line::Check(_) | Line::Problem(_) | Line::Rate(_) => {
                self.latest = Step::Result;
            }
        }
    }

    pub(crate) fn count_results(&mut self, results: usize) {
        self.open = self.open.saturating_sub(results);
    }

    pub(crate) fn finish(mut self) -> Vec<Option<String>> {
        self.give_up();
        self.lost
    }

    /// The other ranks and the launcher repeat the news, so only the first line of it counts.
    fn crash(&mut self, cause: &str) {
        if self.latest != Step::Crash {
            self.lost.push(Some(cause.to_owned()));
            (self.open, self.latest) = (self.open.saturating_sub(1), Step::Crash);
        }
    }

    fn give_up(&mut self) {
        self.lost.extend(vec![None; take(&mut self.open)]);
    }
}
