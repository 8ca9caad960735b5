//! What plans, recordings and audits show, for people to read.

pub mod audit;
mod branches;
mod comparison;
mod drawing;
mod figures;
pub(crate) mod kit;
mod measured;
mod page;
mod ranks;
mod terminal;
pub mod traffic;

pub use measured::Placed;
pub use page::html;
pub use terminal::text;
