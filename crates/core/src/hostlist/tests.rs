//! Expanding and folding hostlists and counts.

use proptest::prelude::*;
use test_support::seeded;

use super::{Found, Hosts, NameIndex, counts, fold};
use crate::ranges;

fn expand(expression: &str) -> String {
    expression.parse::<Hosts>().unwrap().iter().collect::<Vec<_>>().join(" ")
}

#[test]
fn expansion_follows_slurm() {
    assert_eq!(expand("b,a,b n[2,1-2]\tx.y\r\n"), "b a b n2 n1 n2 x.y");
    assert_eq!(expand("n[098-100],m[001-3],k[9-10]"), "n098 n099 n100 m001 m002 m003 k9 k10");
    assert_eq!(expand("a[1-2]b[1-2]c[1-2]"), "a1b1c1 a1b1c2 a2b1c1 a2b1c2 a1b2c1 a1b2c2 a2b2c1 a2b2c2");
    assert_eq!(expand("n[1-2]-ib.lan"), "n1-ib.lan n2-ib.lan");
    assert_eq!(expand(",, "), "");
}

#[test]
fn a_bad_expression_is_named_with_its_place() {
    for (expression, cause) in [
        ("ok,n[3-1]", "hostlist at \"n[3-1]\": the range 3-1 is descending"),
        ("n[1-3", "brackets must come in pairs"),
        ("n1]", "brackets must come in pairs"),
        ("n[a]", "brackets must come in pairs"),
        ("n[]", "brackets must come in pairs"),
        ("n[0-99999999999]", "more than 2000000 names"),
        ("n[0-18446744073709551615]", "more than 2000000 names"),
        ("a[1-9999]b[1-9999]c[1-9999]", "more than 2000000 names"),
        (&"n[1]".repeat(200), "longer than 255 bytes"),
        (&format!("{}[1-1000000]", "n".repeat(200)), "more than 128 MiB"),
    ] {
        let error = format!("{:#}", expression.parse::<Hosts>().unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn folding_keeps_order_repeats_and_padding() {
    let folded = |names: &str| fold(names.split(' '));
    assert_eq!(folded("n01 n02 n03 n05 n04 n04 login n9 n10"), "n[01-03,05,04,04],login,n[9-10]");
    assert_eq!(folded("n1 n02 n3 n09 n010"), "n[1,02,3,09,010]");
    assert_eq!(folded("n7 7 8 n99999999999999999999"), "n7,[7-8],n99999999999999999999");
}

#[test]
fn counts_fit_the_nodes_or_say_why_not() {
    assert_eq!(counts::expand("72(x2),36", 3).unwrap(), [72, 72, 36]);
    assert_eq!(counts::expand("8", 2).unwrap(), [8, 8]);
    assert_eq!(
        counts::expand("8(x4000000000)", 2).unwrap_err().to_string(),
        "\"8(x4000000000)\" gives 4000000000 counts for 2 nodes"
    );
    assert!(counts::expand("8x2", 2).unwrap_err().to_string().contains("\"8x2\" is not a count"));
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn folding_and_expanding_gives_the_names_back(names in prop::collection::vec("(n|r1n|a[.]b)?(0{0,2}(8|9|10|11|99|100))?x?", 0..40)) {
        let hosts: Hosts = names.iter().filter(|name| !name.is_empty()).collect();
        prop_assert_eq!(hosts.to_string().parse::<Hosts>().unwrap(), hosts);
    }

    #[test]
    fn an_index_finds_the_names_that_expansion_gives(
        known in prop::collection::btree_set("(n|n1|m)0?(8|9|10|11|12|99|100)", 0..40),
        expression in "((n|n1|m)(\\[0?(8|9)-(9|12|101)(,10)?\\]|9)x?,){1,3}",
    ) {
        let list = crate::topology::sorted(known.iter().map(String::as_str));
        let mut found = Hosts::default();
        NameIndex::new(&list).find(&expression, |names| match names {
            Found::Known(positions) => positions.for_each(|position| found.push(&list[position])),
            Found::Unknown(name) => {
                assert!(!known.contains(name));
                found.push(name);
            }
        }).unwrap();
        prop_assert_eq!(found, expression.parse::<Hosts>().unwrap());
    }

    #[test]
    fn a_range_folds_back_into_itself(low in 0..2000u32, more in 1..300u32, width in 1..6usize) {
        let expression = format!("n[{low:0width$}-{:0width$}]", low + more);
        prop_assert_eq!(expression.parse::<Hosts>().unwrap().to_string(), expression);
    }

    #[test]
    fn counts_and_ranges_survive_folding(numbers in prop::collection::vec(0..4u32, 1..30)) {
        prop_assert_eq!(&counts::expand(&counts::fold(numbers.clone()), numbers.len()).unwrap(), &numbers);
        let spans = ranges::parse(&ranges::fold(numbers.clone())).unwrap();
        prop_assert_eq!(spans.into_iter().flatten().collect::<Vec<_>>(), numbers);
    }
}
