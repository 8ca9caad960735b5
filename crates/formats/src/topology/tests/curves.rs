//! Rings and tori.

use itertools::{Itertools, iproduct};

use super::{assert_refused, tree, walk};

type Point = [usize; 3];

fn torus([x, y, z]: Point) -> String {
    let nodes = format!("n[0-{}]", x * y * z - 1);
    format!(
        "- topology: t\n  torus3d:\n    toruses:\n    - name: pod\n      dims: {{x: {x}, y: {y}, z: {z}}}\n      nodes: {nodes}\n"
    )
}

/// The places of a job's nodes in the order of its walk. The job is a box that may wrap around.
fn tour(dims: Point, corner: Point, size: Point) -> Vec<Point> {
    let offsets = iproduct!(0..size[0], 0..size[1], 0..size[2]).map(Point::from);
    let points = offsets.map(|offset| [0, 1, 2].map(|axis| (corner[axis] + offset[axis]) % dims[axis]));
    let number = |[x, y, z]: Point| x + dims[0] * (y + dims[1] * z);
    let points = points.sorted_by_key(|&point| number(point)).collect_vec();
    let (tree, _) = tree(&torus(dims), &points.iter().map(|&point| format!("n{}", number(point))).join(","));
    assert_eq!((tree.walk()[0], tree.walk().iter().unique().count()), (0, points.len()));
    tree.walk().iter().map(|&node| points[node]).collect()
}

/// The steps of a closed tour that are longer than one hop.
fn jumps(dims: Point, tour: &[Point]) -> usize {
    let hops = |(from, to): (&Point, &Point)| -> usize {
        (0..3).map(|axis| from[axis].abs_diff(to[axis]).min(dims[axis] - from[axis].abs_diff(to[axis]))).sum()
    };
    tour.iter().circular_tuple_windows().map(hops).filter(|&hops| hops > 1).count()
}

#[test]
fn a_ring_is_followed_from_the_first_node() {
    let rings = "RingName=r0 Nodes=n[5,1,7,3,9]\nRingName=r1 Nodes=n[8,2,6,4]";
    assert_eq!(walk(rings, "n[1-9]"), "n[1,7,3,9,5,8,2,6,4]");
    assert_eq!(walk(rings, "n[4,2,8]"), "n[4,8,2]");
    assert_eq!(tree(rings, "n[1-9]").0.switch_of(3), Some("r1"));
}

#[test]
fn a_whole_torus_is_toured_in_single_hops() {
    for dims in iproduct!(1..=7, 1..=7, 1..=7).map(Point::from) {
        assert_eq!(jumps(dims, &tour(dims, [0; 3], dims)), 0, "{dims:?}");
    }
}

#[test]
fn a_box_that_wraps_is_toured_in_single_hops() {
    let dims = [8, 7, 9];
    for size in iproduct!(1..=6, 1..=5, 1..=6).map(Point::from) {
        // A line, or a box of an odd number of nodes, has no closed tour.
        let is_open =
            size.iter().filter(|&&edge| edge > 1).count() < 2 || size.iter().product::<usize>() % 2 == 1;
        assert!(jumps(dims, &tour(dims, [6, 5, 2], size)) <= usize::from(is_open), "{size:?}");
    }
}

#[test]
fn nodes_that_are_near_on_the_curve_are_near_in_the_torus() {
    for stretch in tour([16; 3], [0; 3], [16; 3]).chunks(64) {
        let extent = |axis: usize| stretch.iter().map(|point| point[axis]).unique().count();
        assert!((0..3).all(|axis| extent(axis) <= 10), "{stretch:?}");
    }
}

#[test]
fn the_tree_parts_a_ring_at_its_gaps() {
    let (tree, _) = tree("RingName=r Nodes=n[0-15]", "n[0-1,6-11]");
    let root = &tree.vertices()[tree.root()];
    assert_eq!(
        root.children.iter().map(|&child| tree.vertices()[child].span.clone()).collect_vec(),
        [0..2, 2..8]
    );
}

#[test]
fn regions_place_their_nodes() {
    let region = |x, nodes| {
        format!("      - {{anchor: {{x: {x}, y: 0, z: 0}}, dims: {{x: 2, y: 1, z: 1}}, nodes: '{nodes}'}}\n")
    };
    let start = torus([6, 1, 1]).replace("nodes: n[0-5]", "regions:");
    assert_eq!(walk(&format!("{start}{}{}", region(2, "c,b"), region(0, "a,d")), "a,b,c,d"), "a,d,c,b");
    assert_refused(&format!("{start}{}", region(5, "a,b")), "pod: the region at [5, 0, 0] reaches outside");
    assert_refused(&format!("{start}{}", region(0, "a")), "1 nodes are listed for 2 positions");
    assert_refused(&torus([2000, 2000, 2000]).replace("0-7999999999", "0"), "more than 2000000 positions");
}
