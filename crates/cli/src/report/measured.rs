//! What a recorded run really sent, in the order that it had and in Slurm's.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use topo_order_core::placement::pattern::recognise;
use topo_order_core::placement::{self, Loads, Pattern, Plan, Request};
use topo_order_core::recording::Measurement;
use topo_order_core::topology::{Tree, short_name};

use super::comparison::Report;
use super::kit::{amount, percent};
use super::terminal;

/// A plan, with the request and the tree that it was made from.
#[derive(Debug, Serialize, Deserialize)]
pub struct Placed {
    pub(crate) request: Request,
    pub(crate) tree: Tree,
    pub(crate) plan: Plan,
}

impl Placed {
    /// Whether ranks that ran on `hostnames` were where the plan has them. A node's hostname need
    /// not be Slurm's name for it.
    pub(crate) fn was_followed(&self, hostnames: &[String]) -> bool {
        // NCCL's counts name no hosts.
        if hostnames.is_empty() {
            return true;
        }
        let names: FxHashSet<_> = self.request.hosts().iter().map(short_name).collect();
        let planned = self.plan.node_of_rank().iter().map(|&node| &self.plan.nodes()[node as usize].name);
        let mut pairs =
            planned.zip(hostnames).unique().map(|(name, real)| (short_name(name), short_name(real)));
        hostnames.len() == self.plan.node_of_rank().len()
            && pairs.clone().count() == names.len()
            && pairs.all(|(name, real)| name == real || !names.contains(real))
    }

    /// `measurement` must be from a run that followed the plan.
    pub(crate) fn format_measurement(&self, measurement: Measurement) -> String {
        self.try_format_measurement(measurement).unwrap_or_else(|error| format!("{error:#}\n"))
    }

    fn try_format_measurement(&self, Measurement { traffic, modelled, .. }: Measurement) -> Result<String> {
        let (Self { request, tree, plan }, traffic) = (self, Arc::new(traffic));
        let measured = Pattern::Learned("auto".into(), traffic.clone());
        let report = Report::new(request, tree, &measured, plan)?;
        let [original, planned] = report.orders.each_ref().map(|order| &order.loads);
        let modelled = Pattern::Learned(String::new(), Arc::new(modelled));
        let modelled = Loads::new(request, tree, &modelled, &plan.original_index_of_rank())?;
        let mut text = format!(
            "Measured: {} sent each other {} bytes.\n\n{}\n\
             Modelled from collectives: {} of all bytes, {} of those between switches.\n",
            report.size(),
            amount(traffic.total()),
            terminal::figures(&report).text_within(terminal::WIDTH),
            percent(modelled.total, planned.total),
            percent(get_bytes_between_switches(&modelled), get_bytes_between_switches(planned)),
        );
        let Some(loss) = describe_loss(original, planned) else { return Ok(text) };

        let pattern = plan.pattern();
        if pattern.split(':').next() == Some("auto") {
            text += &format!("Slurm's order was better for this run's traffic: {loss}.\n");
            return Ok(text + "The traffic is recorded, and auto takes it into account next time.\n");
        }
        text += &format!("The pattern {pattern} lost to Slurm's order: {loss}.\n");
        let candidates =
            recognise(&traffic).map(|likeness| likeness.pattern).into_iter().chain([Pattern::Ring]);
        let others = candidates.filter(|other| other.to_string() != pattern).chain([measured.clone()]);
        Ok(text + &recommend_patterns(&report, &measured, others)?)
    }
}

fn sum_hop_bytes(loads: &Loads) -> u64 {
    loads.uplinks.iter().sum()
}

fn get_bytes_between_switches(loads: &Loads) -> u64 {
    loads.leaving.get(1).copied().unwrap_or(0)
}

/// `None` unless `planned` is worse than `original`.
fn describe_loss(original: &Loads, planned: &Loads) -> Option<String> {
    let metrics = [
        ("bytes between switches", get_bytes_between_switches as fn(&Loads) -> u64),
        ("hop-bytes", sum_hop_bytes),
    ];
    let (name, metric) = metrics.into_iter().find(|(_, metric)| metric(planned) > metric(original))?;
    Some(format!("{} {name}, not {}", amount(metric(planned)), amount(metric(original))))
}

/// Plans the run again by each of `candidates`, and names those that would have beaten Slurm's order.
fn recommend_patterns(
    report: &Report,
    measured: &Pattern,
    candidates: impl Iterator<Item = Pattern>,
) -> Result<String> {
    let original = &report.orders[0].loads;
    let mut text = String::new();
    for candidate in candidates.unique_by(Pattern::to_string) {
        let plan = placement::place_ranks(report.request, report.tree, &candidate)?;
        let loads = Loads::new(report.request, report.tree, measured, &plan.original_index_of_rank())?;
        let saved = sum_hop_bytes(original).saturating_sub(sum_hop_bytes(&loads));
        if saved > 0 && describe_loss(original, &loads).is_none() {
            let share = percent(saved, sum_hop_bytes(original));
            text += &format!("Better: {candidate}, with {share} fewer hop-bytes than Slurm's order.\n");
        }
    }
    if text.is_empty() {
        text += "Better: Slurm's order, which no pattern beats here. auto keeps it once it has learned.\n";
    }
    Ok(text)
}
