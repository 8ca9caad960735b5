//! The report's sentences and its table of figures.

use std::cmp::{Ordering, Reverse};

use topo_order_core::placement::Score;

use super::comparison::{Order, Report};
use super::kit::{amount, count, format_change, percent};

pub(crate) const CAVEAT: &str =
    "Hop-bytes (traffic times links crossed) are a model, not a predicted speed-up.";

/// What is measured, its value in each order, and the change.
pub(crate) type Figure = [String; 4];

impl Report<'_> {
    pub(crate) fn size(&self) -> String {
        format!(
            "{} on {}",
            count(self.request.original_layout().len(), "rank", "ranks"),
            count(self.request.hosts().len(), "node", "nodes")
        )
    }

    pub(crate) fn verdict(&self) -> String {
        let Score { before, after } = self.plan.score();
        match after.cmp(&before) {
            Ordering::Less => format!(
                "The plan has {} fewer hop-bytes than Slurm's order.",
                percent(before - after, before)
            ),
            Ordering::Equal => "Slurm's order was already the best found.".into(),
            Ordering::Greater => {
                "Slurm's order scores better, but this plan must keep the job's order or its first node."
                    .into()
            }
        }
    }

    pub(crate) fn figures(&self) -> Vec<Figure> {
        let mut figures = vec![
            self.figure("hop-bytes (a model)", |order| (order.loads.uplinks.iter().sum(), String::new())),
        ];
        for level in 0..self.orders[0].loads.leaving.len() {
            let what = match level {
                0 => "traffic leaving nodes".into(),
                1 => "traffic leaving leaf switches".into(),
                _ => format!("traffic leaving level {level}"),
            };
            figures.push(self.figure(&what, |Order { loads, .. }| {
                (loads.leaving[level], format!(" ({})", percent(loads.leaving[level], loads.total)))
            }));
        }
        figures.extend(self.busiest("busiest node link", true));
        figures.extend(self.busiest("busiest switch uplink", false));
        figures
    }

    fn busiest(&self, what: &str, of_nodes: bool) -> Option<Figure> {
        let vertices = self.tree.vertices();
        let links = (0..vertices.len())
            .filter(|&vertex| self.is_node(vertex) == of_nodes && vertices[vertex].depth > 0);
        let first = links.clone().next()?;
        Some(self.figure(what, |Order { loads, .. }| {
            let vertex = links.clone().min_by_key(|&vertex| Reverse(loads.uplinks[vertex])).unwrap_or(first);
            (loads.uplinks[vertex], format!(" ({})", self.name(vertex)))
        }))
    }

    /// `value` gives an amount, and a remark to follow it.
    fn figure(&self, what: &str, value: impl Fn(&Order) -> (u64, String)) -> Figure {
        let [(before, remark_before), (after, remark_after)] = self.orders.each_ref().map(value);
        let change = match after.cmp(&before) {
            Ordering::Equal => "same".into(),
            Ordering::Greater if before == 0 => "new".into(),
            _ => format_change(before, after),
        };
        [what.into(), amount(before) + &remark_before, amount(after) + &remark_after, change]
    }
}
