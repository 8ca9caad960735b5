//! Finds the switches of a second network, such as one for storage, among the leaves.
//!
//! Such a switch has the hosts of several leaves that have no hosts in common, or it is a dead end
//! while those leaves have uplinks. It says less about what is near than they do, however many
//! cables it has.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::names::{some_of, sorted};
use crate::sorting::OrderedByKey;

/// The switches that one host is counted on. It keeps the work linear.
const MOST_SWITCHES: usize = 16;
/// A second network may have a redundant pair. More switches over the same hosts are rails, and
/// the narrower ones are then rails that are partly down.
const MOST_TWINS: usize = 2;
/// A management switch may stand beside that pair, where none of them shows an uplink.
const MOST_TWINS_WITHOUT_UPLINKS: usize = 3;
/// More dead ends than two such pairs are rails that need no spine.
const MOST_DEAD_ENDS: usize = 4;

/// `hosts_on` has, for each switch, the host of each cable, out of `hosts`. `links` has the switches
/// that each is cabled to, or is empty if the source lists no cables. This takes from the switches
/// of a second network the hosts that have a leaf too, and returns those switches.
pub fn remove_second_networks(hosts_on: &mut [Vec<usize>], hosts: usize, links: &[&[usize]]) -> Vec<usize> {
    let mut is_seen = vec![false; hosts];
    if !hosts_on.iter().flatten().any(|&host| std::mem::replace(&mut is_seen[host], true)) {
        return Vec::new();
    }
    let mut leaves = Leaves::new(hosts_on, hosts);
    for (switch, links) in links.iter().enumerate() {
        leaves.is_dead_end[switch] = !leaves.has_uplink(switch, links);
    }
    for switch in (0..hosts_on.len()).ordered_by_key(|&switch| leaves.width(switch)) {
        leaves.is_second[switch] = leaves.spans_others(switch);
    }
    for switch in 0..hosts_on.len() {
        leaves.is_second[switch] |= leaves.is_dead_end[switch] && leaves.is_bypassed(switch);
    }
    let second = leaves.is_second.iter().positions(|&is_second| is_second).collect_vec();
    for &switch in &second {
        hosts_on[switch].retain(|&host| leaves.switches_of[host].iter().all(|&own| leaves.is_second[own]));
    }
    second
}

/// What to tell the user about the switches of a second network, if there are any.
pub fn second_network_note<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = Some(sorted(names)).filter(|names| !names.is_empty())?;
    Some(format!(
        "treated as a second network, such as storage, for having no uplinks or the hosts of several leaves: {names}"
    ))
}

/// The warning about the leaves in `names`, which were merged into wider switches.
pub fn lost_leaves_note<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = Some(sorted(names)).filter(|names| !names.is_empty())?;
    Some(format!("merged into wider switches, which are treated as rails: {}", some_of(&names)))
}

/// Of switches that were merged as rails, those that have no host in common, if there are any.
pub(crate) fn disjoint<'a>(merged: &[usize], hosts_on: impl Fn(usize) -> &'a [usize]) -> Vec<usize> {
    let mut seen = FxHashSet::<usize>::default();
    let mut apart = merged.iter().copied().ordered_by_key(|&switch| hosts_on(switch).len()).collect_vec();
    apart.retain(|&switch| {
        let hosts = hosts_on(switch);
        let is_apart = !hosts.is_empty() && !hosts.iter().any(|host| seen.contains(host));
        seen.extend(hosts.iter().filter(|_| is_apart));
        is_apart
    });
    if apart.len() > 1 { apart } else { Vec::new() }
}

struct Leaves {
    /// Each host once, in rising order.
    hosts_on: Vec<Vec<usize>>,
    switches_of: Vec<Vec<usize>>,
    /// How many hosts are on several switches.
    shared_hosts: usize,
    is_dead_end: Vec<bool>,
    is_second: Vec<bool>,
}

