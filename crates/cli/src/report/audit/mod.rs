//! The findings of an audit, for people and for programs.

mod data;
mod page;
mod tables;
mod terminal;
mod words;

pub use data::{write_csv, write_json};
pub use page::html;
pub use terminal::text;
