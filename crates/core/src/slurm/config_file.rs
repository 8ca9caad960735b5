//! This host's slurm.conf and the files beside it. Reading them saves a request to the controller.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::environment::Environment;
use crate::limits::INCLUDE_DEPTH;

/// The second is for a configless slurmd or sackd.
const DEFAULT_PATHS: [&str; 2] = ["/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"];

/// Lines of `Key=Value` words, without comments and without spaces around `=`.
#[derive(Debug, Default)]
pub struct ConfigText(String);

impl ConfigText {
    /// Also parses the output of `scontrol show config`.
    pub fn parse(text: &str) -> Self {
        let mut config = Self::default();
        text.lines().for_each(|line| config.push_line(line));
        config
    }

    /// The last value of `key`.
    pub fn get_value(&self, key: &str) -> Option<&str> {
        find_value(&self.0, key)
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        let value = self.get_value(key).unwrap_or_default();
        ["yes", "up", "true", "1"].iter().any(|word| value.eq_ignore_ascii_case(word))
    }

    /// Whether the list in `key` contains the lower-case `keyword`, which is how Slurm tests its flags.
    pub fn has_keyword(&self, key: &str, keyword: &str) -> bool {
        self.get_value(key).is_some_and(|list| list.to_lowercase().contains(keyword))
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.lines()
    }

    fn push_line(&mut self, line: &str) {
        self.0.extend([&line.split('=').map(str::trim).join("="), "\n"]);
    }
}

#[derive(Debug)]
pub struct SlurmConf {
    directory: PathBuf,
    pub text: ConfigText,
}

impl SlurmConf {
    /// Fails on a configless login node, whose commands keep the files in memory.
    pub fn read(environment: Environment) -> Result<Self> {
        let configured_path = environment("SLURM_CONF");
        let mut paths = configured_path.as_deref().into_iter().chain(DEFAULT_PATHS).map(Path::new);
        let path = paths.find(|path| path.exists()).context("slurm.conf not found; set SLURM_CONF")?;
        let (directory, mut text) = (path.with_file_name(""), ConfigText::default());
        append_file(path, &directory, 0, &mut text)?;
        Ok(Self { directory, text })
    }

    /// Reads a file such as `cgroup.conf`.
    pub fn read_sibling(&self, name: &str) -> Result<ConfigText> {
        let mut text = ConfigText::default();
        append_file(&self.directory.join(name), &self.directory, 0, &mut text).map(|()| text)
    }

    /// Whether `PrivateData` has `keyword`, which never restricts root. The controller logs each denied
    /// request as a security violation.
    pub(super) fn is_private(&self, keyword: &str) -> bool {
        [keyword, "all"].iter().any(|keyword| self.text.has_keyword("PrivateData", keyword))
            && !rustix::process::geteuid().is_root()
    }

    /// The `Topology` of `partition`, if any. The outer `None` means that the partition is not listed.
    pub(super) fn find_partition_topology(&self, partition: &str) -> Option<Option<&str>> {
        let mut default = None;
        for line in self.text.lines() {
            let Some(name) = find_value(line, "PartitionName") else { continue };
            let topology = find_value(line, "Topology").or(default);
            if name == partition {
                return Some(topology);
            } else if name.eq_ignore_ascii_case("DEFAULT") {
                default = topology;
            }
        }
        None
    }

    pub fn get_plugstack_path(&self) -> PathBuf {
        self.directory.join(self.text.get_value("PlugStackConfig").unwrap_or("plugstack.conf"))
    }
}

/// Slurm's keys are case-insensitive.
pub(super) fn find_value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.split_whitespace().filter_map(|word| word.split_once('='));
    pairs.rfind(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim_matches('"'))
}

/// Slurm resolves each `Include` in `directory`, expands `%c` to the cluster's name, and skips a glob.
fn append_file(path: &Path, directory: &Path, depth: usize, text: &mut ConfigText) -> Result<()> {
    ensure!(depth <= INCLUDE_DEPTH, "{}: more than {INCLUDE_DEPTH} nested includes", path.display());
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let content = String::from_utf8_lossy(&bytes);
    let mut continued = String::new();
    for part in content.lines().chain([""]).map(|line| line.split('#').next().unwrap_or_default().trim_end())
    {
        if let Some(part) = part.strip_suffix('\\') {
            continued.push_str(part);
            continue;
        }
        let line = std::mem::take(&mut continued) + part;
        match line.split_whitespace().collect_tuple() {
            Some((keyword, name)) if keyword.eq_ignore_ascii_case("Include") => {
                // Finding the name scans all text so far, and few includes need it.
                let cluster_name = name.contains("%c").then(|| text.get_value("ClusterName")).flatten();
                let path =
                    directory.join(name.replace("%c", &cluster_name.unwrap_or_default().to_lowercase()));
                if !name.contains('*') {
                    append_file(&path, directory, depth + 1, text)?;
                }
            }
            _ => text.push_line(&line),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_and_values_are_read_as_slurm_reads_them() {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("more")).unwrap();
        for (name, text) in [
            ("slurm.conf", "ClusterName=Lab\r\ninclude more/%c.conf # comment\nInclude absent/*.conf"),
            ("more/lab.conf", "Include plugins.conf\n# PlugStackConfig=commented"),
            ("plugins.conf", "# comment \\\nplugstackconfig = \\ # comment\r\n\"spank.conf\""),
            ("cgroup.conf", "ConstrainCores = True\nConstrainDevices=no"),
        ] {
            fs::write(directory.path().join(name), text).unwrap();
        }
        let config =
            SlurmConf::read(&|_| Some(format!("{}/slurm.conf", directory.path().display()))).unwrap();
        assert_eq!(config.get_plugstack_path(), directory.path().join("spank.conf"));
        let cgroup_conf = config.read_sibling("cgroup.conf").unwrap();
        assert_eq!(
            ["ConstrainCores", "ConstrainDevices"].map(|key| cgroup_conf.is_enabled(key)),
            [true, false]
        );
    }

    #[test]
    fn a_partition_has_its_own_topology_or_the_last_default() {
        let text = "PartitionName=a\nPartitionName=DEFAULT Topology=tree\nPartitionName=b Topology=ring\nPartitionName=c";
        let config = SlurmConf { directory: PathBuf::new(), text: ConfigText::parse(text) };
        let topologies = ["a", "b", "c", "d"].map(|name| config.find_partition_topology(name));
        assert_eq!(topologies, [Some(None), Some(Some("ring")), Some(Some("tree")), None]);
    }
}
