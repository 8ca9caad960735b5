//! Hostfiles of srun, Open MPI, Hydra, DeepSpeed and Grid Engine, and tables of hosts and slots.

mod file;
mod line;
mod table;

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use topo_order_core::hostlist::Hosts;
use topo_order_core::{limits, text};

use crate::table::Table;
use line::Entry;

/// The hosts of a file in the order of their first mention, or of their lowest rank in a rankfile.
#[derive(Debug, PartialEq)]
pub struct Hostfile {
    /// Each host once.
    pub hosts: Hosts,
    /// The same for ssh and the launchers that use it: `USER@HOST` wherever the file names a user.
    pub logins: Hosts,
    /// The number of ranks on each host.
    pub slots: Vec<u32>,
}

impl Hostfile {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::read(path)?).with_context(|| path.display().to_string())
    }

    /// Parses a table if the text has a header with several columns, and else a launcher's lines.
    pub fn parse(text: &str) -> Result<Self> {
        let (table, mut builder) = (Table::new(text), Builder::default());
        match table::find_header(&table) {
            Some(header) => table::read_rows(&table, header, &mut builder)?,
            None => file::read_lines(text, &mut builder)?,
        }
        builder.finish()
    }
}

#[derive(Default)]
struct Builder {
    hosts: IndexMap<String, Host, FxBuildHasher>,
    entry_count: usize,
}

#[derive(Default)]
struct Host {
    user: Option<String>,
    slot_count: u32,
    lowest_rank: Option<u32>,
    is_excluded: bool,
}

impl Builder {
    fn add_entry(&mut self, entry: Entry) -> Result<()> {
        for name in entry.hosts.iter() {
            let host = self.add_slots(name, entry.slot_count)?;
            host.is_excluded |= entry.is_excluded;
            host.lowest_rank = host.lowest_rank.into_iter().chain(entry.rank).min();
            if let Some(user) = entry.user {
                let first_user = host.user.get_or_insert_with(|| user.to_owned());
                ensure!(first_user == user, "{name} has two users, {first_user} and {user}");
            }
        }
        Ok(())
    }

    fn add_slots(&mut self, name: &str, slot_count: u32) -> Result<&mut Host> {
        self.entry_count += 1;
        ensure!(self.entry_count <= limits::RANKS, "more than the limit of {} ranks", limits::RANKS);
        let entry = self.hosts.entry(name.to_owned());
        ensure!(entry.index() < limits::HOSTS, "more than the limit of {} hosts", limits::HOSTS);
        let host = entry.or_default();
        host.slot_count = host.slot_count.saturating_add(slot_count);
        Ok(host)
    }

    fn finish(self) -> Result<Hostfile> {
        let mut hosts = self.hosts;
        // `slots=0` is how Open MPI's users keep ranks off the host that runs mpirun.
        hosts.retain(|_, host| host.slot_count > 0 && !host.is_excluded);
        ensure!(!hosts.is_empty(), "no hosts are listed");
        if hosts.values().any(|host| host.lowest_rank.is_some()) {
            hosts.sort_by_key(|_, host| host.lowest_rank.unwrap_or(u32::MAX));
        }
        let logins = hosts.iter().map(|(name, host)| match &host.user {
            Some(user) => Cow::from(format!("{user}@{name}")),
            None => Cow::from(name),
        });
        Ok(Hostfile {
            hosts: hosts.keys().collect(),
            logins: logins.collect(),
            slots: hosts.values().map(|host| host.slot_count).collect(),
        })
    }
}

#[cfg(test)]
mod tests;
