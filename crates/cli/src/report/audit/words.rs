//! The findings in sentences.

use itertools::Itertools;
use topo_order_core::placement::SlurmOrder;

use crate::audit::{Change, Findings, Kind, Named, Totals};
use crate::report::kit::{amount, clip, count, percent};

pub(crate) const KEY: &str = "\
\"leaves\" is the mean number of leaf switches that the jobs used, and \"fewest\" how many could have held them.
\"changed\" counts the jobs whose ranks would move, and \"share\" is their part of the node-hours.
\"gain\" is the mean cut in their hop-bytes. Means are weighted by node-hours.";
pub(crate) const CAVEAT: &str = "Hop-bytes (traffic times links crossed) are a model, here for a ring of ranks, and not a \
                          predicted speed-up.";

pub(crate) fn title(total: &Totals) -> String {
    format!("{} replayed, with {} node-hours", count(total.jobs, "job", "jobs"), hours(total.node_hours))
}

/// The verdict comes first.
pub(crate) fn summary(Findings { total, slurm_order, .. }: &Findings) -> Vec<String> {
    if total.jobs == 0 {
        return vec!["No job could be replayed.".to_owned()];
    }
    let effect = |change: &Change| match change.jobs {
        0 => "would change no job".to_owned(),
        jobs => format!(
            "would change {}, with {} of the node-hours, and cut their hop-bytes by {}",
            count(jobs, "job", "jobs"),
            share(change.node_hours, total.node_hours),
            share(change.gain(), 1.0)
        ),
    };
    vec![
        format!("Ordering {}.", effect(&total.from_original)),
        match slurm_order {
            SlurmOrder::Listed => format!(
                "Where Slurm itself groups ranks by leaf (from 26.05, or with SwitchAsNodeRank),\nordering {}.",
                effect(&total.from_grouped)
            ),
            SlurmOrder::ByLeaf => "All gains are over this Slurm's own grouping of ranks by leaf.".to_owned(),
        },
        format!(
            "The jobs used {:.1} leaves, and {:.1} could have held them.",
            total.leaves(),
            total.fewest_leaves()
        ),
    ]
}

/// A sentence on each kind of job that calls for one. No list in it is wider than `width`.
pub(crate) fn notes(findings: &Findings, width: usize) -> Vec<String> {
    let note = |(&kind, named): (&Kind, &Named)| {
        let names = named.names.iter().map(String::as_str).chain(named.has_more.then_some("...")).join(",");
        let (jobs, names) = (|one, many| count(named.jobs, one, many), clip(&names, width));
        let hours = format!("{} node-hours", hours(named.node_hours));
        match kind {
            Kind::ArrayTask => {
                format!(
                    "Replayed one by one: {} of job arrays, with {hours} (arrays {names}).",
                    jobs("task", "tasks")
                )
            }
            Kind::Heterogeneous => format!(
                "Left out: {} of heterogeneous jobs, which cannot be ordered, with {hours} (jobs {names}).",
                jobs("component", "components")
            ),
            Kind::OnGoneNodes => {
                format!(
                    "Left out: {} on nodes that the topology lacks, with {hours} ({names}).",
                    jobs("job", "jobs")
                )
            }
            Kind::NeverRan => format!("Left out: {} that never ran ({names}).", jobs("job", "jobs")),
            Kind::NoRunTime => format!("Left out: {} of unknown run time ({names}).", jobs("job", "jobs")),
            Kind::Repeated => {
                format!("Left out: {} of jobs listed before ({names}).", jobs("repeat", "repeats"))
            }
            Kind::Unreadable => format!(
                "Left out: {} that cannot be divided into the header's columns ({names}). Save the jobs without \
                 JobName and other free text.",
                jobs("line", "lines")
            ),
        }
    };
    let gone = (!findings.gone.is_empty()).then(|| {
        let nodes = count(findings.gone.len(), "node", "nodes");
        format!("The topology lacks {nodes}: {}", clip(&findings.gone.to_string(), width))
    });
    findings.named.iter().map(note).chain(gone).collect()
}

pub(crate) fn hours(hours: f64) -> String {
    match hours {
        0.0 => "0".to_owned(),
        ..0.1 => format!("{hours:.3}"),
        ..100.0 => format!("{hours:.1}"),
        _ => amount(hours.round() as u64),
    }
}

pub(crate) fn share(part: f64, whole: f64) -> String {
    const FINE: f64 = 1e9;
    let parts = (part / whole * FINE).round().max(if part > 0.0 { 1.0 } else { 0.0 });
    percent(parts as u64, FINE as u64)
}
