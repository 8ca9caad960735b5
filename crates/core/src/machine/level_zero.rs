//! The GPUs that Intel's Level Zero shows, which depend on its device hierarchy.

use itertools::Itertools;

use super::device::{Gpu, Tiles, Vendor};
use super::node::Machine;
use crate::slurm::Environment;

/// Under `COMPOSITE` a card is one GPU whose tiles are sub-devices. Under `FLAT`, the default, and
/// under `COMBINED`, each tile is a GPU.
pub(crate) const HIERARCHY_VARIABLE: &str = "ZE_FLAT_DEVICE_HIERARCHY";

impl Machine {
    /// Renumbers Intel GPUs, which the readers list by tile, for the hierarchy that `environment` selects.
    pub fn apply_gpu_hierarchy(&mut self, environment: Environment) {
        if self.gpus.iter().all(|gpu| gpu.vendor == Vendor::Intel) {
            self.gpus = enumerate_devices(&self.gpus, environment);
        }
    }
}

/// The devices that `tiles` make, numbered from 0.
pub(super) fn enumerate_devices(tiles: &[Gpu], environment: Environment) -> Vec<Gpu> {
    let mut devices = tiles.to_vec();
    if environment(HIERARCHY_VARIABLE).as_deref() == Some("COMPOSITE") {
        let cards = tiles.chunk_by(|one, other| one.location == other.location);
        let to_device =
            |card: &[Gpu]| Gpu { tiles: Tiles::All { count: card.len() as u32 }, ..card[0].clone() };
        devices = cards.map(to_device).collect();
    }
    devices.into_iter().zip(0..).map(|(device, number)| Gpu { number, ..device }).collect()
}

/// Unlike CUDA, the driver skips invalid entries of `mask`, and keeps its own order.
pub(super) fn apply_affinity_mask(devices: Vec<Gpu>, mask: &str) -> Vec<Gpu> {
    let is_selected = |gpu: &Gpu| mask.split(',').any(|entry| entry.trim() == gpu.format_selector());
    let select = |device: Gpu| match device.tiles {
        _ if mask.is_empty() || is_selected(&device) => vec![device],
        Tiles::All { count } => {
            let tiles = (0..count).map(|index| Gpu { tiles: Tiles::One { index }, ..device.clone() });
            tiles.filter(is_selected).collect_vec()
        }
        Tiles::Flat | Tiles::One { .. } => Vec::new(),
    };
    devices.into_iter().flat_map(select).collect()
}

#[cfg(test)]
mod tests {
    use super::super::device::Location;
    use super::*;

    #[test]
    fn mask_is_read_by_the_hierarchy() {
        let tiles = (0..4).map(|number| {
            let location = Location { path: vec![format!("card{}", number / 2)], ..Location::default() };
            Gpu { vendor: Vendor::Intel, number, part: number % 2, tiles: Tiles::Flat, location }
        });
        let tiles = tiles.collect_vec();
        for (hierarchy, mask, expected) in [
            ("FLAT", "", "0@card0 1@card0 2@card1 3@card1"),
            ("FLAT", "2,9,0.1,1", "1@card0 2@card1"),
            ("COMBINED", "1", "1@card0"),
            ("COMPOSITE", "", "0@card0 1@card1"),
            ("COMPOSITE", "1", "1@card1"),
            ("COMPOSITE", "1.1,0.2,2,0.0", "0.0@card0 1.1@card1"),
        ] {
            let gpus = apply_affinity_mask(enumerate_devices(&tiles, &|_| Some(hierarchy.into())), mask);
            let mut gpus =
                gpus.iter().map(|gpu| format!("{}@{}", gpu.format_selector(), gpu.location.address()));
            assert_eq!(gpus.join(" "), expected, "{hierarchy} {mask}");
        }
    }
}
