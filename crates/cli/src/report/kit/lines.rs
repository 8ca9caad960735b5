//! A plot of one measure against a size.

use super::axis::Axis;
use super::figure::{Anchor, Figure, Point};

const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 400.0;
const LEFT: f64 = 100.0;
const RIGHT: f64 = WIDTH - 25.0;
const TOP: f64 = 15.0;
const BOTTOM: f64 = HEIGHT - 50.0;

pub(crate) struct Lines<'a> {
    /// The names of the axes.
    pub(crate) across: &'a str,
    pub(crate) up: &'a str,
    /// The name of each line, and its points from left to right.
    pub(crate) series: Vec<(String, Vec<Point>)>,
    /// A point to encircle.
    pub(crate) best: Option<Point>,
}

impl Lines<'_> {
    pub(crate) fn draw(&self) -> Figure {
        let Self { across, up, .. } = self;
        let points = || self.series.iter().flat_map(|(_, points)| points);
        let x = Axis::binary(points().map(|point| point.0), (LEFT, RIGHT));
        let y = Axis::decimal(points().map(|point| point.1), (BOTTOM, TOP));
        let place = |point: &Point| (x.place(point.0), y.place(point.1));

        let mut figure = Figure::new(WIDTH, HEIGHT, &format!("{up} against {across}"));
        for (at, label) in x.ticks() {
            figure.grid_line((at, TOP), (at, BOTTOM));
            figure.text((at, BOTTOM + 16.0), Anchor::Middle, &label);
        }
        for (at, label) in y.ticks() {
            figure.grid_line((LEFT, at), (RIGHT, at));
            figure.text((LEFT - 8.0, at), Anchor::End, &label);
        }
        figure.text((LEFT.midpoint(RIGHT), HEIGHT - 10.0), Anchor::Middle, across);
        figure.upright_text((10.0, TOP.midpoint(BOTTOM)), up);
        for (series, (name, points)) in self.series.iter().enumerate() {
            figure.name_series(name);
            figure.polyline(points.iter().map(place), series);
            for point in points {
                let tip = format!("{} {up} at {across} {}: {name}", point.1, point.0);
                figure.with_tip(&tip, |figure| figure.dot(place(point), series));
            }
        }
        self.best.iter().for_each(|best| figure.encircle(place(best)));
        figure
    }
}
