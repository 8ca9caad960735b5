//! A topology, prepared for judging many jobs on it.

use std::ops::Range;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use topo_order_core::hostlist::{Found, Hosts, NameIndex};
use topo_order_core::topology::{self, Start, Topology, Tree, short_name};

use super::ring::{Stop, Verdict};

/// A topology, indexed for scoring many jobs.
pub struct Network {
    topology: Topology,
    /// All its nodes, by their numbers.
    nodes: Hosts,
    index: NameIndex,
    /// The nodes that it names with a domain, by their names without.
    by_short_name: FxHashMap<String, Option<usize>>,
    switches: FxHashMap<String, u32>,
    tree: Tree,
    /// For each node: its stop, and the next node that has another.
    stops: Vec<(Stop, u32)>,
    /// The nodes on each switch.
    sizes: Vec<u32>,
    /// For each node, its switches and its places on them, if the topology is only rings and tori.
    places: Option<Vec<Vec<(usize, usize)>>>,
}

/// One job on a network. It is kept from job to job, for its memory.
#[derive(Default)]
pub(crate) struct Visit {
    /// The nodes that the topology lacks.
    pub(crate) gone: Hosts,
    /// Of a job that has a verdict, in no order.
    pub(crate) stops: Vec<Stop>,
    nodes: Vec<Range<usize>>,
}

impl Network {
    /// Indexes the nodes of `topology`.
    pub fn new(topology: Topology) -> Self {
        let nodes = topology::sorted(topology.switches().iter().flat_map(|switch| switch.nodes.iter()));
        let (index, tree) = (NameIndex::new(&nodes), Tree::new(&topology, &nodes, Start::FirstNode));
        let mut by_short_name = FxHashMap::default();
        for (node, name) in nodes.iter().enumerate().filter(|(_, name)| short_name(name) != *name) {
            by_short_name
                .entry(short_name(name).to_owned())
                .and_modify(|only| *only = None)
                .or_insert(Some(node));
        }
        let switches = topology.switches().iter().map(|switch| switch.name.clone()).zip(0..).collect();
        let stops = (0..nodes.len()).map(|node| stop(&tree, node, &switches)).collect_vec();
        let mut sizes = vec![0; topology.switches().len()];
        stops.iter().for_each(|stop| sizes[stop.leaf as usize] += 1);
        let mut end = 0;
        let stops = stops.chunk_by(Stop::eq).flat_map(|alike| {
            end += alike.len() as u32;
            std::iter::repeat_n((alike[0], end), alike.len())
        });
        let is_one_level = topology.switches().iter().all(|switch| switch.level == 0);
        let places = (topology.has_tori() && is_one_level).then(|| places(&topology, &index, nodes.len()));
        Self { stops: stops.collect(), places, topology, nodes, index, by_short_name, switches, tree, sizes }
    }

    /// The number of nodes on a leaf.
    pub(super) fn size(&self, leaf: u32) -> u32 {
        self.sizes[leaf as usize]
    }

    /// The job's number of nodes, and its verdict unless some of them have gone.
    pub(super) fn judge(&self, nodelist: &str, visit: &mut Visit) -> Result<(u32, Option<Verdict>)> {
        let Visit { gone, stops, nodes } = visit;
        *gone = Hosts::default();
        nodes.clear();
        self.index.find(nodelist, |found| match found {
            Found::Known(range) => nodes.push(range),
            Found::Unknown(name) => match self.with_another_domain(name) {
                Some(node) => nodes.push(node..node + 1),
                None => gone.push(name),
            },
        })?;
        let count = (nodes.iter().map(Range::len).sum::<usize>() + gone.len()) as u32;
        ensure!(count > 0, "NodeList is empty");
        if !gone.is_empty() {
            return Ok((count, None));
        }
        self.ensure_no_repeat(nodes)?;

        stops.clear();
        // One tree serves all jobs, but the curve through a ring or a torus is divided anew for each.
        if !self.topology.has_tori() || count == 1 {
            for Range { mut start, end } in nodes.iter().cloned() {
                while start < end {
                    let (stop, next) = self.stops[start];
                    stops.push(stop);
                    start = next as usize;
                }
            }
            return Ok((count, Some(Verdict::new(&self.tree, count, stops))));
        }
        let hosts: Hosts = nodes.iter().cloned().flatten().map(|node| &self.nodes[node]).collect();
        let part = self.places.as_ref().map(|places| {
            self.topology.part(nodes.iter().flat_map(|nodes| &places[nodes.clone()]).flatten().copied())
        });
        let tree = Tree::new(part.as_ref().unwrap_or(&self.topology), &hosts, Start::FirstNode);
        stops.extend((0..hosts.len()).map(|node| stop(&tree, node, &self.switches)));
        Ok((count, Some(Verdict::new(&tree, count, stops))))
    }

    /// Where one side has a name with a domain and the other has it without, they are the same node.
    fn with_another_domain(&self, name: &str) -> Option<usize> {
        self.index.position(short_name(name)).or_else(|| *self.by_short_name.get(name)?)
    }

    fn ensure_no_repeat(&self, nodes: &[Range<usize>]) -> Result<()> {
        let overlaps = |(one, next): &(&Range<usize>, &Range<usize>)| next.start < one.end;
        if nodes.iter().tuple_windows().any(|pair| overlaps(&pair)) {
            let repeat =
                nodes.iter().sorted_unstable_by_key(|range| range.start).tuple_windows().find(overlaps);
            ensure!(
                repeat.is_none(),
                "the node {} is listed twice",
                repeat.map_or("", |(_, next)| &self.nodes[next.start])
            );
        }
        Ok(())
    }
}

fn places(topology: &Topology, index: &NameIndex, nodes: usize) -> Vec<Vec<(usize, usize)>> {
    let mut places = vec![Vec::new(); nodes];
    for (switch, own) in topology.switches().iter().enumerate() {
        for (place, node) in own.nodes.iter().filter_map(|name| index.position(name)).enumerate() {
            places[node].push((switch, place));
        }
    }
    places
}

fn stop(tree: &Tree, node: usize, switches: &FxHashMap<String, u32>) -> Stop {
    Stop {
        leaf: tree.switch_of(node).and_then(|name| switches.get(name).copied()).unwrap_or(0),
        vertex: tree.vertices()[node].parent.unwrap_or(node) as u32,
    }
}
