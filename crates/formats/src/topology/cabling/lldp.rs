//! The neighbours that `lldpctl -f json` lists on each host, and on any switches that were asked too.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::de::Error;
use topo_order_core::hostlist::Hosts;
use topo_order_core::topology::{short_name, some_of, sorted};

use super::fabric::{Adapter, Fabric, Medium, PhysicalSwitch};
use super::lldpctl::{Neighbour, Role};
use crate::topology::gathered;

/// What all that were asked can see.
#[derive(Default)]
struct Survey {
    asked: Hosts,
    /// For each that was asked.
    links: Vec<Vec<Link>>,
    /// Every neighbour, by its chassis id.
    devices: IndexMap<String, Device, FxBuildHasher>,
}

struct Device {
    name: String,
    role: Role,
}

impl Device {
    fn forwards(&self) -> bool {
        self.role == Role::Switch
    }
}

#[derive(Clone)]
struct Link {
    interface: String,
    device: usize,
    is_slow: bool,
}

/// Parses the output of `lldpctl -f json`, gathered from each host.
pub fn parse(text: &str) -> Result<Fabric<'static>> {
    let mut survey = Survey::default();
    let note = gathered::each_object(text, |hosts, json| survey.add(hosts, json))?;
    let mut fabric = survey.fabric()?;
    fabric.notes.extend(note);
    Ok(fabric)
}

impl Survey {
    fn add(&mut self, hosts: &Hosts, json: &str) -> serde_json::Result<()> {
        let mut links = Vec::new();
        for (interface, neighbour) in Neighbour::parse_all(json)? {
            let (is_slow, chassis) = (neighbour.is_slow(), neighbour.chassis);
            let id = chassis.id.ok_or_else(|| Error::missing_field("id"))?.value;
            let device = self.devices.get_index_of(&*id).unwrap_or_else(|| {
                let name = short_name(chassis.name.as_deref().unwrap_or_default()).to_owned();
                self.devices.insert_full((*id).to_owned(), Device { name, role: chassis.role }).0
            });
            links.push(Link { interface: interface.escape_debug().to_string(), device, is_slow });
        }
        hosts.iter().for_each(|host| self.asked.push(host));
        self.links.extend(itertools::repeat_n(links, hosts.len()));
        Ok(())
    }

    fn fabric(mut self) -> Result<Fabric<'static>> {
        let own_device = self.own_devices();
        let has_uplinks = |asked: usize| !self.links[asked].iter().map(|link| &link.interface).all_equal();
        let as_switch = |asked: usize| {
            own_device[asked].filter(|&own| self.devices[own].forwards() && has_uplinks(asked))
        };
        let as_switch = (0..self.asked.len()).map(as_switch).collect_vec();
        let mut is_host = vec![false; self.devices.len()];
        for (own, _) in own_device.iter().zip(&as_switch).filter(|(_, switch)| switch.is_none()) {
            own.inspect(|&own| is_host[own] = true);
        }

        self.infer_switches(&as_switch, &is_host);

