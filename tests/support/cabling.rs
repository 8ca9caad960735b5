//! Made-up InfiniBand fabrics, written as ibnetdiscover prints them and as ibsim reads them.

#![allow(dead_code, reason = "each suite uses a part")]

use std::fmt::Write;

#[derive(Default, Clone)]
pub struct Cabling {
    nodes: Vec<Node>,
}

#[derive(Clone)]
struct Node {
    is_switch: bool,
    description: String,
    /// From port 1: the node and the port at the other end.
    ports: Vec<(usize, usize)>,
}

impl Cabling {
    /// `leaf1`... with hosts `n01`... in order, and two cables from each leaf to each of `spine1`...
    pub fn two_levels(leaves: usize, hosts: usize, spines: usize) -> Self {
        let mut cabling = Self::default();
        for leaf in 1..=leaves {
            cabling.hosts(&format!("leaf{leaf}"), (leaf - 1) * hosts + 1..=leaf * hosts, "mlx5_0");
            (1..=spines)
                .for_each(|spine| _ = cabling.link(&format!("leaf{leaf}"), &format!("spine{spine}"), 2));
        }
        cabling
    }

    /// Pods of two leaves of four hosts and two spines. Each spine has a core of its own.
    pub fn three_levels(pods: usize) -> Self {
        let mut cabling = Self::default();
        for leaf in 0..2 * pods {
            cabling.hosts(&format!("leaf{}", leaf + 1), 4 * leaf + 1..=4 * leaf + 4, "mlx5_0");
            for side in ["a", "b"] {
                let spine = format!("pod{}{side}", leaf / 2 + 1);
                cabling.link(&format!("leaf{}", leaf + 1), &spine, 2).link(
                    &spine,
                    &format!("core-{side}"),
                    1,
                );
            }
        }
        cabling
    }

    /// `count` cables between two switches, which are made at their first mention.
    pub fn link(&mut self, one: &str, other: &str, count: usize) -> &mut Self {
        let (one, other) = (self.switch(one), self.switch(other));
        (0..count).for_each(|_| self.cable(one, other));
        self
    }

    pub fn adapter(&mut self, switch: &str, description: &str) -> &mut Self {
        let switch = self.switch(switch);
        self.nodes.push(Node { is_switch: false, description: description.to_owned(), ports: Vec::new() });
        self.cable(switch, self.nodes.len() - 1);
        self
    }

    pub fn hosts(
        &mut self,
        switch: &str,
        numbers: impl IntoIterator<Item = usize>,
        adapter: &str,
    ) -> &mut Self {
        numbers.into_iter().for_each(|number| _ = self.adapter(switch, &format!("n{number:02} {adapter}")));
        self
    }

    /// Changes the description of a switch. Its GUID is 0x1000 times its place among all the nodes.
    pub fn describe(&mut self, switch: &str, description: &str) -> &mut Self {
        let switch = self.switch(switch);
        self.nodes[switch].description = description.to_owned();
        self
    }

    pub fn default_form(&self) -> String {
        let mut text = String::from(
            "#\n# Topology file: generated on Mon Jan  4 09:00:00 2027\n# Initiated from node 1 port 1\n",
        );
        let in_order = [true, false].into_iter().flat_map(|switches| {
            self.nodes.iter().enumerate().rev().filter(move |(_, node)| node.is_switch == switches)
        });
        for (index, node) in in_order {
            let (kind, name) = (if node.is_switch { "Switch" } else { "Ca" }, self.name(index));
            write!(
                text,
                "\nvendid=0x2c9\n{kind}\t{} {name}\t\t# \"{}\"\n",
                node.ports.len(),
                node.description
            )
            .unwrap();
            for (&(peer, peer_port), port) in node.ports.iter().zip(1..) {
                let [own, other] = [index, peer].map(|end| match self.nodes[end].is_switch {
                    true => String::new(),
                    false => format!("({:x}) ", self.port_guid(end)),
                });
                let (name, description) = (self.name(peer), &self.nodes[peer].description);
                writeln!(
                    text,
                    "[{port}]{own}\t{name}[{peer_port}]{other}\t\t# \"{description}\" lid 7 4xHDR"
                )
                .unwrap();
            }
        }
        text
    }

    pub fn ports_form(&self) -> String {
        let end = |node: usize, port: usize| {
            let kind = if self.nodes[node].is_switch { "SW" } else { "CA" };
            format!("{kind} {node:5} {port:2} {:#018x}", self.port_guid(node))
        };
        let mut text = String::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let own = &node.description;
            writeln!(text, "{} 4x ???{:36}'{own}'", end(index, node.ports.len() + 1), "").unwrap();
            for (&(peer, peer_port), port) in node.ports.iter().zip(1..) {
                let (near, far, other) =
                    (end(index, port), end(peer, peer_port), &self.nodes[peer].description);
                writeln!(text, "{near} 4x HDR - {far} ( '{own}' - '{other}' )").unwrap();
            }
        }
        text
    }

    /// ibsim attaches its client to the first node, so adapters come first.
    pub fn ibsim_form(&self) -> String {
        let mut nodes: Vec<_> = self.nodes.iter().enumerate().collect();
        nodes.sort_by_key(|(_, node)| node.is_switch);
        let mut text = String::new();
        for (index, node) in nodes {
            let kind = if node.is_switch { "Switch" } else { "Hca" };
            writeln!(text, "{kind}\t{} \"node{index}\"\t# \"{}\"", node.ports.len(), node.description)
                .unwrap();
            for (&(peer, peer_port), port) in node.ports.iter().zip(1..) {
                writeln!(text, "[{port}]\t\"node{peer}\"[{peer_port}]").unwrap();
            }
            text.push('\n');
        }
        text
    }

    fn switch(&mut self, name: &str) -> usize {
        let description = format!("MF0;{name}:MQM8700/U1");
        self.nodes.iter().position(|node| node.description == description).unwrap_or_else(|| {
            self.nodes.push(Node { is_switch: true, description, ports: Vec::new() });
            self.nodes.len() - 1
        })
    }

    fn cable(&mut self, one: usize, other: usize) {
        let near = self.nodes[one].ports.len() + 1;
        let far = self.nodes[other].ports.len() + 1 + usize::from(one == other);
        self.nodes[one].ports.push((other, far));
        self.nodes[other].ports.push((one, near));
    }

    fn name(&self, node: usize) -> String {
        format!("\"{}-{:016x}\"", if self.nodes[node].is_switch { 'S' } else { 'H' }, 0x1000 * (node + 1))
    }

    fn port_guid(&self, node: usize) -> usize {
        0x1000 * (node + 1) + usize::from(!self.nodes[node].is_switch)
    }
}
