//! The distinct rows of a topology table, reduced to a host and its switches.

use std::borrow::Cow;
use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use topo_order_core::hostlist::{is_hostlist, stem};
use topo_order_core::limits;
use topo_order_core::text::quoted;
use topo_order_core::topology::{is_address, is_number};

use super::columns::{self, Columns};
use crate::table::{Row, Table, has_digit, is_numbered_name, is_total_label};
use crate::topology::xnames;

const ADD_HEADER: &str = "add a header that names each column, such as host,leaf,spine";

/// An index into the names of [`Records`].
pub(crate) type NameId = u32;
/// The empty name.
const NO_NAME: NameId = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Record {
    /// A hostlist, or a switch that the row gives a parent.
    pub(crate) hosts: NameId,
    /// One for each level, without empty ones at the end.
    switches: Vec<NameId>,
}

#[derive(Default)]
pub(crate) struct Records {
    /// Those of the first header.
    pub(crate) columns: Columns,
    /// Each record with the number of its first line. A repeated row takes no memory.
    pub(crate) line_numbers: IndexMap<Record, usize, FxBuildHasher>,
    names: IndexSet<Box<str>, FxBuildHasher>,
    /// By the switch's name in lower case.
    switch_ids: FxHashMap<String, NameId>,
    /// Indices into the levels of `columns`, from the hosts up.
    level_order: Vec<usize>,
}

impl Records {
    pub(crate) fn read(table: &Table) -> Result<Self> {
        let header = table.find_header(columns::is_header, |row| is_numbered_name(row.cell(0)))?;
        let mut records = Self::default();
        records.intern("");
        if let Some(header) = &header {
            records.columns = Columns::from_header(header).with_context(|| header.describe_line())?;
        }
        let mut section = records.columns.clone();
        for row in table.read_data_rows(header.as_ref()) {
            let row = row?;
            records.add_row(&row, &mut section).with_context(|| row.describe_line())?;
        }
        Ok(records)
    }

    /// `section` has the columns of the nearest header above `row`.
    fn add_row(&mut self, row: &Row, section: &mut Columns) -> Result<()> {
        if section.is_later_header(row) {
            ensure!(section.header.is_some(), "{} is a header, but the rows above have none", row.quote());
            *section = self.columns.remap(row)?;
            return Ok(());
        }
        if section.header.is_none() && row.width() > section.host + section.levels.len() {
            columns::check_width(row.width())?;
            let host = if self.line_numbers.is_empty() { row.first_column() } else { section.host };
            *section = Columns::positional(host, row.width());
            self.columns = section.clone();
        }
        // Below `switch,nodes`, the hosts of the row `l1,n1,n2` take several cells.
        let surplus = section.header.as_ref().map_or(0, |header| row.width().saturating_sub(header.width()));
        let first_host = row.get_name(section.host)?;
        ensure!(!first_host.is_empty(), "column {} has no host", section.host + 1);
        let host_cells = row.cells().skip(section.host).take(surplus + 1);
        ensure!(
            surplus == 0
                || host_cells.clone().all(|cell| stem(cell).is_some() && stem(cell) == stem(first_host)),
            "{} has more cells than the header; name every column, and put a list of hosts in quotes",
            row.quote()
        );
        let mut hosts = Cow::from(first_host);
        if surplus > 0 || first_host.contains(',') {
            hosts = [first_host].into_iter().chain(host_cells.skip(1)).join(",").replace(", ", ",").into();
        }
        ensure!(is_hostlist(&hosts) && !is_total_label(&hosts), "{} is not a host's name", quoted(&hosts));
        let mut record = Record { hosts: self.intern(&hosts), switches: Vec::new() };
        for level in &section.levels {
            let name = row.get_name(level.column + if level.column > section.host { surplus } else { 0 })?;
            record.switches.push(self.intern_switch(name)?);
        }
        while record.switches.pop_if(|switch| *switch == NO_NAME).is_some() {}
        let cell_count = self.line_numbers.len() * (section.levels.len() + 1);
        ensure!(
            cell_count < limits::LINKS,
            "more than the limit of {} cells in distinct rows",
            limits::LINKS
        );
        self.line_numbers.entry(record).or_insert(row.line_number);
        Ok(())
    }

