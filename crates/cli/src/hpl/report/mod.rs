//! Results, ranked, for people and for programs.

mod data;
mod page;
mod peak;
mod ranking;
mod table;

pub(crate) use peak::Peak;
pub use peak::parse_rate;
pub(crate) use ranking::Report;
