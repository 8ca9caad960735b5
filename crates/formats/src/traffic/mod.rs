//! Every format of a traffic matrix. The content of a file identifies its format.

mod cell;
mod labels;
mod list;
mod matrix;
mod monitoring;
mod read;
mod shape;

pub use read::{parse_traffic, read_traffic};

#[cfg(test)]
mod tests;
