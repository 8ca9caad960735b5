//! The batch script, of which each case is one array task.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use topo_order_core::ranges;
use topo_order_core::text::{self, quoted};

use super::dat::Template;
use super::options::{DEFAULT_PROGRAM, DEFAULT_TIME, Options};
use super::size::Size;
use super::sweep::{OUTPUT, SCRIPT, Sweep};
use crate::batch;

/// A whole script, but for a value in place of each `__NAME__`.
const TEMPLATE: &str = include_str!("job.sh");

pub(crate) fn write(sweep: &Sweep, options: &Options) -> Result<()> {
    let fill = |(index, part): (usize, &str)| {
        if index % 2 == 0 { Ok(part.to_owned()) } else { value(part, sweep, options) }
    };
    let script: String = TEMPLATE.split("__").enumerate().map(fill).try_collect()?;
    text::write(&sweep.folder.join(SCRIPT), |out| out.write_all(script.as_bytes()))
}

fn value(name: &str, sweep: &Sweep, options: &Options) -> Result<String> {
    let quote = |path: &Path| Ok(shlex::try_quote(as_text(path)?)?.into_owned());
    match name {
        "SBATCH_OPTIONS" => {
            let mut list = sbatch_options(sweep, options)?;
            list.push(array(sweep.planned().map(|(index, _)| index), options));
            Ok(list.iter().map(|option| batch::in_directive(option)).join("\n#SBATCH "))
        }
        "SWEEP" => quote(&sweep.real_folder()?),
        "XHPL" => quote(options.xhpl.as_deref().unwrap_or(Path::new(DEFAULT_PROGRAM))),
        "SRUN_OPTIONS" => {
            let mut list = counts(sweep.manifest.size);
            list.extend(options.mpi.iter().map(|mpi| format!("--mpi={mpi}")));
            Ok(shlex::try_join(list.iter().map(String::as_str))?)
        }
        "COMPARE_ORDER" => Ok(options.compare_order.to_string()),
        "CASES" => {
            let case = |(index, problem)| {
                let pattern = Template::read(&sweep.input(problem))?.pattern(problem);
                Ok(format!("[{index}]='{problem} {pattern}'"))
            };
            sweep.planned().map(case).process_results(|mut cases| cases.join("\n  "))
        }
        _ => bail!("the batch script has no setting {name}"),
    }
}

/// All but the array's indexes and the user's own.
pub(crate) fn sbatch_options(sweep: &Sweep, options: &Options) -> Result<Vec<String>> {
    let folder = sweep.real_folder()?;
    let folder = as_text(&folder)?;
    // Slurm drops each backslash from the name of a log, and expands each `%`.
    ensure!(
        !folder.contains('\\'),
        "Slurm cannot write logs below {}: the path has a backslash",
        quoted(folder)
    );
    let mut list = counts(sweep.manifest.size);
    list.extend(["--exclusive", "--mem=0", "--no-requeue", "--job-name=hpl"].map(str::to_owned));
    list.push(format!("--time={}", options.time.unwrap_or(DEFAULT_TIME)));
    list.push(format!("--chdir={folder}"));
    list.push(format!("--output={}/{OUTPUT}/slurm-%A_%a.out", folder.replace('%', "%%")));
    list.extend(options.partition.iter().map(|partition| format!("--partition={partition}")));
    list.extend(options.account.iter().map(|account| format!("--account={account}")));
    for option in &list {
        ensure!(!option.contains(char::is_control), "{} contains a control character", quoted(option));
    }
    Ok(list)
}

pub(crate) fn array(indexes: impl Iterator<Item = usize>, options: &Options) -> String {
    let limit = options.max_running.map(|limit| format!("%{limit}")).unwrap_or_default();
    format!("--array={}{limit}", ranges::fold(indexes.map(|index| index as u32)))
}

fn counts(size: Size) -> Vec<String> {
    vec![
        format!("--nodes={}", size.nodes),
        format!("--ntasks={}", size.ranks()),
        format!("--ntasks-per-node={}", size.procs),
    ]
}

fn as_text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}
