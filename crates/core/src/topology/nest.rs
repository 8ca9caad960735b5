//! From switches that share children, as rails and spines do, to a strict tree.
//!
//! Level by level, switches that have most of their children in common become one group, and each
//! child stays with the group that it has most links to. So a dead or stray cable changes nothing.

use std::cmp::Reverse;

use itertools::Itertools;

use super::spanning::{disjoint, remove_second_networks};
use crate::sorting::OrderedByKey;

/// The groups that one child is counted in. It keeps the work linear.
const MOST_GROUPS: usize = 16;

/// Vertices are numbered with the nodes first: switch `s` is vertex `nodes + s`.
pub struct Nesting {
    nodes: usize,
    /// For each vertex, the switch that stands for the group above it.
    pub parents: Vec<Option<usize>>,
    /// For each switch, the switch that stands for its group, unless nothing is left below it.
    pub groups: Vec<Option<usize>>,
    /// For each switch, the number of nodes or groups that it links to below.
    pub widths: Vec<usize>,
    /// The switches that were taken for a second network.
    pub second_network: Vec<usize>,
}

struct Group {
    switches: Vec<usize>,
    children: Vec<usize>,
}

struct Claim {
    group: usize,
    links: usize,
    /// How many of the group's switches those links go to.
    switches: usize,
}

/// The groups of one level, the widest first.
struct Level<'a> {
    groups: Vec<Group>,
    /// For each vertex, the groups that link to it, in rising order of their making.
    claims: &'a mut [Vec<Claim>],
}

impl Nesting {
    /// `below` gives the vertices below a switch, once for each link. All are on lower levels.
    pub fn new(nodes: usize, levels: &[usize], below: impl Fn(usize) -> Vec<usize>) -> Self {
        let (vertices, switches) = (nodes + levels.len(), levels.len());
        let mut nesting = Self {
            nodes,
            parents: vec![None; vertices],
            groups: vec![None; switches],
            widths: vec![0; switches],
            second_network: Vec::new(),
        };
        let mut claims = (0..vertices).map(|_| Vec::new()).collect_vec();
        let bottom_up = (0..switches).ordered_by_key(|&switch| levels[switch]).collect_vec();
        for peers in bottom_up.chunk_by(|&one, &other| levels[one] == levels[other]) {
            let tops =
                |&switch: &usize| below(switch).into_iter().filter_map(|it| nesting.top(it)).collect_vec();
            let mut tops = peers.iter().map(tops).collect_vec();
            if levels[peers[0]] == 0 {
                let second = remove_second_networks(&mut tops, nodes, &[]);
                nesting.second_network = second.into_iter().map(|peer| peers[peer]).collect();
            }
            let counted =
                |tops: Vec<usize>| tops.into_iter().sorted_unstable().dedup_with_count().collect_vec();
            let links = peers.iter().copied().zip(tops.into_iter().map(counted));
            let mut level = Level { groups: Vec::new(), claims: &mut claims };
            for (switch, links) in links.ordered_by_key(|(_, links)| Reverse(links.len())) {
                nesting.widths[switch] = links.len();
                level.add(switch, &links);
            }
            nesting.settle(&level);
        }
        nesting
    }

    /// The switches that have no host in common and were merged all the same, as parts of wider rails.
    pub fn lost_leaves<'a>(&self, hosts_on: impl Fn(usize) -> &'a [usize]) -> Vec<usize> {
        let members = self.groups.iter().zip(0..).filter_map(|(&group, switch)| Some((group?, switch)));
        let merged = members.into_group_map().into_values().filter(|switches| switches.len() > 1);
        merged.flat_map(|switches| disjoint(&switches, &hosts_on)).collect()
    }

    /// The highest vertex so far that is, or is above, `vertex`.
    fn top(&self, mut vertex: usize) -> Option<usize> {
        if let Some(switch) = vertex.checked_sub(self.nodes) {
            vertex = self.nodes + self.groups[switch]?;
        }
        while let Some(parent) = self.parents[vertex] {
            vertex = self.nodes + parent;
        }
        Some(vertex)
    }

    fn settle(&mut self, level: &Level) {
        let homes = level.homes(self.nodes);
        let absorbers = (0..homes.len()).map(|group| absorber(group, &homes[group])).collect_vec();
        for (index, group) in level.groups.iter().enumerate() {
            let absorber = absorbers[index].filter(|&other| absorbers[other].is_none());
            if absorber.is_none() && !homes[index].contains(&index) {
                continue;
            }
            let leader = Some(level.groups[absorber.unwrap_or(index)].switches[0]);
            group.switches.iter().for_each(|&switch| self.groups[switch] = leader);
            for (&child, _) in group.children.iter().zip(&homes[index]).filter(|&(_, &home)| home == index) {
                self.parents[child] = leader;
            }
        }
    }
}

impl Level<'_> {
    fn add(&mut self, switch: usize, links: &[(usize, usize)]) {
        let claimants = links.iter().flat_map(|&(_, child)| &self.claims[child]).map(|claim| claim.group);
        let alike = claimants
            .sorted_unstable()
            .dedup_with_count()
            .filter(|&(shared, group)| 2 * shared > self.groups[group].children.len())
            .min_by_key(|&(shared, _)| Reverse(shared));
        let group = alike.map_or(self.groups.len(), |(_, group)| group);
        if alike.is_none() {
            self.groups.push(Group { switches: Vec::new(), children: Vec::new() });
        }
        self.groups[group].switches.push(switch);
        for &(links, child) in links {
            let claims = &mut self.claims[child];
            if let Some(claim) = claims.iter_mut().find(|claim| claim.group == group) {
                claim.links += links;
                claim.switches += 1;
            } else if claims.len() < MOST_GROUPS {
                claims.push(Claim { group, links, switches: 1 });
                self.groups[group].children.push(child);
            }
        }
    }

    /// For each child of each group, the group that it stays with.
    fn homes(&self, nodes: usize) -> Vec<Vec<usize>> {
        // A switch that spans narrower ones, as a storage leaf does, says less about what is near.
        let spans_others = |(index, group): (usize, &Group)| {
            let is_shared = |child: &&usize| self.claims[**child].iter().any(|claim| claim.group > index);
            2 * group.children.iter().filter(is_shared).count() > group.children.len()
        };
        let spans_others = self.groups.iter().enumerate().map(spans_others).collect_vec();
        let home = |&child: &usize| {
            let rank = |claim: &&Claim| {
                let (group, switches) = (claim.group, claim.switches);
                let is_on_all = switches == self.groups[group].switches.len();
                // A host's cables to one switch count as one, since a storage switch may have many.
                let as_host = (child < nodes).then_some((Reverse(switches), spans_others[group], !is_on_all));
                (as_host, Reverse(claim.links), spans_others[group], group)
            };
            self.claims[child].iter().min_by_key(rank).map_or(0, |claim| claim.group)
        };
        self.groups.iter().map(|group| group.children.iter().map(home).collect()).collect()
    }
}

/// The one other group that took children from `group`, if it took most: a rail that is mostly down.
fn absorber(group: usize, homes: &[usize]) -> Option<usize> {
    let lost = || homes.iter().copied().filter(|&home| home != group);
    lost().all_equal_value().ok().filter(|_| 2 * lost().count() > homes.len())
}
