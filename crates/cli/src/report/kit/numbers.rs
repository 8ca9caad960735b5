//! Numbers as people read them.

pub(crate) fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// Exact below 10,000, and then three digits with a decimal prefix.
pub(crate) fn amount(amount: u64) -> String {
    if amount < 10_000 {
        return amount.to_string();
    }
    let unit = 10u64.pow(amount.ilog10() - 2);
    let rounded = amount.saturating_add(unit / 2) / unit * unit;
    let (thousands, digits) = (rounded.ilog10() / 3, rounded.ilog10() as usize % 3);
    let prefix = ["", "k", "M", "G", "T", "P", "E"][thousands as usize];
    format!("{:.*}{prefix}", 2 - digits, rounded as f64 / 1000u64.pow(thousands) as f64)
}

/// A signed change from a `before` above 0, with a decimal where 0% or -100% would mislead.
pub(crate) fn format_change(before: u64, after: u64) -> String {
    match 100.0 * (after as f64 / before as f64 - 1.0) {
        change if change.abs() < 1.0 => format!("{:+.1}%", change.abs().max(0.1).copysign(change)),
        change if change < -99.0 && after > 0 => format!("{:+.1}%", change.max(-99.9)),
        change => format!("{change:+.0}%"),
    }
}

/// Only nothing rounds to 0%, and only all to 100%.
pub(crate) fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        share if part > 0 && share < 1.0 => "<1%".into(),
        share if part < whole && share > 99.0 => ">99%".into(),
        share => format!("{share:.0}%"),
    }
}

#[test]
fn a_change_is_a_plain_signed_number() {
    let changes = [1996, 4, 0, 1003, 750].map(|after| format_change(1000, after));
    assert_eq!(changes, ["+100%", "-99.6%", "-100%", "+0.3%", "-25%"]);
}
