//! A drawing in SVG, with its legend. Its origin is at the top left.

use html_escape::encode_double_quoted_attribute;

use super::text::{escaped, printable};

use itertools::Itertools;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
/// For when the colours have run out: CSS's name of a line's style, and SVG's dashes.
const DASHES: [(&str, &str); 3] = [("solid", "none"), ("dashed", "7 4"), ("dotted", "2 3")];

pub(crate) type Point = (f64, f64);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Rectangle {
    pub(crate) left: f64,
    pub(crate) top: f64,
    pub(crate) width: f64,
    pub(crate) height: f64,
}

/// The part of a text that is at its point.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

pub(crate) struct Figure {
    size: Point,
    description: String,
    shapes: String,
    legend: Vec<String>,
}

/// The colour of a plot's series.
pub(super) fn colour(series: usize) -> &'static str {
    COLOURS[series % COLOURS.len()]
}

fn dashes(series: usize) -> (&'static str, &'static str) {
    DASHES[series / COLOURS.len() % DASHES.len()]
}

impl Figure {
    /// `description` is for those who cannot see it.
    pub(crate) fn new(width: f64, height: f64, description: &str) -> Self {
        let description = encode_double_quoted_attribute(&printable(description)).into_owned();
        Self { size: (width, height), description, shapes: String::new(), legend: Vec::new() }
    }

    /// What `draw` adds shows `tip` when it is pointed at.
    pub(crate) fn with_tip(&mut self, tip: &str, draw: impl FnOnce(&mut Self)) {
        self.shapes += &format!("<g><title>{}</title>", escaped(tip));
        draw(self);
        self.shapes += "</g>\n";
    }

    /// `fill` is a colour of CSS.
    pub(crate) fn rectangle(&mut self, Rectangle { left, top, width, height }: Rectangle, fill: &str) {
        self.shapes += &format!(
            r#"<rect x="{left:.2}" y="{top:.2}" width="{width:.2}" height="{height:.2}" fill="{fill}"/>"#
        );
    }

    pub(crate) fn text(&mut self, (x, y): Point, anchor: Anchor, text: &str) {
        let anchor = match anchor {
            Anchor::Start => "start",
            Anchor::Middle => "middle",
            Anchor::End => "end",
        };
        self.write(&format!(r#"x="{x:.0}" y="{y:.0}" text-anchor="{anchor}""#), text);
    }

    /// Dark letters of one width, for the middle of a light box.
    pub(crate) fn label(&mut self, (x, y): Point, text: &str) {
        self.write(&format!(r#"class="label" x="{x:.1}" y="{y:.0}" text-anchor="middle""#), text);
    }

    /// Text that reads upwards.
    pub(super) fn upright_text(&mut self, (x, y): Point, text: &str) {
        self.write(
            &format!(r#"transform="translate({x:.0} {y:.0}) rotate(-90)" text-anchor="middle""#),
            text,
        );
    }

    fn write(&mut self, attributes: &str, text: &str) {
        self.shapes += &format!("<text {attributes}>{}</text>", escaped(text));
    }

    pub(super) fn grid_line(&mut self, (x1, y1): Point, (x2, y2): Point) {
        self.shapes += &format!(r#"<line x1="{x1:.0}" y1="{y1:.0}" x2="{x2:.0}" y2="{y2:.0}"/>"#);
    }

    pub(super) fn polyline(&mut self, points: impl Iterator<Item = Point>, series: usize) {
        let points = points.map(|(x, y)| format!("{x:.0},{y:.0}")).join(" ");
        let (colour, (_, dashes)) = (colour(series), dashes(series));
        self.shapes +=
            &format!(r#"<polyline points="{points}" stroke="{colour}" stroke-dasharray="{dashes}"/>"#);
    }

    pub(super) fn dot(&mut self, (x, y): Point, series: usize) {
        self.shapes += &format!(r#"<circle cx="{x:.0}" cy="{y:.0}" r="4" fill="{}"/>"#, colour(series));
    }

    pub(super) fn encircle(&mut self, (x, y): Point) {
        self.shapes += &format!(r#"<circle class="best" cx="{x:.0}" cy="{y:.0}" r="9"/>"#);
    }

    /// Names the next series in the legend.
    pub(super) fn name_series(&mut self, name: &str) {
        let (colour, (style, _)) = (colour(self.legend.len()), dashes(self.legend.len()));
        let sample = format!(r#"<span style="border-top:4px {style} {colour}"></span>"#);
        self.legend.push(format!("<li>{sample}{}</li>", escaped(name)));
    }

    pub(super) fn html(&self) -> String {
        let Self { size: (width, height), description, shapes, legend } = self;
        let legend = if legend.is_empty() {
            String::new()
        } else {
            format!(r#"<ul class="legend">{}</ul>"#, legend.concat())
        };
        format!(
            r#"<figure style="max-width:{width}px"><svg viewBox="0 0 {width} {height}" role="img" aria-label="{description}">
{shapes}</svg>{legend}</figure>"#
        )
    }
}
