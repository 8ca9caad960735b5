//! Divides GPUs and NICs among tasks.

use indexmap::IndexMap;
use itertools::Itertools;

use super::nic_variables::format_cray_mapping;
use super::task::Binding;
use crate::machine::{Gpu, Location, Machine, Tiles};

/// Tasks that have the same `visible_gpus` divide them.
pub(super) fn assign_gpus(visible_gpus: &[&[Gpu]]) -> Vec<Vec<Gpu>> {
    let mut assigned = vec![Vec::new(); visible_gpus.len()];
    for (gpus, tasks) in visible_gpus.iter().zip(0..).into_group_map() {
        for (index, &task) in tasks.iter().enumerate() {
            assigned[task] = select_share(gpus, index, tasks.len()).to_vec();
            // A card whose tiles are sub-devices is split if it has a task for each.
            if let [Gpu { tiles, .. }] = &mut assigned[task][..]
                && let Tiles::All { count: count @ 2.. } = *tiles
                && (index % gpus.len()..tasks.len()).step_by(gpus.len()).len() >= count as usize
            {
                *tiles = Tiles::One { index: (index / gpus.len()) as u32 % count };
            }
        }
    }
    assigned
}

/// Each GPU, or without one each NUMA node of a task, claims its nearest active NICs, except those that
/// are nearer to another, as long as any remain. Claims to the same NICs divide them, and a GPU gets only one
/// NIC that is nearer to another.
pub(super) fn assign_nics(machine: &Machine, bindings: &mut [Binding]) {
    let nics = machine.nics.iter().filter(|nic| nic.is_up).collect_vec();
    if nics.is_empty() {
        return;
    }
    let claimants = bindings.iter().enumerate().flat_map(|(task, binding)| {
        list_locations(machine, binding).into_iter().map(move |location| (task, location))
    });
    let claimants = claimants.collect_vec();
    let distance = |nic: usize, location: &Location| nics[nic].location.distance_to(location);
    let find_min_distance = |nic| claimants.iter().map(|(_, location)| distance(nic, location)).min();
    let min_distances = (0..nics.len()).map(find_min_distance).collect_vec();
    let mut claims = IndexMap::<Vec<usize>, Vec<(usize, bool)>>::new();
    for (task, location) in &claimants {
        let preference = |&nic: &usize| {
            let own_distance = distance(nic, location);
            (own_distance, min_distances[nic] < Some(own_distance))
        };
        let claimed = (0..nics.len()).min_set_by_key(preference);
        let is_limited_to_one = preference(&claimed[0]).1 && !bindings[*task].gpus.is_empty();
        claims.entry(claimed).or_default().push((*task, is_limited_to_one));
    }
    let mut assigned = vec![Vec::<usize>::new(); bindings.len()];
    for (claimed, tasks) in &claims {
        for (index, &(task, is_limited_to_one)) in tasks.iter().enumerate() {
            let share = select_share(claimed, index, tasks.len());
            assigned[task].extend(if is_limited_to_one { &share[..1] } else { share });
        }
    }
    for (binding, own) in bindings.iter_mut().zip(assigned) {
        binding.nics = own.into_iter().sorted().dedup().map(|nic| nics[nic].clone()).collect();
    }
    let mapping = format_cray_mapping(bindings);
    bindings.iter_mut().for_each(|binding| binding.cray_nic_mapping.clone_from(&mapping));
}

fn list_locations(machine: &Machine, binding: &Binding) -> Vec<Location> {
    if !binding.gpus.is_empty() {
        return binding.gpus.iter().map(|gpu| gpu.location.clone()).collect();
    }
    let domains = machine.cores_of(&binding.cpus).map(|core| (Some(core.numa), Some(core.package))).unique();
    domains.map(|(numa, package)| Location { numa, package, ..Location::default() }).collect()
}

/// The devices of task `index`. Too few are assigned round-robin, as in `rank % gpus`, which is how
/// programs choose among GPUs that they all see.
fn select_share<T>(devices: &[T], index: usize, task_count: usize) -> &[T] {
    match devices.len() {
        0 => devices,
        count if count < task_count => &devices[index % count..][..1],
        count => &devices[(index * count).div_ceil(task_count)..((index + 1) * count).div_ceil(task_count)],
    }
}
