//! The tree as a picture: each switch is a box as wide as its nodes, and its uplink a bar above it.

use super::comparison::{ORDERS, Order, Report};
use super::kit::{Anchor, Figure, Rectangle, amount};

const WIDTH: f64 = 1000.0;
/// To the right of the tree, for the busiest link of each row.
const MARGIN: f64 = 90.0;
const BOX: f64 = 22.0;
const LINK: f64 = 26.0;
/// The width of a row's busiest link, if there is room.
const THICKEST: f64 = 30.0;
/// A row of more boxes than this would show nothing, and make the page huge.
const MOST_BOXES: usize = 4000;
const LETTER: f64 = 6.6;

/// One picture for each order, to the same scale.
pub(crate) fn draw(report: &Report) -> [Figure; 2] {
    let vertices = report.tree.vertices();
    let mut rows = vec![vec![report.tree.root()]];
    loop {
        let mut below: Vec<_> =
            rows[rows.len() - 1].iter().flat_map(|&vertex| &vertices[vertex].children).copied().collect();
        if below.len() > MOST_BOXES {
            below.retain(|&vertex| !report.is_node(vertex));
        }
        if !(1..=MOST_BOXES).contains(&below.len()) {
            break;
        }
        rows.push(below);
    }
    let (width, height) = (WIDTH + MARGIN, rows.len() as f64 * (BOX + LINK) - LINK);
    let heaviest = report.orders.iter().flat_map(|order| &order.loads.uplinks).copied().fold(1, u64::max);
    [0, 1].map(|order| {
        let picture = Picture { report, order: &report.orders[order], heaviest };
        let mut figure =
            Figure::new(width, height, &format!("The tree and its link loads: {}", ORDERS[order]));
        rows.iter().enumerate().for_each(|(depth, row)| picture.row(&mut figure, depth, row));
        figure
    })
}

struct Picture<'a> {
    report: &'a Report<'a>,
    order: &'a Order,
    /// The load that is drawn reddest.
    heaviest: u64,
}

impl Picture<'_> {
    fn row(&self, figure: &mut Figure, depth: usize, row: &[usize]) {
        let busiest =
            |order: &Order| row.iter().map(|&vertex| order.loads.uplinks[vertex]).max().unwrap_or(0);
        let scale = self.report.orders.iter().map(busiest).fold(1, u64::max);
        let top = depth as f64 * (BOX + LINK);
        for &vertex in row {
            let (load, ranks) = (self.order.loads.uplinks[vertex], &self.order.ranks[vertex]);
            let uplink = if depth > 0 { format!("\nuplink {}", amount(load)) } else { String::new() };
            figure.with_tip(&format!("{}\nranks {ranks}{uplink}", self.report.name(vertex)), |figure| {
                self.labelled_box(figure, vertex, top);
                if depth > 0 {
                    self.link(figure, vertex, top, scale);
                }
            });
        }
        if depth > 0 {
            let most = format!("max {}", amount(busiest(self.order)));
            figure.text((WIDTH + 10.0, top - LINK / 2.0), Anchor::Start, &most);
        }
    }

    /// The middle of a vertex's box, and its width.
    fn extent(&self, vertex: usize) -> (f64, f64) {
        let (span, unit) =
            (&self.report.tree.vertices()[vertex].span, WIDTH / self.report.tree.walk().len() as f64);
        let width = span.len() as f64 * unit;
        (
            (span.start + span.end) as f64 / 2.0 * unit,
            if width < 3.0 { width } else { width - (width / 8.0).min(6.0) },
        )
    }

    fn labelled_box(&self, figure: &mut Figure, vertex: usize, top: f64) {
        let ((middle, width), ranks) = (self.extent(vertex), &self.order.ranks[vertex]);
        let fill = if self.report.is_node(vertex) {
            let along = f64::from(ranks.lowest()) / self.report.request.original_layout().len() as f64;
            format!("hsl(210,70%,{:.0}%)", 92.0 - 40.0 * along)
        } else {
            "#dfe3e8".into()
        };
        let name = self.report.name(vertex);
        let fits = |label: &String| label.chars().count() as f64 * LETTER + 4.0 < width;
        figure.rectangle(Rectangle { left: middle - width / 2.0, top, width, height: BOX }, &fill);
        if let Some(label) = [format!("{name}: {ranks}"), name.into()].into_iter().find(fits) {
            figure.label((middle, top + BOX / 2.0), &label);
        }
    }

    fn link(&self, figure: &mut Figure, vertex: usize, bottom: f64, scale: u64) {
        let load = self.order.loads.uplinks[vertex];
        let ((middle, room), share) = (self.extent(vertex), load as f64 / scale as f64);
        let width = (room.min(THICKEST) * share).max(room.min(1.0));
        let heat = load as f64 / self.heaviest as f64;
        let fill = format!("hsl({:.0},85%,{:.0}%)", 48.0 - 48.0 * heat, 60.0 - 18.0 * heat);
        figure.rectangle(
            Rectangle { left: middle - width / 2.0, top: bottom - LINK, width, height: LINK },
            &fill,
        );
        if room > THICKEST + 12.0 * LETTER {
            figure.text((middle + width / 2.0 + 4.0, bottom - LINK / 2.0), Anchor::Start, &amount(load));
        }
    }
}
