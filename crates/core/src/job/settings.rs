//! The plugin's arguments in plugstack.conf, and how they combine with a user's options.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::options::{Flag, Options};
use crate::binding::Mode;
use crate::slurm::{Controller, Source};
use crate::text::quoted;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OrderingMode {
    Off,
    /// Plan and log each step, and change nothing.
    Log,
    On,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// For jobs and steps without an option.
    pub default_mode: OrderingMode,
    /// For ordered steps without `--topo-bind`.
    pub bind: Option<Mode>,
    /// For ordered steps without `--topo-pattern`.
    pub pattern: &'static str,
    /// Where the three defaults above apply; everywhere if it is empty.
    pub partitions: Vec<String>,
    pub excluded_nics: Vec<String>,
    pub topology: Source,
    /// Overrides Slurm's TmpFS.
    pub tmpdir: Option<PathBuf>,
    /// For each request to the controller and each file operation.
    pub timeout: Duration,
}

/// What to do with one job or step.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub mode: OrderingMode,
    /// Whether the user asked for ordering, and so sees warnings.
    pub is_explicit: bool,
    pub bind: Option<Mode>,
    pub pattern: String,
    pub topology: Source,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_mode: OrderingMode::Off,
            bind: None,
            pattern: "ring",
            partitions: Vec::new(),
            excluded_nics: Vec::new(),
            topology: Source::Controller,
            tmpdir: None,
            timeout: Controller::default().timeout,
        }
    }
}

impl Settings {
    pub fn parse<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut settings = Self::default();
        for argument in arguments {
            settings
                .apply(argument)
                .with_context(|| format!("plugstack.conf argument {}", quoted(argument)))?;
        }
        Ok(settings)
    }

    fn apply(&mut self, argument: &str) -> Result<()> {
        let (key, value) = argument.split_once('=').unwrap_or((argument, ""));
        // srun and slurmstepd start in directories that users choose.
        let parse_path = || {
            ensure!(value.starts_with('/'), "expected an absolute path");
            Ok(PathBuf::from(value))
        };
        let parse_names = || {
            let is_name = |name: &str| !name.is_empty() && !name.contains(['[', '*']);
            ensure!(value.split(',').all(is_name), "expected names separated by commas, without patterns");
            Ok(value.split(',').map(String::from).collect())
        };
        match (&*key.to_ascii_lowercase(), &*value.to_ascii_lowercase()) {
            ("default", "off") => self.default_mode = OrderingMode::Off,
            ("default", "log") => self.default_mode = OrderingMode::Log,
            ("default", "on") => self.default_mode = OrderingMode::On,
            ("bind", "off") => self.bind = None,
            ("bind", mode @ ("near" | "own")) => self.bind = Some(mode.parse()?),
            ("pattern", "ring") => self.pattern = "ring",
            ("pattern", "auto") => self.pattern = "auto",
            ("partitions", _) => self.partitions = parse_names()?,
            ("exclude_nics", _) => self.excluded_nics = parse_names()?,
            ("topology", "controller") => self.topology = Source::Controller,
            ("topology", "flat") => self.topology = Source::Flat,
            ("topology", _) => self.topology = Source::File(parse_path()?),
            ("tmpdir", _) => self.tmpdir = Some(parse_path()?),
            ("timeout", _) => {
                let seconds = value.parse().ok().filter(|seconds| (1..=3600).contains(seconds));
                self.timeout = Duration::from_secs(seconds.context("expected 1 to 3600 seconds")?);
            }
            _ => bail!(
                "expected default=off|log|on, bind=off|near|own, pattern=ring|auto, partitions=NAMES, \
                 exclude_nics=NAMES, topology=SOURCE, tmpdir=DIR or timeout=SECONDS"
            ),
        }
        Ok(())
    }

    /// `partition` is `None` before the job has one; the defaults are then assumed to apply.
    pub fn get_policy(&self, options: &Options, partition: Option<&str>) -> Result<Policy> {
        let is_listed = |partition: &str| self.partitions.iter().any(|name| name == partition);
        let built_in = Self::default();
        let defaults =
            if self.partitions.is_empty() || partition.is_none_or(is_listed) { self } else { &built_in };
        let is_explicit = options.has(Flag::Order);
        let mode = match (is_explicit, options.has(Flag::NoOrder)) {
            (true, _) => OrderingMode::On,
            (_, true) => OrderingMode::Off,
            _ => defaults.default_mode,
        };
        Ok(Policy {
            mode,
            is_explicit,
            bind: options.get_bind_mode(defaults.bind)?.filter(|_| mode == OrderingMode::On),
            pattern: options
                .get(Flag::Pattern)
                .map_or(defaults.pattern.into(), |spec| spec.to_string_lossy().into()),
            topology: options.get_topology_source()?.unwrap_or_else(|| self.topology.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::OrderingMode::{Log, Off, On};
    use super::*;
    use crate::job::options::tests::parse_options;

    #[test]
    fn options_override_defaults_and_defaults_apply_only_in_their_partitions() {
        let site = "default=on bind=near pattern=auto partitions=gpu,big";
        for (arguments, line, partition, expected) in [
            ("", "", "gpu", (Off, None, "ring")),
            ("default=log bind=near", "", "gpu", (Log, None, "ring")),
            ("default=log", "topo-order", "gpu", (On, None, "ring")),
            (site, "", "big", (On, Some(Mode::Near), "auto")),
            (site, "", "debug", (Off, None, "ring")),
            (site, "topo-order", "debug", (On, None, "ring")),
            (site, "topo-bind=off", "gpu", (On, None, "auto")),
            (site, "topo-bind=own topo-pattern=grid:4", "gpu", (On, Some(Mode::Own), "grid:4")),
            (site, "no-topo-order", "gpu", (Off, None, "auto")),
            ("", "topo-bind=off", "gpu", (Off, None, "ring")),
        ] {
            let settings = Settings::parse(arguments.split_whitespace()).unwrap();
            let policy = settings.get_policy(&parse_options("", line), Some(partition)).unwrap();
            assert_eq!(
                (policy.mode, policy.bind, &*policy.pattern),
                expected,
                "{arguments}; {line}; {partition}"
            );
        }
    }

    #[test]
    fn an_invalid_argument_is_named() {
        for argument in [
            "defualt=on",
            "default=yes",
            "pattern=grid:4",
            "partitions=",
            "exclude_nics=mlx5_[1-2]",
            "tmpdir=tmp",
            "timeout=0",
        ] {
            assert!(Settings::parse([argument]).unwrap_err().to_string().contains(argument));
        }
    }
}
