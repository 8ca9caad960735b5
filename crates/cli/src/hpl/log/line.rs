//! The lines of HPL's output that count.

use itertools::Itertools;

use super::solve::Solve;
use crate::hpl::problem::Problem;

const NVIDIAS_BANNERS: [&str; 3] = ["HPL-NVIDIA", "HPL-AI-NVIDIA", "HPL-MxP-NVIDIA"];
const HPCCS_BANNER: &str = "This is the DARPA/DOE HPC Challenge Benchmark";
const NETLIBS_BANNER: &str = "High-Performance Linpack benchmark";
/// How the line starts that says what an `HPL ERROR` is about.
pub(crate) const COMPLAINT: &str = ">>>";
/// What shells and launchers say of a program that has crashed.
pub(crate) const SIGNALS: [&str; 5] =
    ["Segmentation fault", "Illegal instruction", "Bus error", "Floating point exception", "Aborted"];
/// NVIDIA's HPL-AI starts each row with this.
const MIXED_PRECISION: &str = "HPL_AI";

pub(crate) enum Line<'a> {
    /// `nested` says how many of netlib's the same run may print below its own.
    Banner {
        is_netlibs: bool,
        nested: usize,
    },
    /// `HPL ERROR`, which every rank may print.
    Error {
        is_rank_0: bool,
    },
    Complaint(&'a str),
    Signal(&'static str),
    /// `None` if it lacks a column that is needed.
    Heading(Option<Columns>),
    Row(Row<'a>),
    Check(Check),
    /// NVIDIA's HPL-MxP has no table, but a line for the problem and one for the rate.
    Problem(Problem),
    Rate(f64),
}

/// Where a row's numbers are.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    count: usize,
    /// Of N, NB, P and Q.
    problem: [usize; 4],
    time: usize,
    gflops: usize,
    /// The last column of Gflops. In HPL-AI the first leaves out the refinement, and is not its result.
    final_gflops: usize,
}

pub(crate) struct Row<'a> {
    variant: &'a str,
    numbers: Vec<&'a str>,
    is_mixed_precision: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Check {
    pub(crate) residual: Option<f64>,
    pub(crate) passed: bool,
    /// The second or third of the checks that HPL 1.0 makes.
    pub(crate) is_further: bool,
    /// HPL-MxP's, which comes before its result.
    pub(crate) leads: bool,
}

impl<'a> Line<'a> {
    /// The line, and the label in front of it.
    pub(crate) fn parse(line: &'a str) -> Option<(&'a str, Self)> {
        if let Some((label, rest)) = line.split_once("||Ax-b||") {
            Some((label, Self::Check(Check::parse(rest)?)))
        } else if let Some((label, titles)) = line.split_once("T/V") {
            titles.split_whitespace().contains(&"NB").then(|| (label, Self::Heading(Columns::parse(titles))))
        } else if let Some((label, rest)) = line.split_once("GFLOPS =") {
            // The rate of the factorisation alone follows on a line of its own.
            let rate = measure(rest.split(',').next()?.trim()).filter(|_| !label.ends_with("LU "))?;
            Some((label, Self::Rate(rate)))
        } else if line.contains("NPROW =") {
            let (label, _) = line.split_once("N =")?;
            Some((label, Self::Problem(settings(&line[label.len()..])?)))
        } else if let Some((label, banner)) = banner(line) {
            // Otherwise it is a sentence about HPL.
            (label.is_empty() || label.ends_with([':', ']'])).then_some((label, banner))
        } else if let Some((label, rest)) = line.split_once("HPL ERROR") {
            let rank = rest.split_once('#').and_then(|(_, rest)| rest.split(',').next());
            Some((label, Self::Error { is_rank_0: rank.is_none_or(|rank| rank.trim() == "0") }))
        } else if let Some((label, rest)) = line.split_once(COMPLAINT) {
            Some((label, Self::Complaint(rest.split_once("<<<")?.0.trim())))
        } else {
            let signal = |&signal: &&'static str| Some((line.split_once(signal)?.0, Self::Signal(signal)));
            Row::find(line)
                .map(|(label, row)| (label, Self::Row(row)))
                .or_else(|| SIGNALS.iter().find_map(signal))
        }
    }

    /// Whether it may come from another rank or from the launcher, and so with another label than its run's.
    pub(crate) fn is_aside(&self) -> bool {
        matches!(self, Self::Error { is_rank_0: false } | Self::Complaint(_) | Self::Signal(_))
    }
}

/// NVIDIA's name starts other lines too, but only in the banner does a version follow.
fn banner(line: &str) -> Option<(&str, Line<'_>)> {
    if let Some((label, rest)) = NVIDIAS_BANNERS.iter().find_map(|name| line.split_once(name)) {
        let has_version = rest.split_whitespace().next()?.contains(|letter: char| letter.is_ascii_digit());
        return has_version.then_some((label.trim_end(), Line::Banner { is_netlibs: false, nested: 1 }));
    }
    if let Some((label, _)) = line.split_once(HPCCS_BANNER) {
        return Some((label.trim_end(), Line::Banner { is_netlibs: false, nested: 2 }));
    }
    let start = line.find(NETLIBS_BANNER)?;
    Some((
        line[..line.find("HPLinpack").unwrap_or(start)].trim_end(),
        Line::Banner { is_netlibs: true, nested: 0 },
    ))
}

/// From `N = 1024, NB = 128, NPROW = 2, NPCOL = 2`.
fn settings(line: &str) -> Option<Problem> {
    let value = |wanted| {
        let mut settings = line.split(',').filter_map(|setting| setting.split_once('='));
        settings.find(|(name, _)| name.trim() == wanted).map(|(_, value)| value.trim())
    };
    problem([value("N")?, value("NB")?, value("NPROW")?, value("NPCOL")?])
}

fn problem([n, nb, p, q]: [&str; 4]) -> Option<Problem> {
    Some(Problem { n: n.parse().ok()?, nb: nb.parse().ok()?, p: p.parse().ok()?, q: q.parse().ok()? })
}

fn measure(word: &str) -> Option<f64> {
    word.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

/// Leaves out what stands in parentheses, such as the rate of each GPU.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(')').flat_map(|part| part.split('(').next()).flat_map(str::split_whitespace)
}

impl Columns {
    fn parse(titles: &str) -> Option<Self> {
        let titles = words(titles).map(str::to_ascii_lowercase).collect_vec();
        let find = |wanted: &str| titles.iter().position(|title| title == wanted);
        let mut rates = titles.iter().positions(|title| title.starts_with("gflop") && !title.contains("gpu"));
        let gflops = rates.next()?;
        Some(Self {
            count: titles.len(),
            problem: [find("n")?, find("nb")?, find("p")?, find("q")?],
            time: find("time")?,
            gflops,
            final_gflops: rates.next_back().unwrap_or(gflops),
        })
    }

    /// For a row without its heading, as grep leaves it: the time is the first number with a point.
    fn of_row(row: &Row) -> Option<Self> {
        let time = row.numbers.iter().position(|number| number.contains('.')).filter(|&time| time >= 4)?;
        let (count, gflops) = (row.numbers.len(), time + 1);
        let problem = [time - 4, time - 3, time - 2, time - 1];
        // HPL-AI adds the refinement's time, at times its iterations, and the rate with them.
        let fits = count == gflops + 1 || row.is_mixed_precision && count > gflops + 2;
        fits.then_some(Self { count, problem, time, gflops, final_gflops: count - 1 })
    }
}

impl<'a> Row<'a> {
    fn find(line: &'a str) -> Option<(&'a str, Self)> {
        line.match_indices('W').find_map(|(start, _)| {
            let (label, rest) = line.split_at(start);
            if label.ends_with(|last: char| last.is_ascii_alphanumeric()) {
                return None;
            }
            let mut words = words(rest);
            let variant = words.next().filter(|variant| {
                variant.bytes().all(|byte| byte.is_ascii_alphanumeric())
                    && variant.bytes().any(|byte| byte.is_ascii_digit())
            })?;
            let numbers = words.take_while(|word| measure(word).is_some()).collect_vec();
            let own_label = label.trim_end().strip_suffix(MIXED_PRECISION);
            let row = Self { variant, numbers, is_mixed_precision: own_label.is_some() };
            (row.numbers.len() >= 4).then_some((own_label.unwrap_or(label), row))
        })
    }

    /// A row with more numbers than `heading` has titles is not that heading's.
    pub(crate) fn read(&self, heading: Option<Columns>) -> Option<Solve> {
        let columns = heading.filter(|columns| self.numbers.len() <= columns.count);
        let columns = columns.or_else(|| Columns::of_row(self))?;
        let numbers = self.numbers.get(..columns.count)?;
        let [seconds, first, gflops] =
            [columns.time, columns.gflops, columns.final_gflops].map(|at| measure(numbers[at]));
        let (seconds, first, gflops) = (seconds?, first?, gflops?);
        let seconds = if first == gflops { seconds } else { hundredths(seconds * first / gflops)? };
        Some(Solve::new(self.variant, problem(columns.problem.map(|at| numbers[at]))?, seconds, gflops))
    }
}

/// HPL-MxP prints no time beside its rate, which it takes from the time as HPL does.
pub(crate) fn mixed_precision_solve(problem: Problem, gflops: f64) -> Option<Solve> {
    let n = problem.n as f64;
    let seconds = hundredths((2.0 / 3.0 * n + 1.5) * n * n / 1e9 / gflops)?;
    Some(Solve::new("HPL-MxP", problem, seconds, gflops))
}

fn hundredths(seconds: f64) -> Option<f64> {
    Some((seconds * 100.0).round() / 100.0).filter(|seconds| seconds.is_finite())
}

impl Check {
    /// `rest` follows `||Ax-b||`.
    fn parse(rest: &str) -> Option<Self> {
        let (formula, outcome) = rest.split_once('=')?;
        let failed = outcome.contains("FAILED");
        let residual = measure(outcome.split_whitespace().next()?);
        let is_further = formula.contains("||x||") && !formula.contains('+');
        // A build with fast arithmetic can pass a residual that is not a number.
        (failed || outcome.contains("PASSED")).then_some(Self {
            residual,
            passed: !failed && residual.is_some(),
            is_further,
            leads: formula.contains("EPS"),
        })
    }
}
