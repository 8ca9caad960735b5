//! The options that the plugin adds to srun, sbatch and salloc, and their precedence.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::binding::Mode;
use crate::slurm::Source;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flag {
    Order,
    Pattern,
    Topology,
    Bind,
    Dir,
    Record,
    Report,
    NoOrder,
}

impl Flag {
    /// Inherited options have no order among them, and apply in this one.
    pub const ALL: [Self; 8] = [
        Self::Order,
        Self::Pattern,
        Self::Topology,
        Self::Bind,
        Self::Dir,
        Self::Record,
        Self::Report,
        Self::NoOrder,
    ];

    /// Without the leading dashes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Order => "topo-order",
            Self::Pattern => "topo-pattern",
            Self::Topology => "topo-topology",
            Self::Bind => "topo-bind",
            Self::Dir => "topo-dir",
            Self::Record => "topo-record",
            Self::Report => "topo-report",
            Self::NoOrder => "no-topo-order",
        }
    }

    /// The variable in which Slurm sends the option from a command to the nodes.
    pub fn get_remote_variable(self) -> String {
        format!("_SLURM_SPANK_OPTION_topo_order_{}", self.name().replace('-', "_"))
    }

    /// The variable in which the commands inside a job inherit the option.
    pub fn get_inherited_variable(self) -> String {
        format!("SLURM_SPANK_{}", self.get_remote_variable())
    }

    /// Makes a path in `value` absolute, so that it survives a change of directory in the job.
    fn resolve_path(self, value: OsString) -> OsString {
        let make_absolute = |path: &OsStr| path::absolute(path).map_or(path.into(), PathBuf::into_os_string);
        let traffic_path = value.to_str().and_then(|spec| spec.split_once(':')).and_then(|(kind, path)| {
            let is_file = kind.trim().eq_ignore_ascii_case("traffic") && !matches!(path.trim(), "" | "-");
            is_file.then_some(path.trim())
        });
        let is_keyword = ["controller", "flat", "oci", "-"].iter().any(|keyword| value == **keyword);
        match (self, traffic_path) {
            (Self::Dir | Self::Record, _) => make_absolute(&value),
            (Self::Topology, _) if !is_keyword => make_absolute(&value),
            (Self::Pattern, Some(path)) => {
                ["traffic:".into(), make_absolute(path.as_ref())].join(OsStr::new(""))
            }
            _ => value,
        }
    }
}

/// The effective options. A later one overrides an earlier one: srun's, sbatch's command line, `#SBATCH`.
#[derive(Debug, Clone, Default)]
pub struct Options {
    values: BTreeMap<Flag, OsString>,
    own_flags: Vec<Flag>,
}

impl Options {
    /// The options that a job passes to the commands inside it.
    pub fn inherit(environment: &dyn Fn(&str) -> Option<OsString>) -> Self {
        let mut options = Self::default();
        for flag in Flag::ALL {
            environment(&flag.get_inherited_variable())
                .into_iter()
                .for_each(|value| options.apply(flag, value));
        }
        options
    }

    /// Applies an option from the command's own line.
    pub fn add_own(&mut self, flag: Flag, value: OsString) {
        self.own_flags.push(flag);
        self.apply(flag, flag.resolve_path(value));
    }

    fn apply(&mut self, flag: Flag, value: OsString) {
        if flag == Flag::NoOrder {
            self.values.clear();
        } else if flag != Flag::Bind || !is_off(&value) {
            self.values.remove(&Flag::NoOrder);
            self.values.insert(Flag::Order, OsString::new());
        }
        self.values.insert(flag, value);
    }

    pub fn remove(&mut self, flag: Flag) {
        self.values.remove(&flag);
    }

    /// The variables from which [`Options::inherit`] restores these options.
    pub fn to_variables(&self) -> impl Iterator<Item = (String, &OsStr)> {
        self.values.iter().map(|(flag, value)| (flag.get_inherited_variable(), value.as_os_str()))
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.values.contains_key(&flag)
    }

    pub fn get(&self, flag: Flag) -> Option<&OsStr> {
        self.values.get(&flag).map(OsString::as_os_str)
    }

