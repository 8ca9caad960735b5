//! The page, tables and plots of which every report is made. Text that is handed to them stays text.

mod axis;
mod bars;
mod data;
mod figure;
mod heatmap;
mod lines;
mod numbers;
mod page;
mod table;
mod text;

pub(crate) use bars::Bars;
pub(crate) use data::{keep_as_text, rounded, write_csv, write_json};
pub(crate) use figure::{Anchor, Figure, Rectangle};
pub(crate) use heatmap::Heatmap;
pub(crate) use lines::Lines;
pub(crate) use numbers::{amount, count, format_change, percent};
pub(crate) use page::Page;
pub(crate) use table::{Column, Table, Tone};
pub(crate) use text::{clip, printable};
