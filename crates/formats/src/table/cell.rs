//! The meaning of a single cell, as spreadsheets and exports write it.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use topo_order_core::hostlist::is_hostlist;
use topo_order_core::limits;

/// The names of a column of hosts, by descending priority.
const HOST_NAMES: [&str; 6] = [
    "host hosts hostname hostnames hostlist node nodes nodename nodenames nodelist",
    "instance instanceid",
    "name names",
    "server servers servername machine machines machinename computer computername device devicename vm \
     instancename fqdn dnsname privatednsname alias aliases",
    "xname",
    "ip address ipaddress privateip privateipaddress publicip publicipaddress internalip",
];
const TOTAL_LABELS: [&str; 5] = ["total", "totals", "subtotal", "grandtotal", "sum"];
const ERROR_VALUES: [&str; 8] =
    ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"];
const MISSING_VALUES: [&str; 9] =
    ["-", "none", "null", "(null)", "<none>", "nan", "n/a", "#n/a", "undefined"];

/// Reduces `Host Name` and `host_name` to `hostname`, and `Size (MB)` to `size`.
pub(crate) fn normalize_name(cell: &str) -> String {
    let name = cell.chars().take(limits::NAME_BYTES).take_while(|&character| character != '(');
    name.filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The index of the first of `lists` that contains `name`. Spaces separate the names of a list.
pub(crate) fn find_name(lists: &[&str], name: &str) -> Option<usize> {
    lists.iter().position(|list| list.split(' ').any(|listed| listed == name))
}

/// Whether a normalized `name` stands for a column of hosts. The lowest priority value wins.
pub(crate) fn get_host_priority(name: &str) -> Option<usize> {
    // Each cell of a row whose host has no digit is looked up.
    static PRIORITIES: LazyLock<FxHashMap<&str, usize>> = LazyLock::new(|| {
        HOST_NAMES
            .iter()
            .zip(0..)
            .flat_map(|(list, priority)| list.split(' ').map(move |name| (name, priority)))
            .collect()
    });
    PRIORITIES.get(name).copied()
}

pub(crate) fn has_digit(cell: &str) -> bool {
    cell.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether `cell` is a name such as `n1` or `n[1-4]`.
pub(crate) fn is_numbered_name(cell: &str) -> bool {
    is_hostlist(cell) && has_digit(cell)
}

pub(crate) fn is_missing_value(cell: &str) -> bool {
    MISSING_VALUES.iter().any(|value| cell.eq_ignore_ascii_case(value))
}

pub(crate) fn is_total_label(cell: &str) -> bool {
    !has_digit(cell) && TOTAL_LABELS.contains(&normalize_name(cell).as_str())
}

/// Whether the non-empty `cells` are a label such as `Total` and then only numbers.
pub(crate) fn is_total_row<'a>(mut cells: impl Iterator<Item = &'a str>) -> bool {
    let is_number = |cell: &str| cell.starts_with(|first: char| first.is_ascii_digit());
    cells.next().is_some_and(is_total_label) && cells.next().is_some_and(is_number) && cells.all(is_number)
}

/// The value of a failed formula that `text` starts with, such as `#REF!`.
pub(crate) fn find_error_value(text: &[u8]) -> Option<&'static str> {
    ERROR_VALUES.into_iter().find(|value| text.starts_with(value.as_bytes()))
}

/// Parses `8`, and `8.0` or `8E+00` as pandas and spreadsheets write it. `8.000` could be 8000.
pub(crate) fn parse_whole_number(cell: &str) -> Option<u64> {
    cell.strip_suffix(".0").unwrap_or(cell).parse().ok().or_else(|| {
        let number: f64 = cell.parse().ok().filter(|_| cell.contains(['e', 'E']))?;
        (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
    })
}

/// Whether `line` is a horizontal rule, or the fence of a Markdown block.
pub(crate) fn is_rule(line: &[u8]) -> bool {
    line.starts_with(b"```")
        || line.iter().all(|byte| b"-+=:| \n".contains(byte))
            && line.array_windows().any(|pair| matches!(pair, b"--" | b"=="))
}

pub(crate) fn is_comment(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    matches!(line.first(), Some(b'#' | b'%')) && find_error_value(line).is_none()
}
