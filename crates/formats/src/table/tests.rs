//! The reader, and the four parsers on top of it.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use test_support::seeded;

use super::Table;
use crate::accounting;
use crate::hostfile::Hostfile;
use crate::topology::parse_topology;
use crate::traffic::parse_traffic;

#[test]
fn rows_have_the_number_of_their_first_line() {
    let table = Table::new("# a \"comment\r\n\r\nn[1,3],\"two\r\nlines\"\r\n,\r\nTotal,2\rn2, b ");
    let rows = table.read_data_rows(None).map_ok(|row| (row.line_number, row.cells().join("|")));
    let rows: Vec<_> = rows.try_collect().unwrap();
    assert_eq!(rows, [(3, "n[1,3]|two\nlines".to_owned()), (7, "n2|b".to_owned())]);
}

const CELLS: &[&str] =
    &["", "", "0", "0", "1", "2", "3", "-", "r0", "r1", "r2", "a", "Total", "n[1", "2]", "host", "\""];
const HEADERS: &[&str] =
    &["", "", "", ",r0,r1\n", ",1,2,Total\n", "rack,host\n", "src,dst\n", "JobID,JobName,Elapsed,NodeList\n"];

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn any_table_gives_a_result_that_is_not_empty_or_an_error(
        header in select(HEADERS),
        rows in vec(vec(prop_oneof![select(&CELLS[..7]), select(CELLS)], 1..5), 1..5),
        separator in select(&[",", " ", "|"][..]),
    ) {
        let text = (header.to_owned() + &rows.iter().map(|row| row.join(",")).join("\n")).replace(',', separator);
        prop_assert!(parse_traffic(&text).ok().is_none_or(|traffic| traffic.ranks() > 0));
        prop_assert!(parse_topology(&text).ok().is_none_or(|topology| !topology.switches().is_empty()));
        prop_assert!(Hostfile::parse(&text).ok().is_none_or(|hostfile| !hostfile.hosts.is_empty()));
        let is_listing = accounting::read(text.as_bytes(), |_| Ok(())).is_ok();
        prop_assert!(!is_listing || header.starts_with("JobID"));
    }
}
