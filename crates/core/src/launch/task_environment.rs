//! A process's environment, with the record of which variables topo-order set and which the user did.

use std::collections::BTreeMap;
use std::ffi::OsString;

use itertools::Itertools;

use super::variables::PROCESSES;
use crate::binding::{Binding, Mode, THREADS};
use crate::slurm::Environment;

/// Holds `NAME:CHECKSUM,...`. A variable whose value has changed since is the user's.
const MANAGED_VARIABLES: &str = "TOPO_ORDER_SET";
/// Small numbers, to which another program may have set the variable again.
const COUNTS: [&str; 2] = [PROCESSES, THREADS];

/// Each variable to set, or without a value to remove.
pub type Changes = BTreeMap<String, Option<OsString>>;

/// Collects changes to an inherited environment.
pub struct TaskEnvironment<'a> {
    inherited: Environment<'a>,
    changes: Changes,
    managed: Vec<String>,
}

impl<'a> TaskEnvironment<'a> {
    pub fn new(inherited: Environment<'a>) -> Self {
        Self { inherited, changes: Changes::new(), managed: Vec::new() }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        match self.changes.get(name) {
            Some(value) => value.as_ref().map(|value| value.to_string_lossy().into_owned()),
            None => (self.inherited)(name),
        }
    }

    /// For Slurm's variables, and others that a nested step must keep.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.changes.insert(name.into(), Some(value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.changes.insert(name.into(), None);
    }

    /// Sets variables that describe this step only, and that a nested step therefore drops.
    pub fn set_managed(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl Into<OsString>)>,
    ) {
        for (name, value) in variables {
            let value = value.into();
            self.managed.push(format_entry(name.as_ref(), &value.to_string_lossy()));
            self.set(name.as_ref(), value);
        }
    }

    /// As [`TaskEnvironment::set_managed`], but keeps the user's own values.
    pub fn set_managed_if_unset(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl Into<OsString>)>,
    ) {
        let unset = variables.into_iter().filter(|(name, _)| self.get(name.as_ref()).is_none()).collect_vec();
        self.set_managed(unset);
    }

    /// Removes the managed variables of an outer step or script that the user has not changed.
    /// With `keeps_counts`, the counts of ranks and threads stay.
    pub fn remove_inherited(&mut self, keeps_counts: bool) {
        let Some(entries) = self.get(MANAGED_VARIABLES) else { return };
        // MUSCLE3's manager sets the counts for each program that it starts.
        let keeps_counts = keeps_counts || self.get("MUSCLE_INSTANCE").is_some();
        for (entry, name) in entries.split(',').filter_map(|entry| Some((entry, entry.split_once(':')?.0))) {
            let is_unchanged = self.get(name).is_some_and(|value| format_entry(name, &value) == entry);
            if is_unchanged && !(keeps_counts && COUNTS.contains(&name)) {
                self.remove(name);
            }
        }
        self.remove(MANAGED_VARIABLES);
    }

    /// Describes the task's CPUs and its count of threads.
    pub fn add_cpu_binding(&mut self, binding: &Binding) {
        self.set_managed_if_unset(binding.cpu_variables(&|name| self.get(name)));
    }

    /// Describes the task's GPUs and NICs. With `keeps_gpus`, Slurm's lists of visible GPUs stay.
    pub fn add_device_binding(&mut self, binding: &Binding, mode: Mode, keeps_gpus: bool) {
        let gpu_lists = binding.gpu_lists(&|name| self.get(name));
        for variable in binding.device_variables(mode, &|name| self.get(name)) {
            if !gpu_lists.contains(&variable) {
                self.set_managed_if_unset([variable]);
            } else if !keeps_gpus {
                // These replace Slurm's, and must not vanish from a nested step.
                self.set(variable.0, variable.1);
            }
        }
    }

    pub fn into_changes(mut self) -> Changes {
        if !self.managed.is_empty() {
            self.set(MANAGED_VARIABLES, self.managed.join(","));
        }
        self.changes
    }
}

fn format_entry(name: &str, value: &str) -> String {
    format!("{name}:{:x}", crc32fast::hash(value.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_step_drops_only_what_the_user_has_not_set_or_changed() {
        let get_users = |name: &str| (name == "OWN").then(|| "user".to_owned());
        let mut outer = TaskEnvironment::new(&get_users);
        outer.set_managed_if_unset(["OWN", "CHANGED", "UNCHANGED", THREADS].map(|name| (name, "1")));
        let mut variables = outer.into_changes();
        variables.insert("CHANGED".into(), Some("2".into()));
        let inherited =
            |name: &str| get_users(name).or(variables.get(name).cloned().flatten()?.into_string().ok());
        assert!(!variables.contains_key("OWN"));
        for (keeps_counts, expected) in
            [(false, "MUSCLE_THREADS TOPO_ORDER_SET UNCHANGED"), (true, "TOPO_ORDER_SET UNCHANGED")]
        {
            let mut nested = TaskEnvironment::new(&inherited);
            nested.remove_inherited(keeps_counts);
            assert_eq!(nested.into_changes().keys().join(" "), expected);
        }
    }
}
