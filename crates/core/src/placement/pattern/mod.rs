//! Who talks to whom, as the user describes it.

mod flows;
mod framework;
mod groups;
mod kind;
mod recognise;
mod shape;
mod workers;

pub use flows::{Axis, Flows, Lattice, Links};
pub use kind::Pattern;
pub use recognise::{Likeness, recognise};
