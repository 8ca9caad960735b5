//! A job's variables, wherever they are kept.

/// Looks up a variable. In slurmstepd a job's environment is not that of the process.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
