//! A matrix of any size as a heat map of a fixed one.

use itertools::Itertools;
use topo_order_core::traffic::Traffic;

use crate::report::kit::{Figure, Heatmap, amount, count};

/// From light to heavy. A cell is two of them, which makes it about square.
const SHADES: [&str; 5] = ["··", "░░", "▒▒", "▓▓", "██"];
const CELLS_BETWEEN_LABELS: usize = 8;

pub(crate) struct Heat {
    side: usize,
    /// The ranks in a cell's row, and in its column.
    step: usize,
    cells: Vec<u64>,
}

impl Heat {
    pub(crate) fn new(traffic: &Traffic, most_cells: usize) -> Self {
        let step = traffic.ranks().div_ceil(most_cells);
        let side = traffic.ranks().div_ceil(step);
        let mut cells = vec![0; side * side];
        for &(from, to, bytes) in traffic.flows() {
            cells[from as usize / step * side + to as usize / step] += bytes;
        }
        Self { side, step, cells }
    }

    pub(crate) fn key(&self) -> String {
        format!(
            "Senders go down, and receivers across. A cell is {} wide.",
            count(self.step, "rank", "ranks")
        )
    }

    pub(crate) fn figure(&self) -> Figure {
        let Self { side, step, ref cells } = *self;
        Heatmap { across: "to rank", down: "from rank", side, step, cells, unit: "bytes" }.draw()
    }

    pub(crate) fn text(&self) -> String {
        // Each shade stands for a quarter of the next one's bytes.
        let most = self.cells.iter().copied().max().unwrap_or(0);
        let bounds: Vec<_> = (0..SHADES.len()).rev().map(|darker| most >> (2 * darker)).collect();
        let shade = |&cell: &u64| {
            if cell == 0 { "  " } else { SHADES[bounds.partition_point(|&bound| bound < cell)] }
        };
        let margin = ((self.side - 1) * self.step).to_string().len();
        let labels = (0..self.side).step_by(CELLS_BETWEEN_LABELS).map(|cell| cell * self.step);
        let top = labels.map(|rank| format!("{rank:<0$}", 2 * CELLS_BETWEEN_LABELS)).join("");
        let row = |(index, cells): (usize, &[u64])| {
            format!("{:>margin$} |{}|\n", index * self.step, cells.iter().map(shade).join(""))
        };
        let rows = self.cells.chunks(self.side).enumerate().map(row).join("");
        let used = SHADES
            .iter()
            .zip(&bounds)
            .dedup_by(|one, other| one.1 == other.1)
            .filter(|(_, bound)| **bound > 0);
        let scale = used.map(|(shade, &bound)| format!("{shade} {}", amount(bound))).join("  ");
        format!("{:margin$}  {}\n{rows}\n{}\nBytes, up to:  {scale}\n", "", top.trim_end(), self.key())
    }
}
