//! A square matrix as a picture, in which larger amounts are darker.

use itertools::Itertools;

use super::figure::{Anchor, Figure, Rectangle};
use super::numbers::amount;

const SIDE: f64 = 512.0;
/// Above and left of the matrix, for its axes.
const MARGIN: f64 = 70.0;
const MOST_TICKS: usize = 8;
const SHADES_IN_KEY: u32 = 8;
const SHADE_HEIGHT: f64 = 20.0;

pub(crate) struct Heatmap<'a> {
    /// The names of the axes.
    pub(crate) across: &'a str,
    pub(crate) down: &'a str,
    /// The cells in a row, and in a column.
    pub(crate) side: usize,
    /// How far an axis counts in one cell.
    pub(crate) step: usize,
    /// Row by row. Those of 0 stay blank.
    pub(crate) cells: &'a [u64],
    pub(crate) unit: &'a str,
}

impl Heatmap<'_> {
    pub(crate) fn draw(&self) -> Figure {
        let &Self { across, down, side, step, unit, .. } = self;
        let mut figure =
            Figure::new(SIDE + 3.0 * MARGIN, SIDE + MARGIN, &format!("{unit}: {down}, {across}"));
        let size = SIDE / side as f64;
        let edge = |index: usize| MARGIN + index as f64 * size;
        figure.rectangle(Rectangle { left: MARGIN, top: MARGIN, width: SIDE, height: SIDE }, "#f6f7f9");
        figure.text((MARGIN + SIDE / 2.0, MARGIN - 36.0), Anchor::Middle, across);
        figure.upright_text((10.0, MARGIN + SIDE / 2.0), down);
        for index in (0..side).step_by(side.div_ceil(MOST_TICKS).next_power_of_two()) {
            let (middle, label) = (edge(index) + size / 2.0, (index * step).to_string());
            figure.text((middle, MARGIN - 12.0), Anchor::Middle, &label);
            figure.text((MARGIN - 6.0, middle), Anchor::End, &label);
        }

        let filled = self.cells.iter().copied().enumerate().filter(|&(_, cell)| cell > 0);
        let Some((least, most)) = filled.clone().map(|(_, cell)| cell).minmax().into_option() else {
            return figure;
        };
        // Amounts span many powers of ten, so their logarithm picks the shade.
        let ratio = most as f64 / least as f64;
        let shade = |cell: u64| {
            let darkness = if least == most { 1.0 } else { (cell as f64 / least as f64).log(ratio) };
            format!("hsl(210,75%,{:.0}%)", 86.0 - 64.0 * darkness)
        };
        for (index, cell) in filled {
            let (row, column) = (index / side, index % side);
            let tip = format!("{down} {}, {across} {}: {} {unit}", row * step, column * step, amount(cell));
            let square = Rectangle { left: edge(column), top: edge(row), width: size, height: size };
            figure.with_tip(&tip, |figure| figure.rectangle(square, &shade(cell)));
        }

        let left = MARGIN + SIDE + 24.0;
        figure.text((left, MARGIN - 12.0), Anchor::Start, unit);
        let sample = |index| most as f64 / ratio.powf(f64::from(index) / f64::from(SHADES_IN_KEY - 1));
        for (index, cell) in (0..SHADES_IN_KEY).map(|index| sample(index).round() as u64).dedup().enumerate()
        {
            let top = MARGIN + index as f64 * SHADE_HEIGHT;
            figure.rectangle(Rectangle { left, top, width: 18.0, height: SHADE_HEIGHT }, &shade(cell));
            figure.text((left + 24.0, top + SHADE_HEIGHT / 2.0), Anchor::Start, &amount(cell));
        }
        figure
    }
}
