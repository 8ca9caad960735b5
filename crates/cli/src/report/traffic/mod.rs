//! What `topo-order traffic` shows.

mod groups;
mod heat;
mod listing;
mod summary;

pub(crate) use listing::Listing;
pub use summary::Summary;
