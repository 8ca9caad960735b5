//! A measured or modelled matrix of the traffic between ranks, and the files that hold one.

mod amounts;
mod lines;
pub mod market;
mod matrix;

pub use amounts::{Amounts, parse_amount, parse_count};
pub use lines::{first_lines, lines};
pub use matrix::{Flow, Traffic};
