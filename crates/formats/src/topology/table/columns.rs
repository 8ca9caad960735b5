//! The columns of a topology table, by the names in its header.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::limits;

use crate::table::{Row, find_name, get_host_priority, has_digit, is_numbered_name, normalize_name};

/// The names of levels, from the hosts up. The index is the level's height.
const LEVEL_NAMES: [&str; 6] = [
    "chassis clique subblock localblock",
    "leaf tor edge rack cabinet switch",
    "spine row aisle pod block networkblock aggregation scalableunit parent",
    "core superspine room hall island cluster",
    "zone availabilityzone datacenter building site",
    "region",
];
/// These name a level, but not its height: `Layer1` is the top at AWS and the leaf elsewhere.
const GENERIC_LEVEL_NAMES: &str = "level layer tier networknode";
/// Columns that describe a host, and are never a level.
const ATTRIBUTE_NAMES: &str = "id index ip ipv address addr mac guid serial port switchport interface nic nid slot \
    slots u ru unit rackunit position elevation cpu cpus cores gpu gpus memory arch model vendor manufacturer \
    os image kernel firmware features type instancetype machinetype nettype class role subrole state status \
    flag enabled partition queue owner user project tenant note notes comment comments remark remarks \
    description version bios bmc ipmi platform asset tag count size date time seen updated";
/// After another word, these only say how it is identified, as in `Rack No` and `switch_guid`.
const IDENTIFIER_WORDS: &str = "name id number no num guid ip mac address addr";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Level { height: Option<usize> },
    Attribute,
    Unknown,
}

#[derive(Clone)]
pub(crate) struct Level {
    pub(crate) column: usize,
    /// The normalized name in the header.
    pub(crate) name: String,
    pub(crate) height: Option<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Columns {
    pub(crate) header: Option<Row>,
    pub(crate) host: usize,
    pub(crate) levels: Vec<Level>,
    pub(crate) has_named_level: bool,
    /// Names the columns that are ignored.
    pub(crate) warning: Option<String>,
}

impl Columns {
    /// Without a header, the host comes first, and then its switches from the leaf up.
    pub(crate) fn positional(host: usize, width: usize) -> Self {
        let create_level = |column| Level { column, name: String::new(), height: None };
        Self { host, levels: (host + 1..width).map(create_level).collect(), ..Self::default() }
    }

    pub(crate) fn from_header(header: &Row) -> Result<Self> {
        check_width(header.width())?;
        let roles = header.cells().take(header.width()).map(get_role).collect_vec();
        let is_level = |role: &Role| matches!(role, Role::Level { .. });
        let list_columns = || header.quote_columns(header.filled_columns());
        let host = header
            .find_column(get_host_priority)?
            .or_else(|| roles.iter().positions(|role| !is_level(role)).exactly_one().ok())
            .with_context(|| format!("none of the columns {} is named host or node", list_columns()))?;
        let others = || (0..roles.len()).filter(|&column| column != host);
        let mut level_columns = others().filter(|&column| is_level(&roles[column])).collect_vec();
        let has_named_level = !level_columns.is_empty();
        if !has_named_level {
            level_columns = match header.find_column(|name| (name == "xname").then_some(()))? {
                Some(xname) => vec![xname],
                None => others().filter(|&column| roles[column] == Role::Unknown).collect(),
            };
        }
        if level_columns.len() > 1 && !has_named_level {
            bail!("{}", describe_missing_level(header));
        }
        let ignored =
            header.filled_columns().filter(|column| *column != host && !level_columns.contains(column));
        let warning = Some(header.quote_columns(ignored))
            .filter(|names| !names.is_empty())
            .map(|names| format!("ignored the columns {names}; name a column level if it holds switches"));
        let create_level = |column: usize| Level {
            column,
            name: normalize_name(header.cell(column)),
            height: if let Role::Level { height } = roles[column] { height } else { None },
        };
        let levels = level_columns.into_iter().map(create_level).collect();
        Ok(Self { header: Some(header.clone()), host, levels, has_named_level, warning })
    }

