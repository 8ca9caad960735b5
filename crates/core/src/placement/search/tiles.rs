//! Cuts a grid by its coordinates, which is far cheaper than cutting its graph.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::branch::{Branch, halve, room_of};
use crate::placement::pattern::{Axis, Links};

/// A rank's coordinates, each in its own bits. Rank 0 is 0, so it is on the low side of every cut.
type Point = u64;

/// Each axis and its number of slices, from the outermost in. The last gets as many as are needed.
pub type Slicing = Vec<(usize, usize)>;

pub struct Grid<'a> {
    axes: &'a [Axis],
    /// The lowest bit and the mask of each axis.
    fields: Vec<(u32, u64)>,
    points: Vec<Point>,
}

impl<'a> Grid<'a> {
    pub fn new(axes: &'a [Axis]) -> Self {
        let (mut fields, mut points, mut shift) = (Vec::new(), vec![0], 0);
        for axis in axes {
            let span = axis.size.next_power_of_two() as u64;
            points = (0..axis.size as u64)
                .flat_map(|at| points.iter().map(move |point| point | at << shift))
                .collect();
            fields.push((shift, (span - 1) << shift));
            shift += span.ilog2();
        }
        Self { axes, fields, points }
    }

    /// The work of one look at every point.
    pub fn size(&self) -> usize {
        self.points.len() * self.axes.len()
    }

    /// The node of each rank, when the grid is halved again and again as the tree is.
    pub fn bisect(&self, root: &Branch) -> Vec<u32> {
        let mut nodes = vec![0; self.points.len()];
        self.descend(&mut self.points.clone(), &[root], &mut nodes);
        nodes
    }

    /// As [`Grid::bisect`] for some `ranks` only. It sets their entries of `nodes`.
    pub fn bisect_subset(&self, ranks: &[u32], root: &Branch, nodes: &mut [u32]) {
        self.descend(&mut ranks.iter().map(|&rank| self.points[rank as usize]).collect_vec(), &[root], nodes);
    }

    fn descend(&self, points: &mut [Point], branches: &[&Branch], nodes: &mut [u32]) {
        match branches {
            [bin] if bin.below.is_empty() => self.label(points, bin.bin, nodes),
            [switch] => self.descend(points, &switch.below.iter().collect_vec(), nodes),
            _ => {
                let [first, second] = halve(branches, |room| room);
                let count = room_of(first.iter().copied());
                self.split(points, self.cheapest_axis(points), count);
                let (low, high) = points.split_at_mut(count);
                self.descend(low, &first, nodes);
                self.descend(high, &second, nodes);
            }
        }
    }

    /// The tile of each rank, when the grid is cut into slabs, those into bars, and so on.
    pub fn tile(&self, slicing: &Slicing, sizes: &[u32]) -> Vec<u32> {
        let mut tiles = vec![0; self.points.len()];
        self.slice(&self.points, slicing, sizes, 0, &mut tiles);
        tiles
    }

    /// Cuts `points` across each axis of `slicing` in turn. `first_tile` is the tile of `sizes[0]`.
    fn slice(
        &self,
        points: &[Point],
        slicing: &[(usize, usize)],
        sizes: &[u32],
        first_tile: usize,
        tiles: &mut [u32],
    ) {
        if sizes.len() == 1 {
            return self.label(points, first_tile as u32, tiles);
        }
        let (axis, slice_count) = slicing[0];
        // After one sort, a cut only has to split the plane that it passes through.
        let mut points = self.sort_on_axis(points, axis);
        let mask = self.fields[axis].1;
        let mut pending = vec![(&mut points[..], slice_count, 0..sizes.len())];
        while let Some((points, slice_count, range)) = pending.pop() {
            let slice_count = slice_count.min(range.len());
            if slice_count == 1 {
                self.slice(points, &slicing[1..], &sizes[range.clone()], first_tile + range.start, tiles);
                continue;
            }
            let middle = range.start + range.len() * (slice_count / 2) / slice_count;
            let count = sizes[range.start..middle].iter().sum::<u32>() as usize;
            let level = points[count] & mask;
            let start = points.partition_point(|point| point & mask < level);
            let end = points.partition_point(|point| point & mask <= level);
            self.split_plane(&mut points[start..end], count - start);
            let (low, high) = points.split_at_mut(count);
            pending.push((low, slice_count / 2, range.start..middle));
            pending.push((high, slice_count - slice_count / 2, middle..range.end));
        }
    }