        let mut cables = self.devices.iter().map(|_| PhysicalSwitch::default()).collect_vec();
        let (mut lonely, mut slow, mut untold) = (Vec::new(), Vec::new(), Vec::new());
        for (asked, mut links) in std::mem::take(&mut self.links).into_iter().enumerate() {
            links.retain(|link| !is_host[link.device]);
            // A host also sees its own management controller, and a switch sees hosts that were not asked.
            if links.iter().any(|link| self.devices[link.device].forwards()) || as_switch[asked].is_some() {
                let others = links.extract_if(.., |link| !self.devices[link.device].forwards());
                let is_doubtful = |link: &Link| {
                    self.devices[link.device].role == Role::Untold && as_switch[asked].is_none()
                };
                untold.extend(others.filter(is_doubtful).map(|link| link.interface));
            }
            if !links.iter().all(|link| link.is_slow) {
                slow.extend(links.extract_if(.., |link| link.is_slow).map(|link| link.interface));
            }
            let name = &self.asked[asked];
            lonely.extend(links.is_empty().then_some(name));
            for Link { interface, device, .. } in links {
                match as_switch[asked] {
                    Some(own) => cables[own].links.push(device),
                    None => {
                        let description = format!("{name} {interface}").into();
                        cables[device].adapters.push(Adapter { description, ..Adapter::default() });
                    }
                }
            }
        }
        self.check_sides(&cables)?;
        let switches = self.asked.iter().zip(&as_switch).filter_map(|(name, switch)| switch.and(Some(name)));
        let notes = [
            ("treated as switches, since their neighbours see bridges or routers", sorted(switches)),
            ("left out, since they see no switch", sorted(lonely.into_iter())),
            ("interfaces left out for their 1 Gb/s or less", sorted(slow.iter().map(String::as_str))),
            (
                "interfaces left out, since their neighbours do not advertise a switch's capabilities",
                sorted(untold.iter().map(String::as_str)),
            ),
        ];
        let notes = notes.iter().filter(|(_, names)| !names.is_empty());
        let notes = notes.map(|(note, names)| format!("{note}: {}", some_of(names))).collect();
        Ok(Fabric { medium: Medium::Ethernet, switches: self.switches(cables), notes })
    }

    /// A neighbour that does not say what it is must be a switch if several hosts see it. So is its
    /// like on another host's interface of the same name, which is a leaf with one host.
    fn infer_switches(&mut self, as_switch: &[Option<usize>], is_host: &[bool]) {
        let of_hosts = self.links.iter().enumerate().filter(|&(asked, _)| as_switch[asked].is_none());
        let untold = of_hosts
            .flat_map(|(asked, links)| links.iter().map(move |link| (asked, link)))
            .filter(|(_, link)| self.devices[link.device].role == Role::Untold && !is_host[link.device])
            .collect_vec();
        let mut first_to_see = FxHashMap::default();
        let seen_again = untold
            .iter()
            .filter(|(asked, link)| *first_to_see.entry(link.device).or_insert(*asked) != *asked);
        let interfaces: FxHashSet<&str> = seen_again.map(|(_, link)| &*link.interface).collect();
        for (_, link) in untold.iter().filter(|(_, link)| interfaces.contains(&*link.interface)) {
            self.devices[link.device].role = Role::Switch;
        }
    }

    /// For each that was asked, how its neighbours see it, if they do.
    fn own_devices(&self) -> Vec<Option<usize>> {
        let by_name: FxHashMap<&str, usize> =
            self.devices.values().map(|device| &*device.name).zip(0..).collect();
        self.asked.iter().map(|name| by_name.get(short_name(name)).copied()).collect()
    }

    /// If only switches were asked, each would pass for a host, and their hosts for switches.
    fn check_sides(&self, cables: &[PhysicalSwitch]) -> Result<()> {
        let leaves =
            cables.iter().zip(self.devices.values()).filter(|(switch, _)| !switch.adapters.is_empty());
        let is_like_host =
            |(switch, device): (&PhysicalSwitch, &Device)| switch.adapters.len() == 1 && !device.forwards();
        ensure!(leaves.clone().next().is_some(), "no host sees a switch; do the switches send LLDP?");
        ensure!(
            leaves.clone().count() <= self.asked.len() || !leaves.clone().all(is_like_host),
            "every neighbour looks like a host; run lldpctl on the nodes, and not only on the switches"
        );
        Ok(())
    }

    /// `cables` has, for each device, the links that it reported itself.
    fn switches(&self, mut cables: Vec<PhysicalSwitch<'static>>) -> Vec<PhysicalSwitch<'static>> {
        let reported = cables.iter_mut().map(|switch| std::mem::take(&mut switch.links)).collect_vec();
        for (own, peers) in reported.iter().enumerate() {
            // A cable that both ends report counts once.
            for &peer in peers.iter().filter(|&&peer| own < peer || !reported[peer].contains(&own)) {
                cables[own].links.push(peer);
                cables[peer].links.push(own);
            }
        }
        let is_used =
            |&device: &usize| !cables[device].links.is_empty() || !cables[device].adapters.is_empty();
        let ids = self.devices.keys().collect_vec();
        let order = (0..cables.len()).filter(is_used).sorted_by_key(|&device| ids[device]).collect_vec();
        let place: FxHashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let switch = |device: usize| PhysicalSwitch {
            guid: u64::from_str_radix(&ids[device].replace(':', ""), 16).unwrap_or(0),
            description: self.devices[device].name.clone().into(),
            links: cables[device].links.iter().map(|peer| place[peer]).sorted_unstable().collect(),
            adapters: std::mem::take(&mut cables[device].adapters),
        };
        order.into_iter().map(switch).collect()
    }
}
