//! The GPUs that CUDA, ROCm or Level Zero would show this process, learned without starting them.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::device::{Gpu, Vendor};
use super::level_zero::{apply_affinity_mask, enumerate_devices};
use super::node::Machine;
use super::set::CpuSet;
use super::sysfs::files::{list_directory, read_text};
use crate::slurm::{Environment, process_environment};
use crate::text::quoted;

/// A GPU, and the name that a variable may give in place of its number.
type Named = (Gpu, String);

impl Machine {
    /// What the calling thread may use of this machine.
    pub fn here(excluded_nics: &[String]) -> Result<Self> {
        let mut machine = Self::from_sysfs(Path::new("/"), excluded_nics)?;
        machine.restrict_to_process()?;
        Ok(machine)
    }

    /// Keeps only the calling thread's CPUs and its visible GPUs. `self` is the whole local machine.
    pub fn restrict_to_process(&mut self) -> Result<()> {
        self.restrict_to_cgroup()?;
        self.confine(&CpuSet::allowed()?);
        self.gpus = self.visible_gpus(Path::new("/"), &process_environment).unwrap_or_default();
        Ok(())
    }

    /// Keeps only the CPUs of the calling thread's cpuset cgroup. `self` is the whole local machine.
    pub fn restrict_to_cgroup(&mut self) -> Result<()> {
        self.enter_cgroup(&CpuSet::read_cpuset()?);
        Ok(())
    }

    /// Those of [`Machine::from_sysfs`]'s GPUs that this process may open and that its variables list.
    pub fn visible_gpus(&self, root: &Path, environment: Environment) -> Result<Vec<Gpu>> {
        let Some(vendor) = self.gpus.first().map(|gpu| gpu.vendor) else { return Ok(Vec::new()) };
        let mut gpus = match vendor {
            Vendor::Nvidia => list_cuda_gpus(root, &self.gpus),
            Vendor::Amd => list_rocm_gpus(root, &self.gpus),
            Vendor::Intel => return Ok(list_level_zero_gpus(root, &self.gpus, environment)),
        };
        gpus.iter_mut().zip(0..).for_each(|((gpu, _), number)| gpu.number = number);
        let mut filters = vec![vendor.visibility_variable()];
        if vendor == Vendor::Amd {
            // HIP chooses among what ROCr shows. Slurm sets CUDA's variable to the same list as ROCr's.
            let by_cuda = environment(vendor.visibility_variable()).is_none()
                && environment("HIP_VISIBLE_DEVICES").is_none();
            filters.push(if by_cuda { Vendor::Nvidia.visibility_variable() } else { "HIP_VISIBLE_DEVICES" });
        }
        for name in filters {
            if let Some(list) = environment(name) {
                gpus = select_listed(&gpus, name, &list)?;
            }
        }
        Ok(gpus.into_iter().map(|(gpu, _)| gpu).collect())
    }
}

/// A runtime reads a list up to the first entry that is no GPU.
fn select_listed(gpus: &[Named], variable: &str, list: &str) -> Result<Vec<Named>> {
    let mut chosen = Vec::new();
    for entry in list.split(',').map(str::trim) {
        let found = match entry.parse::<usize>().ok() {
            Some(number) => gpus.get(number),
            None if entry.starts_with("GPU-") || entry.starts_with("MIG-") => {
                let Some(found) = gpus.iter().find(|(_, name)| name.starts_with(entry)) else {
                    bail!("no PCI address is known for {} in {variable}", quoted(entry));
                };
                Some(found)
            }
            None => None,
        };
        let Some(found) = found else { break };
        chosen.push(found.clone());
    }
    Ok(chosen.into_iter().unique().collect())
}

/// In the order of their addresses, as under `CUDA_DEVICE_ORDER=PCI_BUS_ID`.
fn list_cuda_gpus(root: &Path, cards: &[Gpu]) -> Vec<Named> {
    let driver = root.join("proc/driver/nvidia/gpus");
    let has_driver = driver.exists();
    let open = |card: &Gpu| {
        let information = read_text(driver.join(card.location.address()).join("information"));
        let is_usable = match field(&information, "Device Minor:") {
            Some(minor) => !is_denied(&root.join(format!("dev/nvidia{minor}"))),
            None => !has_driver,
        };
        is_usable.then(|| (card.clone(), field(&information, "GPU UUID:").unwrap_or_default().into()))
    };
    cards.iter().filter_map(open).collect()
}

/// In the order of the kernel driver's nodes, of which a partitioned card has several.
fn list_rocm_gpus(root: &Path, cards: &[Gpu]) -> Vec<Named> {
    let nodes = root.join("sys/class/kfd/kfd/topology/nodes");
    if !nodes.exists() {
        return cards.iter().map(|card| (card.clone(), String::new())).collect();
    }
    let open = |node: &String| {
        let properties = read_text(nodes.join(node).join("properties"));
        let number = |key| field(&properties, key)?.parse::<u64>().ok();
        number("simd_count ").filter(|&count| count > 0)?;
        // A partition's number takes the place of the function's.
        let location = number("location_id ")?;
        let slot = format!(
            "{:04x}:{:02x}:{:02x}.",
            number("domain ").unwrap_or(0),
            location >> 8,
            location >> 3 & 31
        );
        let card = cards.iter().find(|card| card.location.address().starts_with(&slot))?;
        let name = format!("GPU-{:016x}", number("unique_id ").unwrap_or(0));
        let file = root.join(format!("dev/dri/renderD{}", number("drm_render_minor ")?));
        (!is_denied(&file)).then(|| (Gpu { part: location as u32 & 7, ..card.clone() }, name))
    };
    list_directory(&nodes).iter().filter_map(open).collect()
}

fn list_level_zero_gpus(root: &Path, tiles: &[Gpu], environment: Environment) -> Vec<Gpu> {
    let is_accessible = |tile: &&Gpu| {
        let files =
            list_directory(root.join("sys/bus/pci/devices").join(tile.location.address()).join("drm"));
        !files.iter().any(|file| file.starts_with("renderD") && is_denied(&root.join("dev/dri").join(file)))
    };
    let devices = enumerate_devices(&tiles.iter().filter(is_accessible).cloned().collect_vec(), environment);
    apply_affinity_mask(devices, &environment(Vendor::Intel.visibility_variable()).unwrap_or_default())
}

/// A device cgroup answers this too, and unlike opening the file, it does not wake the GPU.
fn is_denied(device: &Path) -> bool {
    matches!(access(device, Access::READ_OK | Access::WRITE_OK), Err(Errno::PERM | Errno::ACCESS))
}

fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}
