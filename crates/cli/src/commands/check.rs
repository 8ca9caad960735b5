//! `topo-order check`

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use topo_order_core::hostlist::Hosts;
use topo_order_core::job::Settings;
use topo_order_core::recording::{command_beside, recorder_beside};
use topo_order_core::slurm::{Controller, Source};
use topo_order_core::topology::{Start, Tree};
use topo_order_formats::AllFormats;

use crate::installation::{Installation, Listing, get_local_release};
use crate::{batch, fabric};

/// Check that the plugin is installed for this Slurm, and that the topology has every node
///
/// Run it on a login node and on a compute node. It exits with 1 if anything needs fixing.
#[derive(clap::Args)]
pub(crate) struct Args {}

#[derive(Default)]
struct Findings {
    lines: String,
    failed: bool,
}

impl Findings {
    /// Records what is right, or else what is wrong and its fix.
    fn record(&mut self, finding: Result<String>, fix: &str) -> bool {
        self.failed |= finding.is_err();
        self.lines += &match &finding {
            Ok(fact) => format!("ok    {fact}\n"),
            Err(fault) => format!("FAIL  {fault:#}\n      fix: {fix}\n"),
        };
        finding.is_ok()
    }
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let controller = Controller::default();
        let slurm = Installation::ask(&controller).context("cannot read Slurm's configuration")?;
        let (listing, mut findings) = (slurm.listing()?, Findings::default());

        if slurm.has_config_directory() {
            let fix = "add the line `required LIBDIR/slurm/spank_topo_order.so`, on every node";
            let plugstack = slurm.plugstack.display();
            let listed =
                listing.as_ref().map(|listing| format!("{plugstack} lists {}", listing.library.display()));
            findings.record(listed.with_context(|| format!("{plugstack} does not list the plugin")), fix);
        } else {
            let fix = "list it in the controller's plugstack.conf, and run `scontrol reconfigure`";
            findings
                .record(loads().map(|fact| format!("{fact}; this host has no plugstack.conf to check")), fix);
        }
        let release = get_local_release(&controller)?;
        let source =
            listing.and_then(|listing| check_plugin(&release, &listing, &mut findings)).unwrap_or_default();

        let advice = fabric::advice(Path::new("/"));
        for (partition, nodes) in crate::installation::list_partitions(&controller)? {
            let coverage = coverage(&source, &controller, &partition, &nodes, &advice)
                .with_context(|| format!("partition {partition}"));
            findings.record(coverage, &format!("put every node on a switch in Slurm's topology; {advice}"));
        }
        _ = super::output::print(|out| out.write_all(findings.lines.as_bytes()))?;
        Ok(if findings.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// Returns the source of the topology, if the arguments are valid.
fn check_plugin(release: &str, listing: &Listing, findings: &mut Findings) -> Option<Source> {
    let build = listing.built_for().and_then(|built_for| {
        ensure!(built_for == release, "built for Slurm {built_for}, expected {release}");
        Ok(format!("the plugin was built for this Slurm, {release}"))
    });
    let fix = format!("run `make && sudo make install` with the headers of Slurm {release}");
    if findings.record(build.with_context(|| listing.library.display().to_string()), &fix) {
        findings.record(loads(), "run `srun -vvv --help` to see why");
    }
    let fix = "run `sudo make install`, or install the package, on every node";
    for (name, path) in
        [("recorder", recorder_beside(&listing.library)), ("command", command_beside(&listing.library))]
    {
        findings.record(path.map(|path| format!("the {name} is {}", path.display())), fix);
    }
    let (source, arguments) = match Settings::parse(listing.arguments.iter().map(String::as_str)) {
        Ok(settings) => (Some(settings.topology.clone()), usable(&settings)),
        Err(error) => (None, Err(error)),
    };
    findings
        .record(arguments, "correct the plugin's arguments in plugstack.conf, or the paths that they name");
    source
}

fn loads() -> Result<String> {
    ensure!(batch::has_plugin()?, "srun does not load the plugin");
    Ok("srun loads the plugin".into())
}

fn usable(settings: &Settings) -> Result<String> {
    if let Some(directory) = &settings.tmpdir {
        let mode = directory
            .metadata()
            .with_context(|| format!("tmpdir {}", directory.display()))?
            .permissions()
            .mode();
        ensure!(
            mode & 0o1003 == 0o1003,
            "tmpdir {} has mode {:o}, expected 1777",
            directory.display(),
            mode & 0o7777
        );
    }
    Ok("the plugin's arguments are valid".into())
}

fn coverage(
    source: &Source,
    controller: &Controller,
    partition: &str,
    nodes: &Hosts,
    advice: &str,
) -> Result<String> {
    let topology = source.load(controller, &AllFormats, Some(partition), None)?;
    if topology.switches().is_empty() {
        return Ok(format!(
            "partition {partition} has no topology: patterns gain within nodes, and `ring` nothing\n      {advice}"
        ));
    }
    let tree = Tree::new(&topology, nodes, Start::FirstNode);
    let missing: Hosts =
        (0..nodes.len()).filter(|&node| tree.switch_of(node).is_none()).map(|node| &nodes[node]).collect();
    ensure!(missing.is_empty(), "the topology lacks {missing}");
    Ok(format!("the topology has all {} nodes of partition {partition}", nodes.len()))
}
