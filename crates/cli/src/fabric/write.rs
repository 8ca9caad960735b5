//! A configuration as topology.conf, topology.yaml or a Graphviz picture.

use std::io::{Result, Write};

use itertools::Itertools;
use topo_order_core::hostlist::{Hosts, fold};
use topo_order_core::topology::{Switch, SwitchNames};

use super::blocks::Blocks;
use super::configuration::Configuration;

/// Writes a [`Configuration`] in one of the output formats.
pub struct Writer<'a> {
    /// The topology and its comments.
    pub configuration: &'a Configuration,
    /// Write these, and not the tree.
    pub blocks: Option<&'a Blocks>,
    /// Whether to write each switch's comments.
    pub comments: bool,
}

/// A switch or a block.
struct Entry<'a> {
    name: String,
    comments: &'a [String],
    nodes: String,
    children: String,
}

impl Writer<'_> {
    /// Writes topology.conf.
    pub fn conf(&self, out: &mut dyn Write) -> Result<()> {
        let kind = if self.blocks.is_some() { "BlockName" } else { "SwitchName" };
        for (index, entry) in self.entries().iter().enumerate() {
            if index > 0 && !entry.comments.is_empty() {
                writeln!(out)?;
            }
            entry.comments.iter().try_for_each(|comment| writeln!(out, "# {comment}"))?;
            write!(out, "{kind}={}", entry.name)?;
            entry.lists(["Nodes", "Switches"]).try_for_each(|(key, list)| write!(out, " {key}={list}"))?;
            writeln!(out)?;
        }
        self.sizes().map_or(Ok(()), |sizes| writeln!(out, "BlockSizes={}", sizes.iter().format(",")))
    }

    pub(crate) fn yaml(&self, name: &str, out: &mut dyn Write) -> Result<()> {
        let name = serde_json::Value::from(name);
        let [plugin, list, kind] =
            if self.blocks.is_some() { ["block", "blocks", "block"] } else { ["tree", "switches", "switch"] };
        writeln!(out, "---\n- topology: {name}\n  cluster_default: true\n  {plugin}:")?;
        if let Some(sizes) = self.sizes() {
            writeln!(out, "    block_sizes: [{}]", sizes.iter().format(", "))?;
        }
        writeln!(out, "    {list}:")?;
        for entry in self.entries() {
            entry.comments.iter().try_for_each(|comment| writeln!(out, "      # {comment}"))?;
            writeln!(out, "      - {kind}: \"{}\"", entry.name)?;
            for (key, list) in entry.lists(["nodes", "children"]) {
                writeln!(out, "        {key}: \"{list}\"")?;
            }
        }
        Ok(())
    }

    pub(crate) fn dot(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "digraph fabric {{\n  rankdir=LR\n  node [shape=box]\n  edge [dir=none]")?;
        for (index, (switch, remarks)) in self.switches().iter().zip(&self.configuration.remarks).enumerate()
        {
            self.comments_on(index).iter().try_for_each(|comment| writeln!(out, "  // {comment}"))?;
            let mut label = vec![switch.name.clone()];
            label.extend((remarks.parts > 1).then(|| format!("{} switches", remarks.parts)));
            label.extend(wrapped(&switch.nodes));
            writeln!(out, "  \"{}\" [label=\"{}\"]", switch.name, label.join("\\n"))?;
            for child in &switch.children {
                let style = match remarks.cables.as_ref().map(|cables| cables.get(child)) {
                    None => String::new(),
                    Some(None) => " [style=dashed]".to_owned(),
                    Some(Some(cables)) => format!(" [label={cables}]"),
                };
                writeln!(out, "  \"{}\" -> \"{}\"{style}", switch.name, self.switches()[*child].name)?;
            }
        }
        writeln!(out, "}}")
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        let switches = self.switches();
        let entry = |index: usize| Entry {
            name: switches[index].name.clone(),
            comments: self.comments_on(index),
            nodes: switches[index].nodes.to_string(),
            children: fold(switches[index].children.iter().map(|&child| switches[child].name.as_str())),
        };
        let Some(blocks) = self.blocks else { return (0..switches.len()).map(entry).collect() };
        let mut names = SwitchNames::default();
        switches.iter().for_each(|switch| _ = names.unused(&switch.name));
        let mut padding = |number: usize| {
            let name = names.unused(&format!("empty{number}"));
            Entry { name, comments: &[], nodes: String::new(), children: String::new() }
        };
        blocks
            .leaves
            .iter()
            .zip(1..)
            .map(|(leaf, number)| leaf.map_or_else(|| padding(number), entry))
            .collect()
    }

    fn comments_on(&self, index: usize) -> &[String] {
        if self.comments { &self.configuration.remarks[index].comments } else { &[] }
    }

    fn sizes(&self) -> Option<&[usize]> {
        self.blocks.map(|blocks| &blocks.sizes[..]).filter(|sizes| !sizes.is_empty())
    }

    fn switches(&self) -> &[Switch] {
        self.configuration.topology.switches()
    }
}

impl Entry<'_> {
    /// Its nodes and its children with the format's keys for them, unless they are empty.
    fn lists(&self, keys: [&'static str; 2]) -> impl Iterator<Item = (&str, &String)> {
        keys.into_iter().zip([&self.nodes, &self.children]).filter(|(_, list)| !list.is_empty())
    }
}

/// A hostlist in lines that fit a box.
fn wrapped(hosts: &Hosts) -> Vec<String> {
    let list = hosts.to_string();
    let join = |line: String, item: String| {
        if line.len() + item.len() <= 48 { Ok(line + &item) } else { Err((line, item)) }
    };
    list.split_inclusive(',').map(str::to_owned).coalesce(join).collect()
}