    /// The columns below a later header of joined files, with the levels in the same order as here.
    pub(crate) fn remap(&self, header: &Row) -> Result<Self> {
        let mut columns = Self::from_header(header)?;
        let get_names = |levels: &[Level]| levels.iter().map(|level| level.name.clone()).sorted().join(", ");
        let (expected, actual) = (get_names(&self.levels), get_names(&columns.levels));
        ensure!(
            actual == expected,
            "the header has the levels {actual}, expected {expected} as in the first header"
        );
        columns.levels.sort_by_key(|level| self.levels.iter().position(|first| first.name == level.name));
        Ok(columns)
    }

    /// A host may be named `node` or have the role `server`, so one known name is not enough.
    pub(crate) fn is_later_header(&self, row: &Row) -> bool {
        let is_in_header = |cell: &str| {
            self.header.iter().flat_map(Row::cells).any(|title| title.eq_ignore_ascii_case(cell))
        };
        let is_title = |cell: &str| is_in_header(cell) || !has_digit(cell) && get_role(cell) != Role::Unknown;
        // This runs for every row, so the cheapest conditions come first.
        let host = row.cell(self.host);
        (!has_digit(host) || is_in_header(host))
            && row.has_column(get_host_priority)
            && row.filled_cells().all(is_title)
    }
}

pub(crate) fn is_header(row: &Row) -> bool {
    let first_cell = row.cell(row.first_column());
    let has_level_name = || row.cells().any(|cell| matches!(get_role(cell), Role::Level { .. }));
    if row.filled_cells().count() < 2 || row.is_sentence() {
        false
    } else if row.is_comment {
        row.has_column(get_host_priority) && row.filled_cells().all(|cell| get_role(cell) != Role::Unknown)
    } else if is_numbered_name(first_cell) {
        get_role(first_cell) != Role::Unknown && row.has_column(get_host_priority)
    } else {
        row.has_column(get_host_priority)
            || !row.is_title() && !row.cells().any(has_digit) && has_level_name()
    }
}

pub(crate) fn check_width(width: usize) -> Result<()> {
    ensure!(width <= limits::TREE_DEPTH, "{width} columns exceed the limit of {}", limits::TREE_DEPTH);
    Ok(())
}

pub(crate) fn describe_missing_level(header: &Row) -> String {
    let names = header.quote_columns(header.filled_columns());
    format!(
        "none of the columns {names} names a level; name each level leaf, rack, spine, row, zone or level"
    )
}

/// The last word of a longer name decides: `leaf_port` is a port, and `IB Leaf Name` is a leaf.
fn get_role(cell: &str) -> Role {
    let name = normalize_name(cell).replace(|character: char| character.is_ascii_digit(), "");
    if cell.is_empty() || get_host_priority(&normalize_name(cell)).is_some() {
        return Role::Attribute;
    }
    let stem = ["switch", "name", "id"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
    let get_word_role = |word: &str| match find_name(&LEVEL_NAMES, word) {
        None => contains_word(ATTRIBUTE_NAMES, word).then_some(Role::Attribute),
        height => Some(Role::Level { height }),
    };
    if contains_word(GENERIC_LEVEL_NAMES, stem) {
        return Role::Level { height: None };
    }
    let subject = || split_words(cell).filter(|word| !contains_word(IDENTIFIER_WORDS, word)).last();
    let role = get_word_role(&name).or_else(|| get_word_role(stem)).or_else(|| get_word_role(&subject()?));
    role.unwrap_or(Role::Unknown)
}

fn contains_word(list: &str, word: &str) -> bool {
    find_name(&[list], word).is_some()
}

/// The words of `gpu_type`, `GPU Type` or `gpuType`, in lower case.
fn split_words(cell: &str) -> impl Iterator<Item = String> {
    let is_same_word = |one: &u8, next: &u8| !(one.is_ascii_lowercase() && next.is_ascii_uppercase());
    cell.split(|character: char| !character.is_ascii_alphabetic())
        .flat_map(move |letters| letters.as_bytes().chunk_by(is_same_word))
        .take(limits::NAME_BYTES)
        .map(|word| String::from_utf8_lossy(word).to_lowercase())
}
