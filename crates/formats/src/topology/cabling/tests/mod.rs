mod lldp;
mod public;
mod reading;
mod shapes;

use itertools::Itertools;

use crate::topology::cabling::{Keep, Layout, Options, ibnetdiscover};
use crate::topology::tests::outline;

use test_support::cabling::Cabling;

fn layout(dump: &str, options: &Options) -> Layout {
    Layout::new(&ibnetdiscover::parse(dump).unwrap(), options).unwrap()
}

/// The outline of a fabric's topology and its notes. Both forms of the dump must give the same tree.
#[track_caller]
fn tree_with(cabling: &Cabling, options: &Options) -> (String, String) {
    let [default, ports] = [cabling.default_form(), cabling.ports_form()].map(|dump| layout(&dump, options));
    assert_eq!(default.topology, ports.topology);
    (outline(&default.topology), default.notes.iter().join("\n"))
}

#[track_caller]
fn tree(cabling: &Cabling) -> String {
    tree_with(cabling, &Options::default()).0
}

fn only(nodes: &str) -> Options {
    Options { keep: Keep::Only(nodes.parse().unwrap()), ..Options::default() }
}

fn physical() -> Options {
    Options { physical: true, ..Options::default() }
}
