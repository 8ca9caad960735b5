//! The variables that make communication libraries use a task's NICs.
//!
//! None may shorten NCCL's list of NICs. A node's NCCL ranks merge their topologies, and identify a NIC by
//! its index in that list, so lists that differ within a node make them open the wrong NIC or fail. That
//! rules out `NCCL_IB_HCA`, and also `FI_EFA_IFACE` and `FI_CXI_DEVICE_NAME`: libfabric filters its
//! devices by those, and NCCL's OFI plugin takes its list from libfabric.

use itertools::Itertools;

use super::task::Binding;
use super::variables::VariableList;
use crate::machine::{Fabric, Nic};
use crate::slurm::Environment;

const UCX_DEVICES: &str = "UCX_NET_DEVICES";
const MPICH_NIC_INDEX: &str = "MPIR_CVAR_CH4_OFI_PREF_NIC";
const CRAY_POLICY: &str = "MPICH_OFI_NIC_POLICY";
const CRAY_MAPPING: &str = "MPICH_OFI_NIC_MAPPING";
/// PSM2's and OPX's names for the number in `hfi1_N`.
const OMNI_PATH_UNITS: [&str; 2] = ["HFI_UNIT", "FI_OPX_HFI_SELECT"];

/// A group of variables that belong together is omitted if `environment` has a choice of the user's.
pub(super) fn list_nic_variables(binding: &Binding, environment: Environment) -> VariableList {
    let Some(first) = binding.nics.first() else { return Vec::new() };
    let mut variables = Vec::new();
    let mut add_group = |group: &[(&'static str, String)], user_overrides: &[&str]| {
        let names = group.iter().map(|(name, _)| name);
        if names.chain(user_overrides).all(|name| environment(name).is_none()) {
            variables.extend_from_slice(group);
        }
    };
    match get_device_filter(first.fabric) {
        UCX_DEVICES => {
            let ports = binding.nics.iter().map(|nic| &nic.port).join(",");
            add_group(&[(UCX_DEVICES, ports.clone())], &[]);
            add_group(&[("NVSHMEM_HCA_LIST", ports)], &[]);
        }
        // With the user's filter, MPI would count other devices.
        filter => {
            add_group(&[(MPICH_NIC_INDEX, first.mpi_index.to_string())], &[filter]);
            if let Some(mapping) = &binding.cray_nic_mapping {
                add_group(&[(CRAY_POLICY, "USER".into()), (CRAY_MAPPING, mapping.clone())], &[filter]);
            }
        }
    }
    if let Some(unit) = first.name.strip_prefix("hfi1_") {
        add_group(&OMNI_PATH_UNITS.map(|name| (name, unit.into())), &[]);
    }
    variables
}

/// Cray MPICH's table of the local ranks on each Slingshot NIC, such as `0:2,3;1:0,1`.
pub(super) fn format_cray_mapping(bindings: &[Binding]) -> Option<String> {
    let get_index = |binding: &Binding| {
        binding.nics.first().filter(|nic| nic.fabric == Fabric::Slingshot).map(|nic| nic.mpi_index)
    };
    let indices: Vec<_> = bindings.iter().map(get_index).collect::<Option<_>>()?;
    let list_ranks = |nic| indices.iter().positions(|&own| own == nic).join(",");
    Some(indices.iter().sorted().dedup().map(|&nic| format!("{nic}:{}", list_ranks(nic))).join(";"))
}

/// Whether a process with `environment` may use `nic`.
pub(super) fn is_selected_by(nic: &Nic, environment: Environment) -> bool {
    let is_listed = |list: &str| list.split(',').any(|entry| nic.has_name(entry.trim()));
    match environment(get_device_filter(nic.fabric)).filter(|list| list != "all") {
        Some(list) => {
            list.strip_prefix('^').map_or_else(|| is_listed(&list), |excluded| !is_listed(excluded))
        }
        None if get_device_filter(nic.fabric) == UCX_DEVICES => true,
        None => {
            let index = environment(MPICH_NIC_INDEX).and_then(|index| index.parse::<usize>().ok());
            index.is_none_or(|index| index == nic.mpi_index)
        }
    }
}

/// The variable that lists the ports which a process may use.
fn get_device_filter(fabric: Fabric) -> &'static str {
    match fabric {
        Fabric::Slingshot => "FI_CXI_DEVICE_NAME",
        Fabric::Efa => "FI_EFA_IFACE",
        Fabric::OmniPath | Fabric::InfiniBand | Fabric::Roce => UCX_DEVICES,
    }
}
