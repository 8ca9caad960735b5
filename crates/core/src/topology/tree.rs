//! The part of a topology that one job uses, as a strict tree in the order of a depth-first walk.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::graph::Topology;
use super::nest::Nesting;
use super::torus::{Point, Torus};
use crate::hostlist::Hosts;
use crate::sorting::OrderedByKey;

/// Where the walk starts, and how it goes on. Ties keep the list's order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Start {
    /// Branches follow in the list's order, so that few ranks move.
    FirstNode,
    /// Fuller branches follow first, so that the walk's first nodes are near each other.
    FirstNodeThenFullest,
    FullestBranch,
}

/// A node, a switch, or a stretch of the curve through a ring or a torus.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Vertex {
    /// `None` for a node, and for a root that only joins what the topology leaves unconnected.
    pub name: Option<String>,
    /// `None` for the root.
    pub parent: Option<usize>,
    /// In the order of the walk.
    pub children: Vec<usize>,
    /// Links between here and the root.
    pub depth: usize,
    /// The nodes at or below this vertex, as a range of [`Tree::walk`].
    pub span: Range<usize>,
}

/// The first vertices are the job's nodes, numbered as in their list. The switches follow.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tree {
    vertices: Vec<Vertex>,
    root: usize,
    walk: Vec<usize>,
    /// The vertex of each node's switch.
    leaves: Vec<usize>,
    is_flat: bool,
}

impl Tree {
    /// `hosts` must not repeat a name.
    pub fn new(topology: &Topology, hosts: &Hosts, start: Start) -> Self {
        let index = topology.index(hosts);
        let parents = choose_parents(topology, &index, hosts.len());
        let vertices = vec![Vertex::default(); hosts.len() + 1];
        let is_flat = topology.switches().is_empty();
        let mut tree = Self { vertices, root: hosts.len(), walk: Vec::new(), leaves: Vec::new(), is_flat };
        let mut vertex_of_switch = vec![None; topology.switches().len()];
        // Nodes are attached in the list's order, so that is the order of tied branches too.
        for node in 0..hosts.len() {
            let (mut vertex, mut above) = (node, parents[node]);
            while let Some(switch) = above.filter(|&switch| vertex_of_switch[switch].is_none()) {
                let name = Some(topology.switches()[switch].name.clone());
                let added = tree.vertices.len();
                tree.vertices.push(Vertex { name, ..Vertex::default() });
                vertex_of_switch[switch] = Some(added);
                tree.attach(vertex, added);
                (vertex, above) = (added, parents[hosts.len() + switch]);
            }
            tree.attach(vertex, above.and_then(|switch| vertex_of_switch[switch]).unwrap_or(tree.root));
        }
        while let [only] = tree.vertices[tree.root].children[..]
            && only >= hosts.len()
        {
            tree.vertices[only].parent = None;
            tree.root = only;
        }
        tree.sort_branches(tree.root, start, hosts.len());
        tree.leaves = tree.vertices[..hosts.len()].iter().filter_map(|node| node.parent).collect();
        for (switch, torus) in &topology.tori {
            let Some(vertex) = vertex_of_switch[*switch] else { continue };
            tree.follow_curve(vertex, torus, &index, hosts, start);
        }
        tree.visit(tree.root, 0, hosts.len());
        tree
    }

    /// Whether the topology has no switches at all, so that all nodes are equally near.
    pub(crate) fn is_flat(&self) -> bool {
        self.is_flat
    }

    /// The lowest vertex that has every node below it.
    pub fn root(&self) -> usize {
        self.root
    }

    /// Switches above [`Tree::root`] are in here too, with an empty span.
    pub fn vertices(&self) -> &[Vertex] {
        &self.vertices
    }

    /// Every node once. The nodes below any switch are consecutive.
    pub fn walk(&self) -> &[usize] {
        &self.walk
    }

    /// The switch that a node is on, unless the topology does not have the node.
    pub fn switch_of(&self, node: usize) -> Option<&str> {
        self.vertices[self.leaves[node]].name.as_deref()
    }

