//! Reading and binding the machines that hwloc emulates, and real ones.

mod binding;
mod cpus;
mod field;
mod machine;
