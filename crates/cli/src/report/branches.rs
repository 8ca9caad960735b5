//! The tree as a list: each switch with its nodes and its ranks.

use itertools::Itertools;
use topo_order_core::hostlist;

use super::comparison::Report;
use super::kit::{Column, count};

/// More than anyone would read in one line.
const MOST_NAMES: usize = 64;

/// The columns of [`Report::cells`].
pub(crate) const COLUMNS: [Column; 4] = [
    Column::words("switch"),
    Column::words("nodes"),
    Column::words("Slurm's ranks"),
    Column::words("topo-order's ranks"),
];

pub(crate) enum Line {
    Switch(usize),
    /// The last of a switch's child switches, when they are too many to list.
    Rest {
        switches: usize,
        nodes: usize,
    },
}

impl Report<'_> {
    /// The lines and their depths. Each switch lists as many of its children as `most` lines allow.
    pub(crate) fn lines(&self, most: usize) -> Vec<(usize, Line)> {
        let list = |widest| {
            let mut lines = Vec::new();
            self.list(self.tree.root(), widest, most, &mut lines);
            lines
        };
        let mut lists = [most].into_iter().chain((1..most.min(64)).rev()).map(list);
        lists.find(|lines| lines.len() <= most).unwrap_or_else(|| list(0))
    }

    /// Stops soon after there are more than `most` lines.
    fn list(&self, switch: usize, widest: usize, most: usize, lines: &mut Vec<(usize, Line)>) {
        let vertices = self.tree.vertices();
        let depth = vertices[switch].depth;
        lines.push((depth, Line::Switch(switch)));
        let below =
            vertices[switch].children.iter().copied().filter(|&child| !self.is_node(child)).collect_vec();
        let (shown, rest) = below.split_at(if below.len() > widest + 1 { widest } else { below.len() });
        for &child in shown {
            if lines.len() <= most {
                self.list(child, widest, most, lines);
            }
        }
        if !rest.is_empty() {
            let nodes = rest.iter().map(|&child| vertices[child].span.len()).sum();
            lines.push((depth + 1, Line::Rest { switches: rest.len(), nodes }));
        }
    }

    /// The name, the nodes, and the ranks in each order.
    pub(crate) fn cells(&self, line: &Line) -> [String; 4] {
        match *line {
            Line::Switch(switch) => {
                let [before, after] = self.orders.each_ref().map(|order| order.ranks[switch].to_string());
                [self.name(switch).into(), self.nodes_of(switch), before, after]
            }
            Line::Rest { switches, nodes } => {
                [format!("{switches} more"), count(nodes, "node", "nodes"), String::new(), String::new()]
            }
        }
    }

    /// The number of nodes below a switch, and the names of those that are on it.
    fn nodes_of(&self, switch: usize) -> String {
        let vertex = &self.tree.vertices()[switch];
        let own = vertex.children.iter().filter(|&&child| self.is_node(child)).collect_vec();
        let names = hostlist::fold(own.iter().take(MOST_NAMES).map(|&&node| self.name(node)));
        match vertex.span.len() {
            nodes if own.is_empty() => count(nodes, "node", "nodes"),
            nodes if nodes > own.len().min(MOST_NAMES) => format!("{nodes}: {names},..."),
            nodes => format!("{nodes}: {names}"),
        }
    }
}
