//! The end of the script: the launcher's files, and the call that starts it.

use std::env;
use std::io::{self, Write};

use itertools::Itertools;
use topo_order_core::launch::daemons;
use topo_order_core::launch::files::File;
use topo_order_core::packing::pack;
use topo_order_core::slurm::{gpus, process_environment, step};

use super::launch::Launch;
use super::launcher::Launcher;
use super::pinning::Pinning;
use super::shell::{write_file, write_line};

/// Intel MPI crashes on much longer lines. Beyond either size, each rank binds itself.
const INTEL_LINE_BYTES: usize = 15_000;
const INTEL_CONFIGFILE_BYTES: usize = 16 << 20;

pub fn write(launch: &Launch, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n{}", include_str!("launchers.sh"))?;
    write_line("_topo_order=", env::current_exe()?, "", out)?;
    let flag = |is_set: bool| if is_set { "yes" } else { "" };
    let (verbose, records) = (flag(launch.verbose), flag(launch.recording.is_some()));
    writeln!(out, "_ranks={} _verbose={verbose} _records={records}", launch.ranks())?;
    if let Some(placed) = &launch.placed {
        let packed = pack(placed).map_err(io::Error::other)?;
        write_file("_placed", |out| writeln!(out, "{}", packed.escape_ascii()), out)?;
    }
    let pinning = launch.pinning.as_ref().filter(|_| !launch.is_local);
    if pinning.is_some() {
        write_step_set_up(launch, out)?;
    }
    match (launch.launcher, pinning) {
        (Launcher::Direct | Launcher::Srun, None) => writeln!(out, "start"),
        (Launcher::Direct | Launcher::Srun, Some(pinning)) => srun(launch, pinning, out),
        (Launcher::OpenMpi, _) => open_mpi(launch, pinning, out),
        (Launcher::IntelMpi, None) => writeln!(out, "start_intel_mpi"),
        (Launcher::IntelMpi, Some(pinning)) => intel_mpi(launch, pinning, out),
        (Launcher::Mpich, _) => mpich(launch, out),
    }
}

fn write_step_set_up(launch: &Launch, out: &mut dyn Write) -> io::Result<()> {
    // To bind, each of MPICH's proxies would load hwloc's topology. The ranks bind themselves anyway.
    match launch.launcher {
        Launcher::Mpich if !launch.verbose => {
            write_file("_rankfile", |out| launch.write(File::Mpich, out), out)?
        }
        _ => write_file("_rankfile", |out| launch.write_rankfile(out), out)?,
    }
    if matches!(launch.launcher, Launcher::IntelMpi | Launcher::Mpich) {
        write_file("_hydra_srun", |out| out.write_all(daemons::format_hydra_srun().as_bytes()), out)?;
    }
    writeln!(out, "\n# The step is laid out here, and neither by the job's defaults nor by the plugin.")?;
    let gpus = if slurm_divides_gpus(launch) { gpus::for_ranks } else { gpus::for_daemons };
    let gpus = gpus(&process_environment);
    writeln!(out, "unset {}", step::LAYOUT_VARIABLES.iter().chain(gpus.unset).format(" "))?;
    gpus.set
        .iter()
        .chain([&step::LEAVE])
        .try_for_each(|(name, value)| writeln!(out, "export {name}={value}"))?;
    writeln!(out, "_step_options=({})", step::BESIDE_OTHERS.join(" "))
}

/// Otherwise every process gets all of the job's GPUs on its node.
fn slurm_divides_gpus(launch: &Launch) -> bool {
    matches!(launch.launcher, Launcher::Direct | Launcher::Srun) && launch.bind.is_none()
}

fn srun(launch: &Launch, pinning: &Pinning, out: &mut dyn Write) -> io::Result<()> {
    // srun has one list of masks for all nodes, and checks even those that a node has no rank for.
    // Where the nodes differ, each rank binds itself.
    let common = pinning.masks().into_iter().all_equal_value();
    let binding = common.map_or("none".into(), |masks| format!("mask_cpu:{masks}"));
    write!(
        out,
        "start_srun {binding}{}",
        if launch.launcher == Launcher::Direct { " --mpi=none" } else { "" }
    )?;
    match gpus::option_for_ranks(&process_environment).filter(|_| slurm_divides_gpus(launch)) {
        Some(option) => write_line(" ", option, "", out),
        None => writeln!(out),
    }
}

fn open_mpi(launch: &Launch, pinning: Option<&Pinning>, out: &mut dyn Write) -> io::Result<()> {
    if pinning.is_some_and(|pinning| !open_mpi_can_bind(pinning)) {
        write_file("_hostfile", |out| launch.write(File::Srun, out), out)?;
    }
    writeln!(out, "start_open_mpi")
}

/// It numbers a node's CPUs as those of the first node that looks the same, and has 64 bytes for a
/// rank's slots.
fn open_mpi_can_bind(pinning: &Pinning) -> bool {
    pinning.numbered_alike && pinning.shares.iter().all(|share| share.logical_ids.to_string().len() < 64)
}

fn intel_mpi(launch: &Launch, pinning: &Pinning, out: &mut dyn Write) -> io::Result<()> {
    let masks = pinning.masks();
    let longest = masks.iter().map(String::len).max().unwrap_or(0);
    let lines = if masks.iter().all_equal() { 0 } else { launch.runs().count() };
    if longest > INTEL_LINE_BYTES || lines * longest > INTEL_CONFIGFILE_BYTES {
        return writeln!(out, "start_intel_mpi");
    } else if lines == 0 {
        return writeln!(out, "start_intel_mpi '[{}]'", masks[0]);
    }
    // A list of domains must have one mask for each rank on the node, so unlike nodes need their own.
    let program = env::current_exe()?;
    let configfile = |out: &mut dyn Write| {
        launch.runs().try_for_each(|(node, turns)| {
            let (host, masks) = (launch.name(node), &masks[pinning.nodes[node].division]);
            let options = format!("-n {} -host {host} -env I_MPI_PIN_DOMAIN [{masks}] ", turns.len());
            write_line(&options, &program, " run --as-rank", out)
        })
    };
    write_file("_configfile", configfile, out)?;
    writeln!(out, "start_intel_mpi")
}

fn mpich(launch: &Launch, out: &mut dyn Write) -> io::Result<()> {
    // Its -rankmap would say better, but up to 5.0.1 the proxies ignore it when they number ranks.
    if !launch.plan.node_of_rank().is_sorted() {
        log::warn!("MPICH shares memory only among consecutive ranks, and this plan scatters them");
    }
    writeln!(out, "start_mpich")
}