    /// A counting sort.
    fn sort_on_axis(&self, points: &[Point], axis: usize) -> Vec<Point> {
        let (shift, mask) = self.fields[axis];
        let get_coordinate = |point: Point| ((point & mask) >> shift) as usize;
        let mut starts = vec![0; self.axes[axis].size + 1];
        points.iter().for_each(|&point| starts[get_coordinate(point) + 1] += 1);
        (1..starts.len()).for_each(|coordinate| starts[coordinate] += starts[coordinate - 1]);
        let mut sorted = vec![0; points.len()];
        for &point in points {
            let start = &mut starts[get_coordinate(point)];
            sorted[*start] = point;
            *start += 1;
        }
        sorted
    }

    /// Moves the `count` points that are lowest on `axis` to the front.
    fn split(&self, points: &mut [Point], axis: usize, count: usize) {
        let mask = self.fields[axis].1;
        let level = *points.select_nth_unstable_by_key(count, |point| point & mask).1 & mask;
        let start = itertools::partition(&mut points[..count], |point| point & mask < level);
        if start < count {
            let end = count + itertools::partition(&mut points[count..], |point| point & mask == level);
            self.split_plane(&mut points[start..end], count - start);
        }
    }

    /// Divides the points that are on a cut, so that the first `count` go to its low side.
    fn split_plane(&self, plane: &mut [Point], count: usize) {
        if count > 0 {
            self.split(plane, self.cheapest_axis(plane), count);
        }
    }

    /// The axis across which a cut costs least: the longest for its weight. A whole ring must be cut twice.
    fn cheapest_axis(&self, points: &[Point]) -> usize {
        let length = |&axis: &usize| {
            let (shift, mask) = self.fields[axis];
            let (low, high) = points
                .iter()
                .fold((mask, 0), |(low, high), point| (low.min(point & mask), high.max(point & mask)));
            let length = ((high - low) >> shift) as usize + 1;
            let Axis { size, weight, links, .. } = self.axes[axis];
            let reach = if links == Links::Ring && length == size { length + 1 } else { 2 * length } as u64;
            (length > 1, (reach << 32).checked_div(weight).unwrap_or(u64::MAX))
        };
        (0..self.axes.len()).max_by_key(length).unwrap_or_default()
    }

    fn label(&self, points: &[Point], label: u32, labels: &mut [u32]) {
        for point in points {
            let parts = self.axes.iter().zip(&self.fields);
            let rank: usize =
                parts.map(|(axis, &(shift, mask))| ((point & mask) >> shift) as usize * axis.stride).sum();
            labels[rank] = label;
        }
    }

    /// Ways to cut the grid into so many tiles, from the smallest estimated surface up. They
    /// leave the first `uncut` axes whole.
    pub fn slicings(&self, tiles: usize, uncut: usize) -> Vec<Slicing> {
        let all = (uncut..self.axes.len()).flat_map(|last| {
            self.bars(uncut, last, tiles).into_iter().map(move |(bars, (surface, mut slicing))| {
                slicing.push((last, tiles));
                (surface + self.surface(last, tiles, bars), slicing)
            })
        });
        // Slicings that differ only in the order of their axes mostly give the same tiles.
        all.sorted_unstable().dedup_by(|one, other| one.0 == other.0).map(|(_, slicing)| slicing).collect()
    }

    /// For each number of bars along `last`, the smallest surface and its slicing.
    fn bars(&self, uncut: usize, last: usize, most: usize) -> BTreeMap<usize, (u64, Slicing)> {
        let mut best = BTreeMap::from([(1, (0, Slicing::new()))]);
        for axis in (uncut..self.axes.len()).rev().filter(|&axis| axis != last) {
            for (bars, (surface, slicing)) in std::mem::take(&mut best) {
                for slices in 1..=self.axes[axis].size.min(most / bars) {
                    let surface = surface + self.surface(axis, slices, 1);
                    if best.get(&(bars * slices)).is_none_or(|known| surface < known.0) {
                        best.insert(bars * slices, (surface, [&slicing[..], &[(axis, slices)]].concat()));
                    }
                }
            }
        }
        best
    }

    /// Estimates the traffic cut when `bars` along an axis are sliced into `pieces` in all.
    fn surface(&self, axis: usize, pieces: usize, bars: usize) -> u64 {
        let Axis { size, weight, links, .. } = self.axes[axis];
        let cuts = if links == Links::Ring && pieces > bars { pieces } else { pieces - bars };
        let flat = (self.points.len() / size * cuts / bars) as u64;
        // A cut that falls between two planes has a step in it, which counts for more in thin slices.
        let is_even = pieces.is_multiple_of(bars) && size.is_multiple_of(pieces / bars);
        weight * if is_even { flat } else { flat + flat * (pieces / bars) as u64 / (2 * size) as u64 }
    }
}
