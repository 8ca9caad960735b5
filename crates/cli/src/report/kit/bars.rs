//! A plot of horizontal bars, each with its value.

use super::figure::{Anchor, Figure, Rectangle, colour};
use super::text::clip;

/// Two such plots fit side by side on a page.
const WIDTH: f64 = 540.0;
const LEFT: f64 = 130.0;
const RIGHT: f64 = WIDTH - 70.0;
const TOP: f64 = 24.0;
const BAR: f64 = 14.0;
const GAP: f64 = 8.0;
/// The letters of a label that fit left of the bars.
const LETTERS: usize = 16;

pub(crate) struct Bars<'a> {
    /// What the lengths stand for.
    pub(crate) measure: &'a str,
    /// The names of the bars in a group.
    pub(crate) series: &'a [&'a str],
    /// The label of each group, and a value for each series. None is below 0.
    pub(crate) groups: Vec<(String, Vec<f64>)>,
    /// Writes a value.
    pub(crate) show: &'a dyn Fn(f64) -> String,
}

impl Bars<'_> {
    pub(crate) fn draw(&self) -> Figure {
        let longest =
            self.groups.iter().flat_map(|(_, values)| values).copied().fold(f64::MIN_POSITIVE, f64::max);
        let pitch = self.series.len() as f64 * BAR + GAP;
        let bottom = TOP + self.groups.len() as f64 * pitch;
        let mut figure = Figure::new(WIDTH, bottom, self.measure);
        figure.text((LEFT, TOP / 3.0), Anchor::Start, self.measure);
        figure.grid_line((LEFT, TOP - GAP / 2.0), (LEFT, bottom - GAP / 2.0));
        if self.series.len() > 1 {
            self.series.iter().for_each(|name| figure.name_series(name));
        }
        for (index, (label, values)) in self.groups.iter().enumerate() {
            let top = TOP + index as f64 * pitch;
            figure.with_tip(label, |figure| {
                figure.text((LEFT - 8.0, top + (pitch - GAP) / 2.0), Anchor::End, &clip(label, LETTERS));
                for (series, &value) in values.iter().enumerate() {
                    let (top, width) = (top + series as f64 * BAR, value / longest * (RIGHT - LEFT));
                    figure.rectangle(Rectangle { left: LEFT, top, width, height: BAR - 1.0 }, colour(series));
                    figure.text((LEFT + width + 5.0, top + BAR / 2.0), Anchor::Start, &(self.show)(value));
                }
            });
        }
        figure
    }
}
