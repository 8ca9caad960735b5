//! Reads a machine from the XML that `lstopo` writes, in the formats of hwloc 1, 2 and 3.

mod cores;
mod devices;
mod objects;

use anyhow::{Context, Result, ensure};
use roxmltree::Document;

use self::objects::Object;
use topo_order_core::machine::{Machine, select_nics};

/// A machine of 8,192 CPUs takes about 12 MiB.
const MAX_XML_BYTES: usize = 64 << 20;

/// The machine that `xml` describes, without the NICs in `excluded_nics`.
pub fn parse_machine(xml: &str, excluded_nics: &[String]) -> Result<Machine> {
    ensure!(
        xml.len() <= MAX_XML_BYTES,
        "the XML has {} bytes, more than the limit of {} MiB",
        xml.len(),
        MAX_XML_BYTES >> 20
    );
    let start = xml
        .find("<topology")
        .context("not hwloc's XML: no <topology> element; create the file with `lstopo machine.xml`")?;
    // lstopo's warnings or a prompt may stand around it. The lines stay, for the places in messages.
    let (above, topology) = xml.split_at(start);
    let topology = topology.split_inclusive("</topology>").next().unwrap_or_default();
    let xml = "\n".repeat(above.matches('\n').count()) + topology;
    let document = Document::parse(&xml)?;
    let objects = objects::all(document.root_element())?;
    let mut machine = Machine::from_cores(cores::read(&objects)?);
    cores::mark_efficiency_cores(objects::list_cpu_kinds(document.root_element()), &mut machine)?;
    let (gpus, ports) = devices::read(&objects, &machine)?;
    (machine.nics, machine.gpus) = (select_nics(&ports, &gpus, excluded_nics), gpus);
    // Only now, so that a device keeps its place beside CPUs that are not allowed.
    keep_usable_cpus(&mut machine, objects[0])?;
    Ok(machine)
}

/// `lstopo --disallowed` also lists the CPUs outside its cgroup, and in hwloc 1 those that are offline.
fn keep_usable_cpus(machine: &mut Machine, root: Object) -> Result<()> {
    let listed = machine.cpus();
    for name in ["allowed_cpuset", "online_cpuset"] {
        if let Some(usable) = root.limit(name)? {
            machine.enter_cgroup(&usable);
            ensure!(!machine.cores.is_empty(), "{}: {name} leaves none of the CPUs", root.line());
        }
    }
    if machine.cpus() != listed {
        log::warn!("of the CPUs {listed}, the file allows only {}", machine.cpus());
    }
    Ok(())
}
