//! The rate that the hardware could reach.

use anyhow::{Context, Result};
use topo_order_core::text::quoted;

/// The theoretical rate, in Gflop/s.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Peak {
    Whole(f64),
    PerNode(f64),
}

/// Gflop/s, from a bare number or one followed by G, T, P or E, such as `3.5T` or `3.5 Tflop/s`.
pub fn parse_rate(rate: &str) -> Result<f64> {
    let lower = rate.trim().to_lowercase();
    let short = ["flop/s", "flops", "f"].iter().find_map(|unit| lower.strip_suffix(unit)).unwrap_or(&lower);
    let mut prefixes = [('g', 1.0), ('t', 1e3), ('p', 1e6), ('e', 1e9)].into_iter();
    let scaled = prefixes.find_map(|(prefix, factor)| Some((short.strip_suffix(prefix)?, factor)));
    let (number, factor) = scaled.unwrap_or((&lower, 1.0));
    let gflops = number.trim().parse().ok().map(|number: f64| number * factor);
    gflops
        .filter(|&gflops| gflops.is_normal() && gflops > 0.0)
        .with_context(|| format!("{} is not a rate such as 3500 (Gflop/s) or 3.5T", quoted(rate)))
}