impl Leaves {
    fn new(cables: &[Vec<usize>], hosts: usize) -> Self {
        let distinct = |hosts: &Vec<usize>| hosts.iter().copied().sorted_unstable().dedup().collect_vec();
        let hosts_on = cables.iter().map(distinct).collect_vec();
        let mut switches_of = vec![Vec::new(); hosts];
        for (switch, own) in hosts_on.iter().enumerate() {
            for &host in own {
                if switches_of[host].len() < MOST_SWITCHES {
                    switches_of[host].push(switch);
                }
            }
        }
        let shared_hosts = switches_of.iter().filter(|switches| switches.len() > 1).count();
        let none = vec![false; hosts_on.len()];
        Self { is_dead_end: none.clone(), is_second: none, hosts_on, switches_of, shared_hosts }
    }

    fn width(&self, switch: usize) -> usize {
        self.hosts_on[switch].len()
    }

    /// Each other switch with the hosts that it shares, as places among this one's. The widest comes first.
    fn others(&self, switch: usize) -> Vec<(usize, Vec<usize>)> {
        let pairs = self.hosts_on[switch].iter().enumerate().flat_map(|(place, &host)| {
            let others = self.switches_of[host].iter().filter(|&&other| other != switch);
            others.map(move |&other| (Reverse(self.width(other)), other, place))
        });
        let pairs = pairs.sorted_unstable().collect_vec();
        let by_switch = pairs.chunk_by(|one, other| one.1 == other.1);
        by_switch.map(|shared| (shared[0].1, shared.iter().map(|&(.., place)| place).collect())).collect()
    }

    /// A cable to a switch with the same hosts, as within a redundant pair, leads nowhere new.
    fn has_uplink(&self, switch: usize, links: &[usize]) -> bool {
        if links.is_empty() {
            return false;
        }
        let alike =
            self.others(switch).into_iter().filter(|(_, shared)| 2 * shared.len() > self.width(switch));
        let alike = alike.map(|(other, _)| other).collect_vec();
        links.iter().any(|peer| *peer != switch && !alike.contains(peer))
    }

    /// Narrower switches must have been judged already.
    fn spans_others(&self, switch: usize) -> bool {
        let (own, others) = (&self.hosts_on[switch], self.others(switch));
        // Dead ends cannot replace a leaf whose uplinks lead to further hosts.
        let leads_further = !self.is_dead_end[switch] && own.len() < self.shared_hosts;
        let may_replace = |other: usize| !(self.is_second[other] || leads_further && self.is_dead_end[other]);

        let (mut is_covered, mut covered, mut parts, mut widest_part) = (vec![false; own.len()], 0, 0, 0);
        for (other, shared) in others.iter().filter(|(other, _)| may_replace(*other)) {
            let new = shared.iter().filter(|&&place| !is_covered[place]).count();
            let is_inside = self.width(*other) < own.len() && 2 * shared.len() > self.width(*other);
            if is_inside && 4 * new >= 3 * shared.len() {
                shared.iter().for_each(|&place| is_covered[place] = true);
                (covered, parts, widest_part) = (covered + new, parts + 1, widest_part.max(shared.len()));
            }
        }
        let with_others = own.iter().filter(|&&host| self.switches_of[host].len() > 1).count();
        let twins =
            1 + others.iter().filter(|(_, shared)| shared.len() > widest_part.max(covered / 2)).count();
        let most_twins = if self.is_dead_end[switch] { MOST_TWINS_WITHOUT_UPLINKS } else { MOST_TWINS };
        parts > 1 && 2 * covered > with_others && twins <= most_twins
    }

    /// Whether the hosts of a dead end have leaves with uplinks, and it is not a rail of one of those.
    fn is_bypassed(&self, switch: usize) -> bool {
        let (dead_ends, mut leaves): (Vec<_>, Vec<_>) =
            self.others(switch).into_iter().partition(|&(other, _)| self.is_dead_end[other]);
        leaves.retain(|&(leaf, _)| !self.is_second[leaf]);
        let on_leaves = leaves.iter().flat_map(|(_, shared)| shared).unique().count();
        let is_rail = leaves
            .iter()
            .any(|(leaf, shared)| shared.len() == on_leaves && 2 * on_leaves > self.width(*leaf));
        let twins = 1 + dead_ends.iter().filter(|(_, shared)| 2 * shared.len() > on_leaves).count();
        2 * on_leaves > self.width(switch) && !is_rail && twins <= MOST_DEAD_ENDS
    }
}
