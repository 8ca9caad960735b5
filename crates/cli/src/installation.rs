//! How Slurm and the plugin are installed on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol};
use topo_order_core::hostlist::Hosts;
use topo_order_core::job::Settings;
use topo_order_core::slurm::config_file::SlurmConf;
use topo_order_core::slurm::fields::{field, setting};
use topo_order_core::slurm::{Controller, process_environment};
use topo_order_core::{limits, text};

/// Where slurmd keeps the files that it fetched in configless mode.
const CONFIGLESS_DIR: &str = "/run/slurm/conf";

pub(crate) struct Installation {
    pub(crate) plugstack: PathBuf,
    plugin_dirs: String,
}

/// The plugin's line in plugstack.conf.
#[derive(Debug, PartialEq)]
pub(crate) struct Listing {
    pub(crate) library: PathBuf,
    pub(crate) arguments: Vec<String>,
}

impl Installation {
    pub(crate) fn ask(controller: &Controller) -> Result<Self> {
        let config = controller.show(&["config"])?;
        let value = |key| setting(&config, key);
        let candidates = [process_environment("SLURM_CONF"), value("SLURM_CONF").map(str::to_owned)];
        let conf = candidates.into_iter().flatten().map(PathBuf::from).find(|path| path.exists());
        let folder = conf.as_deref().and_then(Path::parent).unwrap_or(Path::new(CONFIGLESS_DIR));
        Ok(Self {
            plugstack: folder.join(value("PlugStackConfig").unwrap_or("plugstack.conf")),
            plugin_dirs: value("PluginDir").unwrap_or_default().to_owned(),
        })
    }

    /// False on a configless login node, whose commands keep the files in memory.
    pub(crate) fn has_config_directory(&self) -> bool {
        self.plugstack.parent().is_some_and(Path::exists)
    }

    pub(crate) fn listing(&self) -> Result<Option<Listing>> {
        let Some(mut listing) = find_listing(&self.plugstack, 0)? else { return Ok(None) };
        let mut in_plugin_dirs =
            self.plugin_dirs.split(':').map(|folder| Path::new(folder).join(&listing.library));
        listing.library = in_plugin_dirs.find(|path| path.exists()).unwrap_or(listing.library);
        Ok(Some(listing))
    }
}

/// The plugin's `exclude_nics` on this compute node, which has plugstack.conf even in configless mode.
pub(crate) fn read_excluded_nics() -> Result<Vec<String>> {
    let listing = find_listing(&SlurmConf::read(&process_environment)?.get_plugstack_path(), 0)?;
    let arguments = listing.iter().flat_map(|listing| &listing.arguments).map(String::as_str);
    Ok(Settings::parse(arguments)?.excluded_nics)
}

fn find_listing(file: &Path, depth: usize) -> Result<Option<Listing>> {
    ensure!(
        depth <= limits::INCLUDE_DEPTH,
        "{}: more than {} levels of include",
        file.display(),
        limits::INCLUDE_DEPTH
    );
    if !file.exists() {
        return Ok(None);
    }
    for line in text::read(file)?.lines() {
        let words: Vec<_> = line.split('#').next().unwrap_or_default().split_whitespace().collect();
        match words[..] {
            ["include", pattern] => {
                for included in glob::glob(&file.with_file_name("").join(pattern).to_string_lossy())? {
                    if let Some(listing) = find_listing(&included?, depth + 1)? {
                        return Ok(Some(listing));
                    }
                }
            }
            [_, library, ref arguments @ ..] if library.ends_with("topo_order.so") => {
                let arguments = arguments.iter().map(|word| word.to_string()).collect();
                return Ok(Some(Listing { library: library.into(), arguments }));
            }
            _ => {}
        }
    }
    Ok(None)
}

impl Listing {
    /// The release of Slurm that the library was built for.
    pub(crate) fn built_for(&self) -> Result<String> {
        let bytes = std::fs::read(&self.library)?;
        let library = object::File::parse(&*bytes)?;
        let version = || {
            let symbol = library.dynamic_symbols().find(|symbol| symbol.name() == Ok("plugin_version"))?;
            let section = library.section_by_index(symbol.section_index()?).ok()?;
            Some(u32::from_ne_bytes(section.data_range(symbol.address(), 4).ok()??.try_into().ok()?))
        };
        let [_, year, month, _] =
            version().context("not a Slurm plugin: no symbol plugin_version")?.to_be_bytes();
        Ok(format!("{year}.{month:02}"))
    }
}

/// The release of this machine's Slurm programs, such as `24.11`. The controller may be one ahead.
pub(crate) fn get_local_release(controller: &Controller) -> Result<String> {
    Ok(controller.get_version()?.split('.').take(2).collect::<Vec<_>>().join("."))
}

/// Every partition and its nodes.
pub(crate) fn list_partitions(controller: &Controller) -> Result<Vec<(String, Hosts)>> {
    let partition = |line: &str| {
        let nodes = field(line, "Nodes").filter(|nodes| *nodes != "(null)").unwrap_or_default();
        field(line, "PartitionName").map(|name| Ok((name.to_owned(), nodes.parse()?)))
    };
    controller.show_partitions()?.lines().filter_map(partition).collect()
}