    /// The vertices whose uplinks join `from` and `to`.
    pub fn path(&self, mut from: usize, mut to: usize) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            if from == to {
                return None;
            }
            let deeper =
                if self.vertices[from].depth >= self.vertices[to].depth { &mut from } else { &mut to };
            Some(std::mem::replace(deeper, self.vertices[*deeper].parent?))
        })
    }

    fn attach(&mut self, child: usize, parent: usize) {
        self.vertices[child].parent = Some(parent);
        self.vertices[parent].children.push(child);
    }

    /// Returns the number of nodes at or below `vertex`, and whether the first node is one of them.
    fn sort_branches(&mut self, vertex: usize, start: Start, nodes: usize) -> (usize, bool) {
        if vertex < nodes {
            return (1, vertex == 0 && start != Start::FullestBranch);
        }
        let children = std::mem::take(&mut self.vertices[vertex].children);
        let mut branches: Vec<_> =
            children.into_iter().map(|child| (child, self.sort_branches(child, start, nodes))).collect();
        let fullness = |size| if start == Start::FirstNode { 0 } else { size };
        branches = branches
            .into_iter()
            .ordered_by_key(|&(child, (size, leads))| (!leads, Reverse(fullness(size)), child < nodes))
            .collect();
        self.vertices[vertex].children = branches.iter().map(|&(child, _)| child).collect();
        branches.iter().fold((0, false), |(total, any), (_, (size, leads))| (total + size, any | leads))
    }

    /// Puts the nodes of a ring or a torus in the order of its curve.
    fn follow_curve(
        &mut self,
        vertex: usize,
        torus: &Torus,
        index: &FxHashMap<&str, usize>,
        hosts: &Hosts,
        start: Start,
    ) {
        let points: FxHashMap<usize, Point> = torus
            .nodes
            .iter()
            .zip(&torus.points)
            .filter_map(|(name, &point)| Some((*index.get(name)?, point)))
            .collect();
        let placed = self.vertices[vertex].children.iter().map(|&node| Some((node, *points.get(&node)?)));
        // Rings that share their nodes were merged, and have no one curve.
        let Some(mut curve) = placed.collect::<Option<Vec<_>>>() else { return };
        torus.sort(&mut curve);
        let first = curve.iter().position(|&(node, _)| node == 0 && start != Start::FullestBranch);
        curve.rotate_left(first.unwrap_or(0));
        self.vertices[vertex].children.clear();
        self.attach_stretches(vertex, &curve, torus, hosts);
    }

    /// Halves a stretch of the curve again and again, at its long jumps first, so that nodes that are
    /// near on the curve are near in the tree.
    fn attach_stretches(&mut self, parent: usize, curve: &[(usize, Point)], torus: &Torus, hosts: &Hosts) {
        let jump = |cut: usize| torus.hops(curve[cut - 1].1, curve[cut].1).checked_ilog2();
        let cut = (1..curve.len()).max_by_key(|&cut| (jump(cut), cut.min(curve.len() - cut)));
        let (near, far) = curve.split_at(cut.unwrap_or(0));
        for stretch in [near, far] {
            match *stretch {
                [] => {}
                [(node, _)] => self.attach(node, parent),
                [(first, _), .., (last, _)] => {
                    let (added, name) = (self.vertices.len(), format!("{}..{}", &hosts[first], &hosts[last]));
                    self.vertices.push(Vertex { name: Some(name), ..Vertex::default() });
                    self.attach(added, parent);
                    self.attach_stretches(added, stretch, torus, hosts);
                }
            }
        }
    }

    fn visit(&mut self, vertex: usize, depth: usize, nodes: usize) {
        let first = self.walk.len();
        if vertex < nodes {
            self.walk.push(vertex);
        }
        for index in 0..self.vertices[vertex].children.len() {
            self.visit(self.vertices[vertex].children[index], depth + 1, nodes);
        }
        self.vertices[vertex].depth = depth;
        self.vertices[vertex].span = first..self.walk.len();
    }
}

/// One parent switch for each node and then for each switch.
fn choose_parents(topology: &Topology, index: &FxHashMap<&str, usize>, nodes: usize) -> Vec<Option<usize>> {
    let switches = topology.switches();
    let levels = switches.iter().map(|switch| switch.level).collect_vec();
    let below = |switch: usize| {
        let own = switches[switch].nodes.iter().filter_map(|name| index.get(name).copied());
        own.chain(switches[switch].children.iter().map(|child| nodes + child)).collect()
    };
    Nesting::new(nodes, &levels, below).parents
}
