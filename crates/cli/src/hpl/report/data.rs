//! The report as CSV and JSON.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::ranking::{Report, path, rank};
use crate::hpl::log::Verdict;
use crate::hpl::row::Row;
use crate::report::kit::{self, keep_as_text, rounded};

#[derive(Serialize)]
struct Record {
    rank: Option<usize>,
    result: &'static str,
    n: Option<u64>,
    nb: Option<u32>,
    p: Option<u32>,
    q: Option<u32>,
    variant: Option<String>,
    order: Option<&'static str>,
    gflops: Option<f64>,
    seconds: Option<f64>,
    efficiency: Option<f64>,
    gain: Option<f64>,
    residual: Option<f64>,
    residual_passed: Option<bool>,
    nodes: Option<u32>,
    nodelist: Option<String>,
    job: Option<String>,
    note: Option<String>,
    hpl_dat: Option<String>,
    log: Option<String>,
    label: Option<String>,
}

impl Report {
    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Document<'a> {
            version: u32,
            best: Option<&'a Record>,
            results: &'a [Record],
        }
        let results: Vec<Record> = self.records().collect();
        let best = self.best().and(results.first());
        kit::write_json(&Document { version: 1, best, results: &results }, out)
    }

    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let records = self.records().update(|Record { nodelist, job, note, hpl_dat, log, label, .. }| {
            [nodelist, job, note, hpl_dat, log, label].into_iter().flatten().for_each(keep_as_text);
        });
        kit::write_csv(records, out)
    }

    fn records(&self) -> impl Iterator<Item = Record> {
        self.rows.iter().enumerate().map(|(index, row)| self.record(index, row))
    }

    fn record(&self, index: usize, row: &Row) -> Record {
        let (problem, solve) = (row.problem, row.solve.as_ref());
        Record {
            rank: rank(index, row),
            result: row.state.name(),
            n: problem.map(|problem| problem.n),
            nb: problem.map(|problem| problem.nb),
            p: problem.map(|problem| problem.p),
            q: problem.map(|problem| problem.q),
            variant: solve.map(|solve| solve.variant.clone()),
            order: row.order.map(|order| order.name()),
            gflops: solve.map(|solve| solve.gflops),
            seconds: solve.map(|solve| solve.seconds),
            efficiency: self.efficiency(row).map(rounded),
            gain: row.gain.map(rounded),
            residual: solve.and_then(|solve| solve.residual),
            residual_passed: solve.and_then(|solve| match solve.verdict {
                Verdict::Passed => Some(true),
                Verdict::Failed => Some(false),
                Verdict::Unchecked | Verdict::Unknown => None,
            }),
            nodes: row.nodes,
            nodelist: row.nodelist.clone(),
            job: row.job.clone(),
            note: row.note.clone(),
            hpl_dat: path(&row.input),
            log: path(&row.log),
            label: row.label.clone(),
        }
    }
}