    fn intern(&mut self, name: &str) -> NameId {
        self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.into()).0) as NameId
    }

    /// Letter case and a final dot make no difference. The first spelling is kept.
    fn intern_switch(&mut self, name: &str) -> Result<NameId> {
        // Most rows repeat a known name, which then needs no check and no copy.
        if let Some(&id) = self.switch_ids.get(name) {
            return Ok(id);
        }
        let is_name =
            name.len() <= limits::NAME_BYTES && !name.contains(|any: char| any.is_control() || any == '=');
        ensure!(is_name, "no topology found: {} is not a switch's name", quoted(name));
        let key = name.trim_end_matches('.').to_lowercase();
        let id = self.switch_ids.get(&key).copied().unwrap_or_else(|| self.intern(name));
        self.switch_ids.insert(key, id);
        Ok(id)
    }

    pub(crate) fn get_name(&self, id: NameId) -> &str {
        &self.names[id as usize]
    }

    /// A record's switches from its host up.
    pub(crate) fn get_path<'a>(
        &'a self,
        record: &'a Record,
    ) -> impl DoubleEndedIterator<Item = NameId> + Clone {
        self.level_order.iter().map(|&level| record.get_switch(level)).filter(|&switch| switch != NO_NAME)
    }

    /// Each host with its xname, if the header names no level, and the only level or the hosts are xnames.
    pub(crate) fn get_xnames(&self) -> Option<Vec<[&str; 2]>> {
        let level_count = self.columns.levels.len();
        (!self.columns.has_named_level && level_count <= 1 && !self.line_numbers.is_empty()).then_some(())?;
        let get_pair = |record: &Record| {
            let xname = self.get_name(if level_count == 0 { record.hosts } else { record.get_switch(0) });
            (xname.is_empty() || xnames::parse_location(xname).is_some())
                .then(|| [self.get_name(record.hosts), xname])
        };
        self.line_numbers.keys().map(get_pair).collect()
    }

    /// Named levels take the order in which they form a tree. If none does, a name stands for several
    /// switches, and the heights of the levels' names must decide.
    pub(crate) fn order_levels(&mut self) -> Result<()> {
        let levels = &self.columns.levels;
        match &self.columns.header {
            Some(header) if levels.is_empty() => bail!("{}", columns::describe_missing_level(header)),
            Some(header) if self.line_numbers.is_empty() => {
                bail!("no topology found: no rows below the header in {}", header.describe_line())
            }
            _ => ensure!(
                !levels.is_empty() && !self.line_numbers.is_empty(),
                "no topology found: expected topology.conf, topology.yaml, a cloud's JSON, xnames, the output of \
                 ibnetdiscover, lldpctl or scontrol show topology, or rows of host,leaf,spine"
            ),
        }
        let by_height =
            (0..levels.len()).sorted_by_key(|&at| levels[at].height.unwrap_or(usize::MAX)).collect_vec();
        self.level_order = if let Some(header) = &self.columns.header {
            let by_size =
                by_height.iter().copied().sorted_by_cached_key(|&at| Reverse(self.count_switches(at)));
            let orders = [by_height.clone(), by_size.collect(), by_height.iter().copied().rev().collect()];
            let has_heights = levels.iter().all(|level| level.height.is_some())
                && levels.iter().map(|level| level.height).all_unique();
            let order = orders.into_iter().find(|order| self.find_tree_conflict(order).is_none());
            let names = header.quote_columns(levels.iter().map(|level| level.column));
            if has_heights && order.as_ref().is_some_and(|order| *order != by_height) {
                log::warn!("the columns {names} are nested in another order than their names imply");
            }
            order.or(has_heights.then_some(by_height)).with_context(|| {
                format!("the columns {names} form no tree in any order; name them leaf, spine and core")
            })?
        } else {
            self.check_positional_form(&by_height)?;
            by_height
        };
        self.check_gaps()
    }

    /// Refuses a table without a header whose columns cannot be host, leaf, spine and so on.
    fn check_positional_form(&self, order: &[usize]) -> Result<()> {
        let records = || self.line_numbers.keys();
        let get_hosts = || records().map(|record| self.get_name(record.hosts));
        if let Some((first, line_number)) = self.line_numbers.first() {
            let is_unnumbered = |id: &NameId| !has_digit(self.get_name(*id));
            ensure!(
                !(is_unnumbered(&first.hosts) && first.switches.iter().all(is_unnumbered))
                    || !records().nth(1).is_some_and(|second| !is_unnumbered(&second.hosts)),
                "line {line_number}: {} may be a host or a column's name; {ADD_HEADER}",
                quoted(self.get_name(first.hosts))
            );
        }
        if let Some((switch, line_number)) = self.find_tree_conflict(order) {
            bail!("line {line_number}: {} has a second parent; {ADD_HEADER}", quoted(self.get_name(switch)));
        }
        let get_leaves = || records().map(|record| self.get_name(record.get_switch(0)));
        let is_id = |name: &str| is_number(name) || is_address(name);
        let host_count = records().map(|record| record.hosts).unique().count();
        let has_id_column = self.count_switches(0) == records().len()
            && (get_hosts().all(is_id) && order.len() > 1 || get_leaves().all(is_address));
        let has_more_switches = |&level: &usize| {
            let switch_count = self.count_switches(level);
            switch_count > host_count && switch_count == records().len()
        };
        let has_hostlist =
            records().flat_map(|record| &record.switches).any(|&id| self.get_name(id).contains('['));
        ensure!(
            !(has_id_column || has_hostlist || order.iter().any(has_more_switches)),
            "without a header, the columns must be a host and then its switches from the leaf up; {ADD_HEADER}"
        );
        Ok(())
    }

    /// A network need not be equally deep everywhere, so a row may end early, but not skip a level.
    fn check_gaps(&self) -> Result<()> {
        let levels = &self.columns.levels;
        for (record, line_number) in &self.line_numbers {
            let is_filled = |level: &usize| record.get_switch(*level) != NO_NAME;
            let filled = (0..levels.len()).filter(is_filled).map(|level| levels[level].column);
            let Some((first, last)) = filled.minmax().into_option() else { continue };
            let inner_columns = first.min(self.columns.host)..last;
            if let Some(gap) =
                (0..levels.len()).find(|at| !is_filled(at) && inner_columns.contains(&levels[*at].column))
            {
                bail!(
                    "line {line_number}: column {} is empty, but a later level is not",
                    levels[gap].column + 1
                );
            }
        }
        Ok(())
    }

    fn count_switches(&self, level: usize) -> usize {
        let switches = self.line_numbers.keys().map(|record| record.get_switch(level));
        switches.filter(|&switch| switch != NO_NAME).collect::<FxHashSet<_>>().len()
    }

    /// A switch on whose parent two hosts disagree, and the line. A host's further rows may add parents.
    fn find_tree_conflict(&self, order: &[usize]) -> Option<(NameId, usize)> {
        (1..order.len()).find_map(|index| {
            let (mut parents, mut seen) = (FxHashMap::default(), FxHashSet::default());
            self.line_numbers.iter().find_map(|(record, &line_number)| {
                let switch = record.get_switch(order[index - 1]);
                let parent =
                    order[index..].iter().map(|&at| record.get_switch(at)).find(|&id| id != NO_NAME)?;
                let is_first_mention = switch != NO_NAME && seen.insert((record.hosts, switch));
                (is_first_mention && *parents.entry(switch).or_insert(parent) != parent)
                    .then_some((switch, line_number))
            })
        })
    }
}

impl Record {
    fn get_switch(&self, level: usize) -> NameId {
        self.switches.get(level).copied().unwrap_or(NO_NAME)
    }
}
