//! Names for switches that Slurm accepts, and that are the same on every run.

use itertools::Itertools;
use topo_order_core::topology::{MAX_SUFFIX_DIGITS, MAX_SWITCH_NAME_BYTES, SwitchNames, final_digits};

use super::fabric::Fabric;
use super::name_map::NameMap;

/// For each physical switch: whether its name is only a number, and the name.
pub(crate) fn name_switches(fabric: &Fabric, map: &NameMap, names: &mut SwitchNames) -> Vec<(bool, String)> {
    let described = fabric
        .switches
        .iter()
        .map(|switch| name_from(map.get(switch.guid).unwrap_or(&switch.description)))
        .collect_vec();
    let uses = described.iter().flatten().counts();
    uses.keys().for_each(|name| _ = names.unused(name));
    let name = |(name, number): (&Option<String>, usize)| match name {
        Some(name) if uses[name] == 1 => (false, name.clone()),
        _ => (true, names.unused(&format!("{}sw{number}", fabric.medium.prefix()))),
    };
    described.iter().zip(1..).map(name).collect()
}

fn name_from(description: &str) -> Option<String> {
    // A managed switch says `MF0;NAME:MODEL/U1`, and a chip of a director `MF0;NAME:MODEL/L07/U2`.
    let managed = description.strip_prefix("MF0;").and_then(|rest| rest.split_once(':'));
    let (name, chip) = managed
        .map_or((description, ""), |(name, model)| (name, model.split_once('/').unwrap_or_default().1));
    let parts = [name, if chip == "U1" { "" } else { chip }];
    let words = parts.iter().flat_map(|part| {
        part.split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
    });
    let name = words.filter(|word| !word.is_empty()).join("-");
    let digits = final_digits(&name);
    (digits < name.len() && digits <= MAX_SUFFIX_DIGITS && name.len() <= MAX_SWITCH_NAME_BYTES)
        .then_some(name)
}
