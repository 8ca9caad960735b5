//! The findings as CSV and JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::{Itertools, chain};
use serde::Serialize;

use crate::audit::{Findings, Gainer, Group, Kind, Named, Totals};
use crate::report::kit::{self, keep_as_text, rounded};

/// A row of the CSV. JSON has the same fields, but for those that are empty.
#[derive(Default, Serialize)]
struct Record {
    by: &'static str,
    name: String,
    jobs: Option<usize>,
    node_hours: Option<f64>,
    leaves: Option<f64>,
    fewest_leaves: Option<f64>,
    changed_jobs: Option<usize>,
    changed_node_hours: Option<f64>,
    gain: Option<f64>,
    grouped_changed_jobs: Option<usize>,
    grouped_changed_node_hours: Option<f64>,
    grouped_gain: Option<f64>,
    user: Option<String>,
    partition: Option<String>,
    nodes: Option<usize>,
    nodelist: Option<String>,
    hop_bytes: Option<u64>,
    grouped_hop_bytes: Option<u64>,
    ordered_hop_bytes: Option<u64>,
    ids: Option<String>,
}

/// Writes `findings` as one CSV table.
pub fn write_csv(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    let records = sections(findings).into_iter().flat_map(|(_, records)| records);
    let records = chain([total(findings)], records).update(
        |Record { name, user, partition, nodelist, ids, .. }| {
            chain([name], [user, partition, nodelist, ids].into_iter().flatten()).for_each(keep_as_text);
        },
    );
    kit::write_csv(records, out)
}

/// Writes `findings` as a JSON document.
pub fn write_json(findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
    type Object = serde_json::Map<String, serde_json::Value>;
    #[derive(Serialize)]
    struct Document {
        version: u32,
        total: Object,
        #[serde(flatten)]
        sections: BTreeMap<&'static str, Vec<Object>>,
    }
    let object = |record: Record| {
        let mut object: Object = serde_json::from_value(serde_json::to_value(record)?)?;
        object.retain(|field, value| field != "by" && !value.is_null());
        Ok::<_, io::Error>(object)
    };
    let section =
        |(name, records): (_, Vec<Record>)| Ok((name, records.into_iter().map(object).try_collect()?));
    let sections = sections(findings).into_iter().map(section).collect::<io::Result<_>>()?;
    kit::write_json(&Document { version: 1, total: object(total(findings))?, sections }, out)
}

fn total(findings: &Findings) -> Record {
    of_totals("total", "all", &findings.total)
}

/// Each with its name in JSON.
fn sections(findings: &Findings) -> [(&'static str, Vec<Record>); 5] {
    let groups =
        |by, groups: &[Group]| groups.iter().map(|group| of_totals(by, &group.name, &group.totals)).collect();
    let gone = (!findings.gone.is_empty()).then(|| Record {
        by: "note",
        name: "gone_nodes".to_owned(),
        nodes: Some(findings.gone.len()),
        nodelist: Some(findings.gone.to_string()),
        ..Record::default()
    });
    [
        ("partitions", groups("partition", &findings.partitions)),
        ("sizes", groups("size", &findings.sizes)),
        ("users", groups("user", &findings.users)),
        ("top_jobs", findings.gainers.iter().map(of_gainer).collect()),
        ("notes", findings.named.iter().map(of_named).chain(gone).collect()),
    ]
}

fn of_totals(by: &'static str, name: &str, totals: &Totals) -> Record {
    let Totals { from_original, from_grouped, .. } = totals;
    Record {
        by,
        name: name.to_owned(),
        jobs: Some(totals.jobs),
        node_hours: Some(rounded(totals.node_hours)),
        leaves: Some(rounded(totals.leaves())),
        fewest_leaves: Some(rounded(totals.fewest_leaves())),
        changed_jobs: Some(from_original.jobs),
        changed_node_hours: Some(rounded(from_original.node_hours)),
        gain: Some(rounded(from_original.gain())),
        grouped_changed_jobs: Some(from_grouped.jobs),
        grouped_changed_node_hours: Some(rounded(from_grouped.node_hours)),
        grouped_gain: Some(rounded(from_grouped.gain())),
        ..Record::default()
    }
}

fn of_gainer(Gainer { id, user, partition, nodelist, verdict, totals }: &Gainer) -> Record {
    Record {
        user: Some(user.clone()),
        partition: Some(partition.clone()),
        nodes: Some(verdict.nodes as usize),
        nodelist: Some(nodelist.clone()),
        hop_bytes: Some(verdict.original),
        grouped_hop_bytes: Some(verdict.grouped),
        ordered_hop_bytes: Some(verdict.ordered),
        ..of_totals("job", id, totals)
    }
}

fn of_named((kind, named): (&Kind, &Named)) -> Record {
    let name = match kind {
        Kind::ArrayTask => "array_tasks",
        Kind::Heterogeneous => "heterogeneous",
        Kind::OnGoneNodes => "on_gone_nodes",
        Kind::NeverRan => "never_ran",
        Kind::NoRunTime => "no_run_time",
        Kind::Repeated => "repeated",
        Kind::Unreadable => "unreadable_lines",
    };
    Record {
        by: "note",
        name: name.to_owned(),
        jobs: Some(named.jobs),
        node_hours: Some(rounded(named.node_hours)),
        ids: Some(named.names.iter().join(" ")),
        ..Record::default()
    }
}
