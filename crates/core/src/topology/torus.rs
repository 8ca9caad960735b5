//! Rings and 3-D tori, and the curve that visits a job's part of one from neighbour to neighbour.

use std::array;

use anyhow::{Result, ensure};
use itertools::{Itertools, iproduct};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::hostlist::Hosts;
use crate::limits;

/// The x, y and z of a position or a size.
pub type Point = [i32; 3];

/// A ring is a torus of n x 1 x 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Torus {
    dims: Point,
    pub(super) nodes: Hosts,
    /// Where each node is.
    pub(super) points: Vec<Point>,
}

impl Torus {
    /// A torus without nodes.
    pub fn new(dims: Point) -> Result<Self> {
        ensure!(dims.iter().all(|&size| size > 0), "the dims {dims:?} must each be at least 1");
        ensure!(
            volume(dims) <= limits::HOSTS,
            "the dims {dims:?} give more than {} positions",
            limits::HOSTS
        );
        Ok(Self { dims, nodes: Hosts::default(), points: Vec::new() })
    }

    /// A ring of `nodes` in their order.
    pub fn ring(nodes: &Hosts) -> Result<Self> {
        let length = i32::try_from(nodes.len())?;
        let mut ring = Self::new([length.max(1), 1, 1])?;
        ring.fill([0; 3], [length, 1, 1], nodes)?;
        Ok(ring)
    }

    /// The length along each axis.
    pub fn dims(&self) -> Point {
        self.dims
    }

    pub(super) fn places(&self) -> usize {
        volume(self.dims)
    }

    /// Puts `nodes` in the box of `size` at `corner`, with x varying fastest.
    pub fn fill(&mut self, corner: Point, size: Point, nodes: &Hosts) -> Result<()> {
        let fits =
            |axis: usize| corner[axis] >= 0 && (0..=self.dims[axis] - corner[axis]).contains(&size[axis]);
        ensure!((0..3).all(fits), "the region at {corner:?} reaches outside the torus");
        ensure!(
            nodes.len() == volume(size),
            "{} nodes are listed for {} positions",
            nodes.len(),
            volume(size)
        );
        ensure!(self.nodes.len() + nodes.len() <= self.places(), "the region at {corner:?} overlaps another");
        nodes.iter().for_each(|node| self.nodes.push(node));
        let offsets = iproduct!(0..size[2], 0..size[1], 0..size[0]);
        self.points.extend(offsets.map(|(z, y, x)| [corner[0] + x, corner[1] + y, corner[2] + z]));
        Ok(())
    }

    /// With only the nodes at these places in its list.
    pub(super) fn part(&self, places: impl Iterator<Item = usize>) -> Self {
        let (nodes, points): (Vec<_>, _) = places
            .filter_map(|place| self.points.get(place).map(|&point| (&self.nodes[place], point)))
            .unzip();
        Self { dims: self.dims, nodes: nodes.into_iter().collect(), points }
    }

    pub(super) fn hops(&self, from: Point, to: Point) -> u32 {
        let along = |axis: usize| (from[axis] - to[axis]).rem_euclid(self.dims[axis]);
        (0..3).map(|axis| along(axis).min(self.dims[axis] - along(axis)).unsigned_abs()).sum()
    }

    /// Sorts nodes along a curve through the smallest box that holds them, which may wrap around.
    pub(super) fn sort<T>(&self, nodes: &mut [(T, Point)]) {
        let extents: [_; 3] =
            array::from_fn(|axis| extent(nodes.iter().map(|node| node.1[axis]), self.dims[axis]));
        let inside =
            |point: Point| array::from_fn(|axis| (point[axis] - extents[axis].0).rem_euclid(self.dims[axis]));
        let mut turns: FxHashMap<Point, usize> = nodes.iter().map(|node| (inside(node.1), 0)).collect();
        let mut turn = 0;
        tour(extents.map(|(_, length)| length), &mut |point| {
            turn += 1;
            turns.entry(point).and_modify(|own| *own = turn);
        });
        nodes.sort_by_key(|node| turns[&inside(node.1)]);
    }
}

fn volume(size: Point) -> usize {
    size.iter().fold(1, |product, &length| product.saturating_mul(length as usize))
}

/// The start and the length of the shortest arc that covers `positions` on a circle of `size`.
fn extent(positions: impl Iterator<Item = i32>, size: i32) -> (i32, i32) {
    let used = positions.sorted_unstable().dedup().collect_vec();
    let arcs = used
        .iter()
        .circular_tuple_windows()
        .map(|(&end, &start)| (start, (end - start).rem_euclid(size) + 1));
    arcs.min_by_key(|&(start, length)| (length, start)).unwrap_or((0, 1))
}

/// One edge of a box, from the corner where a path enters it.
#[derive(Clone, Copy)]
struct Edge {
    axis: usize,
    direction: i32,
    length: i32,
}

impl Edge {
    fn cut(self, length: i32) -> Self {
        Self { length, ..self }
    }

    fn back(self) -> Self {
        Self { direction: -self.direction, ..self }
    }

    fn step(self, mut point: Point, steps: i32) -> Point {
        point[self.axis] += self.direction * steps;
        point
    }

    /// About half the length, and even.
    fn even_half(self) -> i32 {
        (self.length / 2 + 1) & !1
    }
}

/// Visits a box in single steps. It ends next to its start if the box has an even edge and a width.
fn tour(size: Point, visit: &mut impl FnMut(Point)) {
    let mut edges = array::from_fn(|axis| Edge { axis, direction: 1, length: size[axis] });
    edges.sort_by_key(|edge| -edge.length);
    let even = edges.iter().position(|edge| edge.length % 2 == 0);
    let Some(even) = even.filter(|_| edges[1].length > 1) else { return path([0; 3], edges, visit) };
    edges[..=even].rotate_right(1);
    let [along, across, depth] = edges;
    let half = across.length / 2;
    path(across.step([0; 3], half - 1), [along, across.back().cut(half), depth], visit);
    let turn = along.step(across.step([0; 3], half), along.length - 1);
    path(turn, [along.back(), across.cut(across.length - half), depth], visit);
}

/// Visits a box from `start` to the far end of its first edge, like a Hilbert curve. For that the first
/// edge must be even, or all edges odd with the first above 1, and every cut below keeps it so.
fn path(start: Point, [along, one, other]: [Edge; 3], visit: &mut impl FnMut(Point)) {
    let (wide, narrow) = if one.length >= other.length { (one, other) } else { (other, one) };
    if wide.length == 1 {
        (0..along.length).for_each(|steps| visit(along.step(start, steps)));
    } else if 2 * along.length > 3 * wide.length {
        let near = along.even_half();
        path(start, [along.cut(near), wide, narrow], visit);
        path(along.step(start, near), [along.cut(along.length - near), wide, narrow], visit);
    } else {
        let (out, near) = (wide.even_half(), along.length / 2);
        path(start, [wide.cut(out), along.cut(near), narrow], visit);
        if out < wide.length {
            path(wide.step(start, out), [along, wide.cut(wide.length - out), narrow], visit);
        }
        let turn = along.step(wide.step(start, out - 1), along.length - 1);
        path(turn, [wide.back().cut(out), along.back().cut(along.length - near), narrow], visit);
    }
}