    pub fn get_path(&self, flag: Flag) -> Option<&Path> {
        self.get(flag).map(Path::new)
    }

    /// Whether the option is in effect and was on the command's own line.
    pub fn is_own(&self, flag: Flag) -> bool {
        self.own_flags.contains(&flag) && self.has(flag)
    }

    /// Every option on the command's own line, including overridden ones.
    pub fn own_flags(&self) -> &[Flag] {
        &self.own_flags
    }

    pub fn get_topology_source(&self) -> Result<Option<Source>> {
        let Some(value) = self.get(Flag::Topology) else { return Ok(None) };
        // Standard input belongs to the job's program, and the plugin never starts ssh.
        ensure!(value != "-" && value != "oci", "--topo-topology takes a file, `flat` or `controller`");
        Ok(Some(value.to_string_lossy().parse()?))
    }

    /// `None` for `--topo-bind=off`, and `default` without the option.
    pub fn get_bind_mode(&self, default: Option<Mode>) -> Result<Option<Mode>> {
        match self.get(Flag::Bind) {
            None => Ok(default),
            Some(value) if is_off(value) => Ok(None),
            Some(value) => value.to_string_lossy().parse().map(Some).context("--topo-bind"),
        }
    }
}

fn is_off(value: &OsStr) -> bool {
    value.eq_ignore_ascii_case("off")
}

#[cfg(test)]
pub(super) mod tests {
    use itertools::Itertools;

    use super::*;

    /// The options of a command with `line` inside a job with `job_line`.
    pub fn parse_options(job_line: &str, line: &str) -> Options {
        let add_line = |mut options: Options, line: &str| {
            for word in line.split_whitespace() {
                let (name, value) = word.split_once('=').unwrap_or((word, ""));
                let flag = Flag::ALL.into_iter().find(|flag| flag.name() == name).unwrap();
                options.add_own(flag, value.into());
            }
            options
        };
        let job = add_line(Options::default(), job_line);
        let variables: BTreeMap<_, _> = job.to_variables().collect();
        add_line(Options::inherit(&|name| variables.get(name).map(Into::into)), line)
    }

    #[test]
    fn the_nearest_option_wins() {
        for (job_line, line, expected) in [
            ("", "", ""),
            ("topo-pattern=auto", "", "topo-order= topo-pattern=auto"),
            ("topo-pattern=auto", "topo-pattern=ring", "topo-order= topo-pattern=ring"),
            ("topo-pattern=auto topo-bind", "no-topo-order", "no-topo-order="),
            ("no-topo-order", "topo-report", "topo-order= topo-report="),
            ("no-topo-order topo-order", "", "topo-order="),
            ("topo-report no-topo-order", "", "no-topo-order="),
            ("topo-bind=own", "topo-bind=off", "topo-order= topo-bind=off"),
            ("topo-bind=off", "", "topo-bind=off"),
            ("no-topo-order", "topo-bind=off", "topo-bind=off no-topo-order="),
        ] {
            let options = parse_options(job_line, line);
            let values =
                options.values.iter().map(|(flag, value)| format!("{}={}", flag.name(), value.display()));
            assert_eq!(values.format(" ").to_string(), expected, "{job_line}; {line}");
        }
    }

    #[test]
    fn only_effective_options_on_the_command_line_are_own() {
        let options = parse_options("topo-pattern=auto", "topo-report");
        assert!(options.is_own(Flag::Report) && !options.is_own(Flag::Pattern));
        assert!(!parse_options("", "topo-report no-topo-order").is_own(Flag::Report));
    }

    #[test]
    fn relative_paths_become_absolute_and_keywords_stay() {
        let directory = std::env::current_dir().unwrap();
        let options = parse_options("topo-dir=out topo-pattern=Traffic:m.mtx topo-topology=flat", "");
        assert_eq!(options.get_path(Flag::Dir).unwrap(), directory.join("out"));
        assert_eq!(options.get(Flag::Pattern).unwrap(), &*format!("traffic:{}/m.mtx", directory.display()));
        assert_eq!(options.get_topology_source().unwrap(), Some(Source::Flat));
    }
}
