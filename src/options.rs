//! Registers the user's options with Slurm, passes them on to nested commands, and validates them.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use topo_order_core::input::InputReader;
use topo_order_core::job::{Flag, Options};
use topo_order_core::placement::Pattern;
use topo_order_core::slurm::Source;
use topo_order_core::timeout::{TimeoutError, run_with_timeout};
use topo_order_core::topology::Catalog;

use crate::context::FatalError;
use crate::ffi::{self, Argument, RawHandle};
use crate::input::PluginReader;
use crate::recording;

pub fn register_options(handle: RawHandle) -> Result<()> {
    let pattern_usage = format!("order for {}", Pattern::EXAMPLES);
    Flag::ALL.into_iter().try_for_each(|flag| {
        let (argument, usage) = match flag {
            Flag::Order => (Argument::None, "order the ranks by the network's topology"),
            Flag::Pattern => (Argument::Required(c"PATTERN"), &*pattern_usage),
            Flag::Topology => (Argument::Required(c"FILE"), "order by this topology, not the cluster's"),
            Flag::Bind => {
                (Argument::Optional(c"near|own|off"), "order, and bind each task beside its GPU and NIC")
            }
            Flag::Dir => {
                (Argument::Required(c"DIR"), "order, and keep the host and rank files in DIR/<job>.<step>")
            }
            Flag::Record => {
                (Argument::Required(c"FILE"), "order, and keep the traffic between ranks in FILE")
            }
            Flag::Report => (Argument::None, "order, and print the score before and after"),
            Flag::NoOrder => (Argument::None, "leave the ranks in Slurm's order"),
        };
        handle.register_option(flag, argument, usage)
    })
}

/// Removes the job's options from this process's environment, where Slurm would parse them as the
/// command's own, and returns them.
pub fn take_inherited_options() -> Options {
    let options = Options::inherit(&|name| env::var_os(name));
    remove_option_variables();
    options
}

pub fn remove_option_variables() {
    for name in
        Flag::ALL.into_iter().flat_map(|flag| [flag.get_remote_variable(), flag.get_inherited_variable()])
    {
        ffi::remove_process_variable(&name);
    }
}

/// Makes the commands inside this one inherit `options`.
pub fn export_to_environment(options: &Options) {
    options.to_variables().for_each(|(name, value)| ffi::set_process_variable(&name, value));
}

/// The files that the command's own options name, which are read only once because they may be pipes.
#[derive(Default)]
pub struct OwnInputs {
    pub pattern: Option<Pattern>,
    pub catalog: Option<Catalog>,
}

/// Tries the command's own options while there is no job or step to leak. A mistake is fatal. An option
/// whose file is on a stalled file system is removed, with a warning.
pub fn validate_own_options(options: &mut Options, reader: &PluginReader) -> Result<OwnInputs> {
    let mut inputs = OwnInputs::default();
    let own_flags = Flag::ALL.into_iter().filter(|&flag| options.is_own(flag)).collect_vec();
    for flag in own_flags {
        match validate_option(options, flag, reader, &mut inputs).context(format!("--{}", flag.name())) {
            Err(error) if error.is::<TimeoutError>() => {
                log::warn!("ignoring {error:#}");
                options.remove(flag);
            }
            result => result.map_err(FatalError::Usage)?,
        }
    }
    Ok(inputs)
}

fn validate_option(
    options: &Options,
    flag: Flag,
    reader: &PluginReader,
    inputs: &mut OwnInputs,
) -> Result<()> {
    let value = options.get(flag).unwrap_or_default();
    match flag {
        Flag::Pattern => inputs.pattern = Some(Pattern::load_with(&value.to_string_lossy(), reader)?),
        Flag::Topology => {
            if let Some(Source::File(path)) = options.get_topology_source()? {
                inputs.catalog = Some(reader.read_catalog(&path)?);
            }
        }
        Flag::Bind => {
            // Its value is optional, so Slurm takes a separate word for the program.
            for (option, word) in env::args_os().tuple_windows().filter(|_| value.is_empty()) {
                if option == "--topo-bind" && ["near", "own", "off"].iter().any(|mode| word == **mode) {
                    bail!("write --topo-bind={}, with `=` and no space", word.display());
                }
            }
            options.get_bind_mode(None)?;
        }
        Flag::Dir => {
            let directory = Path::new(value).to_owned();
            let description = format!("writing in {}", directory.display());
            run_with_timeout(&description, reader.timeout, move || {
                let probe = fs::create_dir_all(&directory).and_then(|()| tempfile::tempfile_in(&directory));
                probe.map(drop).with_context(|| format!("cannot write in {}", directory.display()))
            })?;
        }
        Flag::Record => recording::validate_output_file(Path::new(value), reader.timeout)?,
        Flag::Order | Flag::Report | Flag::NoOrder => {}
    }
    Ok(())
}
